/* SPDX-License-Identifier: BSD-3-Clause */
/* Raw datagrams: as UD's, but in plain frames, with no BTH or ICRC. */
#include <rte_common.h>

#include "transport/internal.h"
#include "wire/inet.h"

static uint8_t *build_ipv6(const struct qp *qp, uint8_t *frame, const struct send_wqe *wqe)
{
	const struct header_template *headers = &wqe->ud.path->headers;
	struct rte_ipv6_hdr *ip = (void *)(frame + headers->ip_offset);

	memcpy(frame, headers->bytes, headers->ip_offset + IPV6_LEN);
	ip->proto = qp->next_header;
	ip->payload_len = htobe16((uint16_t)wqe->length);
	return (uint8_t *)(ip + 1);
}

void raw_build(const struct qp *qp, struct frame *frame, const struct send_wqe *wqe,
	       const struct span *spans, unsigned int span_count)
{
	uint8_t *next = qp->kind == QP_RAW_IPV6 ? build_ipv6(qp, frame->data, wqe) : frame->data;

	for (unsigned int i = 0; i < span_count; i++)
		next = mempcpy(next, spans[i].data, spans[i].len);
	frame->len = (uint32_t)(next - frame->data);
	frame->is_raw = true;
}

static void receive_ipv6(struct qp *qp, const struct frame *frame, const struct packet *parsed)
{
	const struct rte_ipv6_hdr *ip = (const void *)parsed->ip_header;
	const struct packet packet = {
		.properties = IS_SEND | HAS_DETH,
		.length = be16toh(ip->payload_len),
		.dest_ip = parsed->dest_ip,
		.ip_header = parsed->ip_header,
		.payload = frame_bytes(frame) + (parsed->ip_header - frame->data) + IPV6_LEN,
	};
	const struct recv_wqe *wqe = datagram_find_receive(qp, GRH_LEN + packet.length);

	if (wqe)
		datagram_finish(qp, &packet, GRH_LEN + packet.length,
				datagram_deliver(qp, wqe, &packet));
}

/* The head is the copy that was looked at, and in which the link may have changed the MACs. */
static void receive_frame(struct qp *qp, const struct frame *frame)
{
	const struct recv_wqe *wqe = datagram_find_receive(qp, frame->len);
	uint32_t head = frame->shared ? RTE_MIN(frame->len, (uint32_t)FRAME_HEAD) : frame->len;
	enum key_verdict verdict;

	if (!wqe)
		return;
	verdict = sgl_scatter(&qp->recv_domain, wqe->sgl, 0, frame->data, head, head == frame->len,
			      NULL);
	if (!verdict && head < frame->len)
		verdict = sgl_scatter(&qp->recv_domain, wqe->sgl, head, frame_bytes(frame) + head,
				      frame->len - head, true, NULL);
	datagram_finish(qp, &(struct packet){ .properties = IS_SEND }, frame->len, verdict);
}

void qp_receive_raw(struct qp *qp, const struct frame *frame, const struct packet *packet)
{
	qp_count_received(qp, frame);
	if (!qp_is_receiving(qp))
		qp_count(qp, COUNT_rx_wrong_state);
	else if (qp->kind == QP_RAW_IPV6)
		receive_ipv6(qp, frame, packet);
	else
		receive_frame(qp, frame);
	qp_settle(qp);
}
