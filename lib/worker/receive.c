/* SPDX-License-Identifier: BSD-3-Clause */
/* From a burst of frames to the QPs that they are for. */
#include <string.h>

#include "worker/internal.h"
#include "worker/schedule.h"

static void count(struct worker *worker, enum counter counter)
{
	worker->counters.value[counter]++;
}

static struct worker_qp *receive_roce(struct worker *worker, const struct frame *frame,
				      const struct packet *packet)
{
	struct worker_qp *wqp = packet->dest_qp < QP_NUMS ? worker->qps[packet->dest_qp] : NULL;

	if (unlikely(packet->dest_ip != worker->ip.config.addr ||
		     memcmp(frame->data, worker->ip.self.mac, MAC_LEN) != 0)) {
		count(worker, COUNT_rx_not_for_us);
		return NULL;
	}
	if (likely(wqp))
		qp_receive(&wqp->qp, packet, worker->now);
	else
		count(worker, COUNT_rx_unknown_qp);
	return wqp;
}

/* Returns the QP that the frame was for, if any. */
static struct worker_qp *receive_frame(struct worker *worker, const struct frame *frame)
{
	struct packet packet;
	enum frame_kind kind = packet_parse(frame, &packet);

	if (likely(kind == FRAME_ROCE))
		return receive_roce(worker, frame, &packet);
	if (kind == FRAME_ARP)
		arp_receive(&worker->ip, frame, &worker->outbox.supply);
	else if (kind == FRAME_ICMP)
		icmp_receive(&worker->ip, frame, &worker->outbox.supply);
	else if (kind == FRAME_BAD_ICRC)
		count(worker, COUNT_rx_bad_icrc);
	else
		count(worker, kind == FRAME_MALFORMED ? COUNT_rx_malformed : COUNT_rx_not_for_us);
	return NULL;
}

FAST_PATH void worker_receive(struct worker *worker, const struct frame *frames,
			      unsigned int received)
{
	struct worker_qp *touched[LINK_BURST];
	unsigned int touched_count = 0;

	for (unsigned int i = 0; i < received; i++) {
		struct worker_qp *wqp = receive_frame(worker, &frames[i]);

		if (wqp && (!touched_count || touched[touched_count - 1] != wqp))
			touched[touched_count++] = wqp;
	}
	link_release(worker->link, frames, received);
	worker->counters.value[COUNT_rx_frames] += received;
	for (unsigned int i = 0; i < touched_count; i++)
		worker_answer(worker, touched[i]);
}
