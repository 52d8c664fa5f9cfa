/* SPDX-License-Identifier: BSD-3-Clause */
/* From the segments of the flows that are ready to request packets. */
#include "transport/srd/srd.h"
#include "util/dpdk.h"

/* The packets of one flow before the next has its turn. */
enum { TURN = 32, MAX_MAC_DOUBLINGS = 8 };

#define FIRST_MAC_WAIT (50 * USEC)

/* Rounds up, and never gives 0. */
static uint16_t encode_age(uint64_t age)
{
	unsigned int bits = rte_fls_u64(age);
	unsigned int shift = bits < AGE_MANTISSA_BITS ? 0 : bits - AGE_MANTISSA_BITS;
	uint64_t mantissa = (age >> shift) + 1;

	if (mantissa >> AGE_MANTISSA_BITS) {
		mantissa >>= 1;
		shift++;
	}
	return RTE_MIN((uint64_t)shift << AGE_MANTISSA_BITS | mantissa, (uint64_t)AGE_UNKNOWN);
}

static void describe(const struct segment *segment, struct packet *packet)
{
	const struct send_wqe *wqe = segment->operation->wqe;
	bool is_closing = segment->operation->is_closing;
	uint32_t start = is_closing ? 0 : segment->offset;

	packet->va = wqe->remote_addr + start;
	packet->rkey = wqe->rkey;
	if (wqe_is(wqe, WR_RD_ATOMIC)) {
		packet->opcode = SERVICE_SRD + READ_REQUEST;
		packet->dma_length = segment->length;
		return;
	}
	packet->opcode = SERVICE_SRD + data_operation(wr_table[wqe->opcode].operation, true, true,
						      is_closing && wqe_is(wqe, WR_HAS_IMM));
	packet->solicited = is_closing && wqe->flags & DPV_SEND_SOLICITED;
	packet->imm = wqe->imm;
	packet->length = segment->length;
	packet->dma_length = wqe->length - start;
}

static void send_segment(struct qp *qp, struct segment *segment, packed_mac mac,
			 struct frame_supply *supply, uint64_t now)
{
	struct flow *flow = segment->operation->flow;
	struct send_wqe *wqe = segment->operation->wqe;
	const struct srdeth header = {
		.session = htobe32(flow->session),
		.offset = segment->psn - flow->base,
		.attempt = segment->resends,
		.age = segment->resends ? htobe16(encode_age(now - segment->first_sent_at)) : 0,
	};
	struct packet packet = {
		.psn = segment->psn,
		.qkey = qkey_to_send(qp, wqe->ud.qkey),
		.source_qp = qp->num,
		.dest_qp = wqe->ud.dest_qp,
		.pkey = qp->pkey,
		.vendor = &header,
	};
	struct span spans[MAX_SGE];
	struct frame *frame;
	int span_count;

	describe(segment, &packet);
	span_count = wqe_gather(qp, wqe, segment->offset, packet.length, spans);
	if (unlikely(span_count < 0)) {
		segment_finish(qp, segment, DPV_WC_LOC_PROT_ERR);
		return;
	}
	congestion_choose_port(qp, flow, segment);
	segment->sent_at = now;
	segment->serial = ++flow->serial;
	packet.source_port = FIRST_PORT + segment->port;
	frame = supply_take(supply);
	packet_build(frame, &wqe->ud.path->headers, &packet, spans, (unsigned int)span_count);
	mac_unpack(frame->data, mac);
}

static struct segment *revive(struct qp *qp, struct flow *flow)
{
	struct segment *segment = TAILQ_FIRST(&flow->segments);

	TAILQ_REMOVE(&flow->segments, segment, entry);
	TAILQ_INSERT_TAIL(&flow->segments, segment, entry);
	segment->is_lost = false;
	segment->resends++;
	flow->lost--;
	flow->in_flight++;
	qp_count(qp, COUNT_retransmits);
	return segment;
}

/* A flow's sends may name different address handles, but those share a next hop. */
static const struct path *path_of(const struct flow *flow, uint64_t now)
{
	const struct srd_operation *operation =
		flow->lost ? TAILQ_FIRST(&flow->segments)->operation : flow_next(flow, now);

	return operation->wqe->ud.path;
}

static void take_turn(struct qp *qp, struct flow *flow, struct frame_supply *supply, uint64_t now)
{
	const struct frame *first = supply->next;
	packed_mac mac = qp->site->mac_of(qp, path_of(flow, now), supply, flow->owes_probe);

	qp_discount_sent(qp, first, supply);
	if (unlikely(!mac)) {
		flow->resume_at = now + (FIRST_MAC_WAIT
					 << RTE_MIN(flow->silences, (uint32_t)MAX_MAC_DOUBLINGS));
		if (!recovery_note_silence(qp, flow, now))
			return;
	}
	for (int sent = 0; sent < TURN && supply_left(supply) && flow_may_send(flow, now); sent++) {
		struct segment *segment =
			flow->lost ? revive(qp, flow) : segment_cut(qp, flow_next(flow, now), now);

		if (likely(segment))
			send_segment(qp, segment, mac, supply, now);
		flow->owes_probe = false;
	}
	flow_update(qp, flow, now);
}

FAST_PATH void sender_transmit(struct qp *qp, struct frame_supply *supply, uint64_t now)
{
	while (!TAILQ_EMPTY(&qp->srd->ready) && supply_left(supply))
		take_turn(qp, TAILQ_FIRST(&qp->srd->ready), supply, now);
}
