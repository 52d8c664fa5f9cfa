/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include "transport/internal.h"

struct psns qp_psns(const struct qp *qp)
{
	return (struct psns){
		.unacked = qp->conn.requester.unacked & MASK_24,
		.next = qp->conn.requester.high & MASK_24,
		.expected = qp->conn.responder.expected_psn & MASK_24,
	};
}

static struct packet_digest digest(const struct packet *packet)
{
	uint32_t has = packet->properties;

	return (struct packet_digest){
		.source_ip = packet->source_ip,
		.va = has & (HAS_RETH | HAS_ATOMIC_ETH) ? packet->va : 0,
		.rkey = has & (HAS_RETH | HAS_ATOMIC_ETH) ? packet->rkey : 0,
		.dma_length = has & HAS_RETH ? packet->dma_length : 0,
		.qkey = has & HAS_DETH ? packet->qkey : 0,
		.psn = packet->psn,
		.length = packet->length,
		.pkey = packet->pkey,
		.opcode = packet->opcode,
		.syndrome = has & HAS_AETH ? packet->syndrome : 0,
	};
}

/* A run of one event, or a cycle while the connection stands still, must not push out its cause. */
static struct journal_entry *find_repeat(struct journal *journal, const struct journal_entry *new)
{
	const struct journal_entry *old;

	for (uint32_t age = 0; (old = journal_entry(journal, age)); age++) {
		bool has_moved = old->psns.unacked != new->psns.unacked ||
				 old->psns.expected != new->psns.expected;

		if (old->event == new->event && old->status == new->status && !(age && has_moved))
			return &journal->entries[old - journal->entries];
		if (has_moved || old->event == NOTE_RESET || new->event >= NOTE_REFUSAL)
			break;
	}
	return NULL;
}

/* Without memory the event is lost, though the device has still counted it. */
static void add(struct qp *qp, struct journal_entry entry, const struct packet *packet)
{
	struct journal_entry *repeat;

	if (!qp->journal)
		qp->journal = calloc(1, sizeof(*qp->journal));
	if (!qp->journal)
		return;
	if (entry.event < QP_COUNTER_COUNT)
		qp->journal->counts[entry.event] += entry.times;
	entry.first_at = entry.last_at = *qp->site->now;
	entry.psns = qp_psns(qp);
	repeat = find_repeat(qp->journal, &entry);
	if (repeat) {
		repeat->last_at = entry.last_at;
		repeat->times += RTE_MIN(entry.times, UINT32_MAX - repeat->times);
		return;
	}
	entry.has_packet = packet;
	if (packet)
		entry.packet = digest(packet);
	qp->journal->entries[qp->journal->written++ % JOURNAL_ENTRIES] = entry;
}

void qp_note(struct qp *qp, uint8_t event, uint32_t times)
{
	add(qp, (struct journal_entry){ .event = event, .times = times }, qp->site->packet);
}

void qp_note_refusal(struct qp *qp, const struct packet *request)
{
	add(qp, (struct journal_entry){ .event = NOTE_REFUSAL, .times = 1 }, request);
}

void qp_note_send_error(struct qp *qp, enum dpv_wc_status status)
{
	add(qp, (struct journal_entry){ .event = NOTE_SEND_ERROR, .times = 1, .status = status },
	    qp->site->packet);
}

void qp_get_counts(const struct qp *qp, uint64_t counts[QP_COUNTER_COUNT])
{
	for (int i = 0; i < QP_COUNTER_COUNT; i++)
		counts[i] = qp->journal ? qp->journal->counts[i] : 0;
	counts[COUNT_rx_frames] = qp->traffic.rx_frames;
	counts[COUNT_tx_frames] = qp->traffic.tx_frames;
	counts[COUNT_rx_bytes] = qp->traffic.rx_bytes;
	counts[COUNT_tx_bytes] = qp->traffic.tx_bytes;
}
