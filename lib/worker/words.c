/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP's status and journal, for people to read. */
#include <inttypes.h>

#include "worker/status.h"

void print_qp_name(FILE *out, const struct qp_status *status)
{
	fprintf(out, "%s QP 0x%06x", status->type, status->num);
	if (status->has_peer)
		fprintf(out, " (to QP 0x%06x at %s, path MTU %u)", status->peer_qp,
			GID_TEXT(&status->peer_ip), status->mtu);
}

void print_packet(FILE *out, const struct packet_digest *packet)
{
	uint32_t has = opcode_table[packet->opcode].properties;

	fprintf(out, "%s (0x%02x) from %s, PSN %u, %u bytes", opcode_name(packet->opcode),
		packet->opcode, GID_TEXT(&packet->source_ip), packet->psn, packet->length);
	if (has & (HAS_RETH | HAS_ATOMIC_ETH))
		fprintf(out, ", R_Key %#x, address %#" PRIx64, packet->rkey, packet->va);
	if (has & HAS_RETH)
		fprintf(out, ", length %u", packet->dma_length);
	if (has & HAS_DETH)
		fprintf(out, ", Q_Key %#x", packet->qkey);
	if (has & HAS_AETH)
		fprintf(out, ", syndrome 0x%02x", packet->syndrome);
	if (packet->pkey != DEFAULT_PKEY)
		fprintf(out, ", P_Key 0x%04x", packet->pkey);
}

void print_send(FILE *out, const struct send_wqe *send)
{
	fprintf(out, "%s of %u bytes with wr_id %#" PRIx64, wr_name(send->opcode), send->length,
		send->wr_id);
	if (wqe_is(send, WR_RD_ATOMIC) || wr_table[send->opcode].operation == WRITE_FIRST)
		fprintf(out, ", R_Key %#x, address %#" PRIx64, send->rkey, send->remote_addr);
}

static double age_ms(const struct qp_status *status, uint64_t at)
{
	return (double)(status->taken_at - RTE_MIN(at, status->taken_at)) / MSEC;
}

static void print_event(FILE *out, const struct journal_entry *entry)
{
	if (entry->event == NOTE_REFUSAL)
		fputs("refused", out);
	else if (entry->event == NOTE_SEND_ERROR)
		fprintf(out, "a send ended in %s", dpv_wc_status_str(entry->status));
	else if (entry->event == NOTE_RESET)
		fputs("reset", out);
	else
		fputs(counter_texts[entry->event].name, out);
}

static void print_entry(FILE *out, const struct qp_status *status,
			const struct journal_entry *entry)
{
	fprintf(out, "%12.3f %8u %8u %8u  ", age_ms(status, entry->first_at), entry->psns.unacked,
		entry->psns.next, entry->psns.expected);
	print_event(out, entry);
	if (entry->times > 1)
		fprintf(out, " x%u, last %.3f ms ago", entry->times,
			age_ms(status, entry->last_at));
	if (entry->has_packet) {
		fputs(": ", out);
		print_packet(out, &entry->packet);
	}
	fputc('\n', out);
}

static void print_journal(FILE *out, const struct qp_status *status, const struct journal *journal)
{
	if (!journal_entry(journal, 0)) {
		fputs("events: none\n", out);
		return;
	}
	fprintf(out, "%12s %8s %8s %8s  event\n", "ms ago", "unacked", "next", "expected");
	for (uint32_t age = JOURNAL_ENTRIES; age--;)
		if (journal_entry(journal, age))
			print_entry(out, status, journal_entry(journal, age));
}

void print_qp(FILE *out, const struct qp_status *status, const struct journal *journal)
{
	print_qp_name(out, status);
	fprintf(out, " is in %s, on worker %u\n", status->state, status->worker);
	if (status->error)
		fprintf(out, "error: %s\n", status->error);
	else
		fprintf(out, "waiting for: %s\n", wait_texts[status->wait].sentence);
	fprintf(out, "posted: %u sends, %u receives\n", status->sends, status->receives);
	fprintf(out, "PSNs: unacked %u, next %u, expected %u\n", status->psns.unacked,
		status->psns.next, status->psns.expected);
	fputs("counters:", out);
	for (int i = 0; i < QP_COUNTER_COUNT; i++)
		if (status->counts[i] || i <= COUNT_tx_frames)
			fprintf(out, " %s=%" PRIu64, counter_texts[i].name, status->counts[i]);
	fputc('\n', out);
	print_journal(out, status, journal);
}
