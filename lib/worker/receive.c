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

/* A share keeps frames from the loopback address off the host link, so these are a sibling's. */
static bool is_from_sibling(const struct worker *worker, const struct packet *packet)
{
	const union dpv_gid localhost = gid_localhost();

	return worker->site.has_siblings && gid_equal(&packet->source_ip, &localhost) &&
	       gid_equal(&packet->dest_ip, &localhost);
}

static bool is_for_us(const struct worker *worker, const struct frame *frame,
		      const struct packet *packet)
{
	const struct ip_host *ip = &worker->crew->ip;

	if (memcmp(frame->data, ip->link->mac, MAC_LEN) != 0)
		return false;
	if (unlikely(packet->properties & HAS_RELAYETH))
		return is_from_sibling(worker, packet);
	return ip_find_on(ip_config(ip), &packet->dest_ip, packet->vlan);
}

/* SRD and relayed packets are answered even if no QP is there to take them. */
static __attribute__((noinline)) struct worker_qp *receive_vendors(struct worker *worker,
								   struct worker_qp *wqp,
								   const struct frame *frame,
								   const struct packet *packet)
{
	struct frame_supply *supply = &worker->outbox.supply;
	const struct frame *first = supply->next;
	uint32_t kinds =
		packet->properties & HAS_SRDETH ? KIND(SRD) : KIND(XRC_TARGET) | KIND(XRC_SRQ);

	if (likely(wqp && qp_is_one_of(&wqp->qp, kinds))) {
		worker_deliver(worker, wqp, frame, packet, supply);
		qp_count_sent(&wqp->qp, first, supply);
		return wqp;
	}
	count(worker, wqp ? COUNT_rx_wrong_service : COUNT_rx_unknown_qp);
	qp_turn_away(packet, supply);
	return NULL;
}

static struct worker_qp *receive_roce(struct worker *worker, const struct frame *frame,
				      const struct packet *packet, enum origin origin)
{
	uint32_t index = qp_index(worker->crew, packet_recipient(packet));
	struct worker_qp *wqp = index < QP_NUMS ? worker->qps[index] : NULL;

	if (unlikely(!is_for_us(worker, frame, packet))) {
		if (!receive_multicast(worker, frame, packet, origin))
			count(worker, COUNT_rx_not_for_us);
		return NULL;
	}
	if (unlikely(packet->properties & HAS_VENDOR_HEADER))
		return receive_vendors(worker, wqp, frame, packet);
	if (likely(wqp))
		worker_deliver(worker, wqp, frame, packet, &worker->outbox.supply);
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
	case FRAME_OTHER:
		if (!worker_receive_raw(worker, frame, packet))
			count(worker, COUNT_rx_not_for_us);
		break;
	default:
		count(worker, COUNT_rx_malformed);
	}
}

/* Returns the QP that the frame was for, if any. */
static struct worker_qp *receive_frame(struct worker *worker, const struct frame *frame,
				       const struct frame *next, struct lookahead *ahead,
				       enum origin origin)
{
	struct packet packet;
	enum frame_kind kind = packet_parse_ahead(frame, ahead, &packet);

	lookahead_aim(ahead, next);
	if (likely(kind == FRAME_ROCE))
		return receive_roce(worker, frame, &packet, origin);
	receive_other(worker, kind, frame, &packet);
	return NULL;
}

static __attribute__((noinline)) void
prefetch_qps(const struct worker *worker, const struct frame *frames, unsigned int received)
{
	uint32_t previous = QP_NUMS;

	for (unsigned int i = 0; i < received; i++) {
		uint32_t index = qp_index(worker->crew, frame_dest_qp(&frames[i]));

		if (index != previous && index < QP_NUMS && worker->qps[index])
			qp_prefetch(worker->qps[index]);
		previous = index;
	}
}

FAST_PATH void worker_receive(struct worker *worker, const struct frame *frames,
			      unsigned int received, enum origin origin)
{
	struct worker_qp *touched[LINK_BURST];
	struct lookahead ahead = { 0 };
	unsigned int touched_count = 0;

	if (unlikely(worker->hears_many) && worker_has_cold_qps(worker))
		prefetch_qps(worker, frames, received);
	for (unsigned int i = 0; i < received; i++) {
		const struct frame *next = i + 1 < received ? &frames[i + 1] : NULL;
		struct worker_qp *wqp = receive_frame(worker, &frames[i], next, &ahead, origin);

		if (wqp && (!touched_count || touched[touched_count - 1] != wqp))
			touched[touched_count++] = wqp;
	}
	worker->hears_many = touched_count > 1;
	for (unsigned int i = 0; i < touched_count; i++)
		worker_answer(worker, touched[i]);
}
