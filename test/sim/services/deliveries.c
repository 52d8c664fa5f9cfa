/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The model at a receiver: each message runs at most once, whole, where it was sent, and in its
 * sender's order. A WRITE's target is wiped as soon as it is seen whole, so that a second shows.
 */
#include <string.h>

#include "services.h"

static uint32_t header_bytes(void)
{
	return stage.service->datagrams ? GRH_BYTES : 0;
}

static bool leaves_a_mark(const struct message *message)
{
	return opcode_in(message, RECEIVED | ATOMICS) ||
	       (opcode_in(message, STORES) && message->length);
}

static bool memory_shows(const struct message *message)
{
	uint64_t sum;

	if (!opcode_in(message, ATOMICS))
		return buffer_holds(&message->remote, message->data, message->length);
	memcpy(&sum, message->data, sizeof(sum));
	sum += message->operand;
	return buffer_holds(&message->remote, (const uint8_t *)&sum, sizeof(sum));
}

/* NOLINTBEGIN(misc-no-recursion): a message that has run asks the same of earlier ones. */
static void check_order(struct message *message)
{
	for (struct message *earlier = message->from->messages; earlier < message; earlier++) {
		if (earlier->epoch != message->epoch || earlier->fate == SUCCEEDED)
			continue;
		EXPECT_OF(message, !earlier->flaw, "it ran after m%u, which must fail",
			  earlier->id);
		/* Polling further on one CQ would hide two receives that are swapped. */
		EXPECT_OF(message,
			  earlier->to == message->to && opcode_in(earlier, RECEIVED) &&
					  opcode_in(message, RECEIVED)
				  ? earlier->executed
				  : has_run(earlier),
			  "it ran before m%u", earlier->id);
	}
}

static void record_execution(struct message *message)
{
	trace("m%u has run", message->id);
	EXPECT_OF(message, !message->executed, "it ran twice");
	EXPECT_OF(message, !message->flaw, "it ran in spite of: %s",
		  flaw_types[message->flaw].name);
	EXPECT_OF(message, !message->aborted, "it took a second receive");
	message->executed = true;
	stage.progress_at = sim_now;
	if (opcode_in(message, STORES))
		buffer_wipe(&message->remote);
	if (!stage.service->datagrams)
		check_order(message);
}

static void look_at_memory(struct message *message)
{
	if (!message->executed && message->remote.placed && leaves_a_mark(message) &&
	    !opcode_in(message, RECEIVED) && memory_shows(message))
		record_execution(message);
}

void watch_memory(const struct node *node)
{
	FOR_EACH_PARTY(party)
		FOR_EACH_PENDING(message, party)
			if (message->to->node == node)
				look_at_memory(message);
}

bool has_run(struct message *message)
{
	look_at_memory(message);
	while (!message->executed && opcode_in(message, RECEIVED) && poll_receive(message->to))
		;
	return message->executed || !leaves_a_mark(message);
}

void release_remote(struct message *message)
{
	const struct buffer *remote = &message->remote;
	bool sound;

	look_at_memory(message);
	if (opcode_in(message, ATOMICS) && message->executed)
		sound = memory_shows(message);
	else if (opcode_in(message, FETCHES))
		sound = buffer_holds(remote, message->data, message->length);
	else if (message->executed || message->flaw || !opcode_in(message, STORES))
		sound = buffer_holds(remote, message->data, 0);
	else
		sound = buffer_holds_part(remote, message->data, message->length);
	EXPECT_OF(message, sound, "its target was changed wrongly, or a second time");
	buffer_release(&message->remote);
}

/* The header is for the service to check. Anything after the payload must be blank. */
static bool receive_holds(const struct receive *receive, const struct message *message, bool whole)
{
	static uint8_t image[GRH_BYTES + MAX_LENGTH];
	uint32_t header = header_bytes();

	if (!opcode_in(message, SENDS))
		return buffer_holds(&receive->buffer, image, 0);
	buffer_read(&receive->buffer, image, header);
	memcpy(image + header, message->data, message->length);
	return (whole ? buffer_holds : buffer_holds_part)(&receive->buffer, image,
							  header + message->length);
}

static void judge_delivery(struct party *party, struct receive *receive, const struct dpv_wc *wc)
{
	bool with_imm = wc->wc_flags & DPV_WC_WITH_IMM, is_send = wc->opcode == DPV_WC_RECV;
	uint32_t header = is_send ? header_bytes() : 0, id = wc->imm_data;
	uint8_t start[GRH_BYTES + sizeof(id)];
	struct message *message;

	buffer_read(&receive->buffer, start, header + sizeof(id));
	if (!with_imm)
		memcpy(&id, start + header, sizeof(id));
	EXPECT(id < stage.message_count && stage.messages[id].fate != UNPOSTED,
	       "p%u got a message that nobody sent", party->index);
	message = &stage.messages[id];
	EXPECT_OF(message, message->to == party, "it reached p%u", party->index);
	EXPECT_OF(message,
		  opcode_in(message, is_send ? SENDS : BIT(DPV_WR_RDMA_WRITE_WITH_IMM)) &&
			  (is_send || wc->opcode == DPV_WC_RECV_RDMA_WITH_IMM) &&
			  with_imm == opcode_in(message, IMMEDIATES) &&
			  !(wc->wc_flags & DPV_WC_GRH) == !header &&
			  wc->byte_len == header + message->length,
		  "its receive has opcode %d, flags %#x and %u bytes", wc->opcode, wc->wc_flags,
		  wc->byte_len);
	EXPECT_OF(message, receive_holds(receive, message, true), "its receive has wrong bytes");
	EXPECT_OF(message, is_send || message->executed || memory_shows(message),
		  "its receive completed before all its data had landed");
	if (stage.service->check_receive)
		stage.service->check_receive(message, wc, start);
	record_execution(message);
}

static bool may_spoil_receive(const struct message *message, const struct receive *receive,
			      enum dpv_wc_status status)
{
	switch (status) {
	case DPV_WC_LOC_PROT_ERR:
		return receive->poisoned;
	case DPV_WC_LOC_LEN_ERR:
		return message->flaw == FLAW_LONG && !stage.service->datagrams;
	case DPV_WC_LOC_ACCESS_ERR:
		return message->opcode == DPV_WR_RDMA_WRITE_WITH_IMM &&
		       (message->flaw == FLAW_RKEY || message->flaw == FLAW_PD ||
			message->excuses & STATUS(REM_ACCESS_ERR));
	case DPV_WC_REM_ABORT_ERR:
	case DPV_WC_WR_FLUSH_ERR:
		return !stage.service->datagrams && (message->fate == FAILED || message->excuses ||
						     message->flaw || excuses_now(message));
	default:
		return false;
	}
}

/* Whether a message that cannot end accounts for this status and these bytes. */
static bool is_spoilt(const struct party *party, const struct receive *receive,
		      enum dpv_wc_status status)
{
	uint32_t id;

	FOR_EACH_MESSAGE(message) {
		if (message->to != party || message->fate == UNPOSTED || message->executed ||
		    !opcode_in(message, RECEIVED) || !may_spoil_receive(message, receive, status) ||
		    !receive_holds(receive, message, false))
			continue;
		buffer_read(&receive->buffer, (uint8_t *)&id, sizeof(id));
		message->aborted |= opcode_in(message, SENDS) && id == message->id;
		return true;
	}
	return false;
}

static bool is_unused(const struct receive *receive)
{
	return buffer_holds(&receive->buffer, (const uint8_t *)"", 0);
}

static void judge_failure(struct party *party, struct receive *receive, enum dpv_wc_status status)
{
	/* A QP that has been reset or destroyed no longer tells that it had failed. */
	bool has_failed =
		(party->qp && dpv_qp_error(party->qp)) || (party->down && party->poisoned);
	bool flushed = status == DPV_WC_WR_FLUSH_ERR && has_failed;

	EXPECT((flushed && is_unused(receive)) || is_spoilt(party, receive, status),
	       "p%u: a receive ended in %s without cause, or with wrong bytes", party->index,
	       dpv_wc_status_str(status));
	if (!is_unused(receive) && status != DPV_WC_LOC_LEN_ERR)
		tally("receive aborted");
	if (status == DPV_WC_LOC_PROT_ERR)
		tally("receive with a wrong L_Key");
	party->offered--;
	note_excuses();
}

bool poll_receive(struct party *party)
{
	struct receive *receive;
	struct dpv_wc wc;
	int count =
		party->recv_cq && party->receive_count ? dpv_poll_cq(party->recv_cq, 1, &wc) : 0;

	MUST(count >= 0);
	if (!count)
		return false;
	trace("p%u: a receive ends in %s", party->index, dpv_wc_status_str(wc.status));
	EXPECT(wc.wr_id < party->receive_count && party->receives[wc.wr_id].buffer.placed &&
		       wc.opcode & DPV_WC_RECV,
	       "p%u: a receive completed that was not posted", party->index);
	receive = &party->receives[wc.wr_id];
	if (wc.status)
		judge_failure(party, receive, wc.status);
	else
		judge_delivery(party, receive, &wc);
	buffer_release(&receive->buffer);
	/* A QP that the poison has put in ERR stays so marked until it starts again. */
	if (receive->poisoned && (party->srq || !wc.status))
		party->poisoned = false;
	if (chance(0.1))
		party->refill_at = sim_now + draw_scale(0, 300 * USEC);
	return true;
}
/* NOLINTEND(misc-no-recursion) */

void drop_receives(struct party *party)
{
	while (poll_receive(party))
		;
	for (uint32_t i = 0; i < party->receive_count; i++) {
		struct receive *receive = &party->receives[i];

		if (!receive->buffer.placed)
			continue;
		EXPECT(is_unused(receive) || is_spoilt(party, receive, DPV_WC_WR_FLUSH_ERR),
		       "p%u: a dropped receive has wrong bytes", party->index);
		buffer_release(&receive->buffer);
		party->offered--;
	}
	party->poisoned = false;
	note_excuses();
}

struct message *send_in_midway(struct party *party)
{
	uint32_t id;

	while (poll_receive(party))
		;
	for (uint32_t i = 0; i < party->receive_count; i++) {
		if (!party->receives[i].buffer.placed)
			continue;
		buffer_read(&party->receives[i].buffer, (uint8_t *)&id, sizeof(id));
		if (id < stage.message_count)
			return &stage.messages[id];
	}
	return NULL;
}

bool has_begun_receive(const struct party *party)
{
	for (uint32_t i = 0; i < party->receive_count; i++)
		if (party->receives[i].buffer.placed && !is_unused(&party->receives[i]))
			return true;
	return false;
}
