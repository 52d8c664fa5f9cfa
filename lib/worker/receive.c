/* SPDX-License-Identifier: BSD-3-Clause */
/* From a burst of frames to the QPs that they are for. */
#include <string.h>

#include "worker/internal.h"
#include "worker/schedule.h"

static void count(struct worker *worker, enum counter counter)
{
	worker->counters.value[counter]++;
}

/* Other processes of the device have our addresses, but their own MACs. */
static bool is_an_echo(const struct worker *worker, const struct frame *frame,
		       const struct packet *packet)
{
	const struct ip_host *ip = &worker->crew->ip;

	if (ip->link->fabric)
		return !memcmp(frame->data + MAC_LEN, ip->link->mac, MAC_LEN);
	return ip_find(ip_config(ip), &packet->source_ip);
}

static bool receive_multicast(struct worker *worker, const struct frame *frame,
			      const struct packet *packet, enum origin origin)
{
	const struct ip_config *config = ip_config(&worker->crew->ip);

	if (packet->dest_qp != DPV_MULTICAST_QPN ||
	    !ip_first_on(config, &packet->dest_ip, packet->vlan))
		return false;
	/* Our own were delivered as they were built, so an echo from the link is one too many. */
	if (origin == FROM_LINK && is_an_echo(worker, frame, packet))
		return false;
	return worker_deliver_to_group(worker, frame, packet, origin);
}

static struct worker_qp *receive_roce(struct worker *worker, const struct frame *frame,
				      const struct packet *packet, enum origin origin)
{
	const struct ip_host *ip = &worker->crew->ip;
	uint32_t index = qp_index(worker->crew, packet->dest_qp);
	struct worker_qp *wqp = index < QP_NUMS ? worker->qps[index] : NULL;

	if (unlikely(!ip_find_on(ip_config(ip), &packet->dest_ip, packet->vlan) ||
		     memcmp(frame->data, ip->link->mac, MAC_LEN) != 0)) {
		if (!receive_multicast(worker, frame, packet, origin))
			count(worker, COUNT_rx_not_for_us);
		return NULL;
	}
	if (likely(wqp))
		qp_receive(&wqp->qp, packet, worker->now);
	else if (packet->dest_qp == GSI_QP)
		worker_receive_mad(worker, frame, packet);
	else
		count(worker, COUNT_rx_unknown_qp);
	return wqp;
}

static __attribute__((noinline)) void receive_other(struct worker *worker, enum frame_kind kind,
						    const struct frame *frame,
						    const struct packet *packet)
{
	const struct inbound in = { frame, packet, &worker->outbox.supply, worker->now };

	switch (kind) {
	case FRAME_ARP:
		arp_receive(worker_ip(worker), &in);
		break;
	case FRAME_ICMP:
		icmp_receive(worker_ip(worker), &in);
		break;
	case FRAME_ICMPV6:
		icmpv6_receive(worker_ip(worker), &in);
		break;
	case FRAME_IGMP:
		igmp_receive(worker_ip(worker), &in);
		break;
	case FRAME_BAD_ICRC:
		count(worker, COUNT_rx_bad_icrc);
		break;
	default:
		count(worker, kind == FRAME_MALFORMED ? COUNT_rx_malformed : COUNT_rx_not_for_us);
	}
}

/* Returns the QP that the frame was for, if any. */
static struct worker_qp *receive_frame(struct worker *worker, const struct frame *frame,
				       enum origin origin)
{
	struct packet packet;
	enum frame_kind kind = packet_parse(frame, &packet);

	if (likely(kind == FRAME_ROCE))
		return receive_roce(worker, frame, &packet, origin);
	receive_other(worker, kind, frame, &packet);
	return NULL;
}

FAST_PATH void worker_receive(struct worker *worker, const struct frame *frames,
			      unsigned int received, enum origin origin)
{
	struct worker_qp *touched[LINK_BURST];
	unsigned int touched_count = 0;

	for (unsigned int i = 0; i < received; i++) {
		struct worker_qp *wqp = receive_frame(worker, &frames[i], origin);

		if (wqp && (!touched_count || touched[touched_count - 1] != wqp))
			touched[touched_count++] = wqp;
	}
	for (unsigned int i = 0; i < touched_count; i++)
		worker_answer(worker, touched[i]);
}
