/* SPDX-License-Identifier: BSD-3-Clause */
/* Accounts for every request exactly once, and checks the memory behind it. */
#include <stdlib.h>
#include <string.h>

#include "walk.h"

static enum dpv_wc_opcode completion_opcode(enum dpv_wr_opcode opcode)
{
	switch (opcode) {
	case DPV_WR_RDMA_WRITE:
	case DPV_WR_RDMA_WRITE_WITH_IMM:
		return DPV_WC_RDMA_WRITE;
	case DPV_WR_BIND_MW:
		return DPV_WC_BIND_MW;
	case DPV_WR_LOCAL_INV:
		return DPV_WC_LOCAL_INV;
	case DPV_WR_FLUSH:
		return DPV_WC_FLUSH;
	case DPV_WR_ATOMIC_WRITE:
		return DPV_WC_ATOMIC_WRITE;
	default:
		return DPV_WC_SEND;
	}
}

static void check_target(const struct message *message)
{
	EXPECT(buffer_starts_with(&message->remote, message->data, message->placed),
	       "m%u did not land", message->id);
	EXPECT(buffer_holds_part(&message->remote, message->data, message->permitted),
	       "m%u wrote what it had no right to", message->id);
}

static void release_target(struct message *message)
{
	if (!message->remote.placed)
		return;
	check_target(message);
	buffer_release(&message->remote);
}

void message_finish(struct message *message)
{
	EXPECT(!message->succeeded || message->departed == message->packets,
	       "m%u succeeded and never left", message->id);
	release_target(message);
	free(message->data);
}

static struct message *pop_send(struct station *station)
{
	struct message *message = STAILQ_FIRST(&station->sends);

	EXPECT_AT(station, message, "a completion for no send");
	STAILQ_REMOVE_HEAD(&station->sends, entry);
	station->sends_outstanding--;
	buffer_release(&message->local);
	return message;
}

static void succeed(struct station *station, struct message *message)
{
	EXPECT_AT(station, !station->send_failed && !message->bad_lkey && !message->held,
		  "m%u must not succeed", message->id);
	message->succeeded = true;
	if (message->binds_lease) {
		tally("type 1 bind");
		station->lease.changing = false;
	} else if (message->opcode == DPV_WR_BIND_MW) {
		tally("bind");
		station->window = WINDOW_BOUND;
	} else if (message->opcode == DPV_WR_LOCAL_INV) {
		tally("local invalidate");
		station->window = WINDOW_DEAD;
	} else if (is_reliable(station)) {
		EXPECT_AT(station, message->delivered, "m%u succeeded undelivered", message->id);
		if (message->kind == KIND_FLUSH || message->kind == KIND_ATOMIC_WRITE)
			tally(message->kind == KIND_FLUSH ? "FLUSH" : "ATOMIC WRITE");
		/* A duplicate that ran again would now harm another buffer. */
		release_target(message);
	}
}

static bool has_cause(const struct walk *walk, const struct message *message,
		      enum dpv_wc_status status)
{
	const struct station *station = message->from;

	if (status == DPV_WC_WR_FLUSH_ERR)
		return station->send_failed || station->state == DPV_QPS_ERR ||
		       station->has_refused;
	if (station->send_failed || message->held)
		return false;
	if (status == DPV_WC_RETRY_EXC_ERR)
		return is_reliable(station) &&
		       (walk->scenario.climate == CLIMATE_HARSH || is_down(station->peer));
	if (status == DPV_WC_REM_ACCESS_ERR)
		return message->refused;
	return status == DPV_WC_LOC_PROT_ERR && (message->bad_lkey || message->lkey_revoked);
}

static void complete_send(const struct walk *walk, struct station *station, const struct dpv_wc *wc)
{
	struct message *message;

	while ((message = pop_send(station))->id != wc->wr_id) {
		EXPECT_AT(station, !message->signalled, "m%u was passed over", message->id);
		succeed(station, message);
	}
	if (wc->status == DPV_WC_SUCCESS) {
		EXPECT_AT(station,
			  message->signalled && wc->opcode == completion_opcode(message->opcode),
			  "m%u has a wrong completion", message->id);
		succeed(station, message);
		return;
	}
	EXPECT_AT(station, has_cause(walk, message, wc->status), "m%u had no cause for %s",
		  message->id, dpv_wc_status_str(wc->status));
	station->send_failed = true;
}

static void free_receive(struct pool *pool, struct receive *receive)
{
	buffer_release(&receive->buffer);
	free(receive);
	pool->outstanding--;
}

static bool fields_match(const struct message *message, const struct dpv_wc *wc, uint32_t header)
{
	bool invalidates = message->opcode == DPV_WR_SEND_WITH_INV;
	uint32_t flags = (header ? DPV_WC_GRH : 0) | (message->with_imm ? DPV_WC_WITH_IMM : 0) |
			 (invalidates ? DPV_WC_WITH_INV : 0);

	return wc->opcode ==
		       (message->kind == KIND_SEND ? DPV_WC_RECV : DPV_WC_RECV_RDMA_WITH_IMM) &&
	       wc->byte_len == header + message->length && wc->wc_flags == flags &&
	       (!message->with_imm || wc->imm_data == message->imm) &&
	       (!invalidates || wc->invalidated_rkey == message->rkey) &&
	       (!header || wc->src_qp == message->source_qp);
}

static void check_message(const struct station *station, const struct receive *receive,
			  const struct dpv_wc *wc)
{
	static const char *const names[] = { [DPV_QPT_RC] = "RC receive",
					     "UC receive",
					     "UD receive" };
	const struct message *message = receive->message;
	uint32_t header = station->type == DPV_QPT_UD ? GRH_BYTES : 0;
	uint32_t length = message->kind == KIND_SEND ? header + message->length : 0;
	uint8_t *bytes = sim_alloc(header + message->length, 1);

	tally(names[station->type]);
	if (station->pool != &station->own)
		tally("SRQ receive");
	if (!message->to)
		tally(message->from->node == station->node ? "multicast looped back"
							   : "multicast receive");
	EXPECT_AT(station, fields_match(message, wc, header), "m%u is wrongly described",
		  message->id);
	memcpy(bytes, receive->grh, header);
	memcpy(bytes + header, message->data, message->length);
	/* On UC, a message that broke off may have left its bytes behind. */
	EXPECT_AT(station,
		  (station->type == DPV_QPT_UC ? buffer_starts_with
					       : buffer_holds)(&receive->buffer, bytes, length),
		  "m%u is not intact", message->id);
	free(bytes);
	if (message->remote.placed)
		check_target(message);
}

static struct receive *pop_receive(struct receive_list *list)
{
	struct receive *receive = STAILQ_FIRST(list);

	if (receive)
		STAILQ_REMOVE_HEAD(list, entry);
	return receive;
}

static struct receive *next_failed(struct station *station, enum dpv_wc_status status)
{
	struct receive *receive =
		station->current ? station->current : pop_receive(&station->own.posted);

	EXPECT_AT(station, receive && is_down(station), "a receive completed without cause");
	station->current = NULL;
	/* A refused WRITE's receive is only flushed if something else stopped the QP first. */
	if (receive->status != DPV_WC_LOC_ACCESS_ERR ||
	    (status == DPV_WC_WR_FLUSH_ERR &&
	     (station->state == DPV_QPS_ERR || station->send_failed)))
		receive->status = DPV_WC_WR_FLUSH_ERR;
	return receive;
}

static void complete_receive(struct station *station, const struct dpv_wc *wc)
{
	struct receive *receive = pop_receive(&station->due);

	if (!receive)
		receive = next_failed(station, wc->status);
	EXPECT_AT(station, wc->wr_id == receive->id && wc->status == receive->status,
		  "receive %u was due with %s", (uint32_t)receive->id,
		  dpv_wc_status_str(receive->status));
	if (wc->status == DPV_WC_SUCCESS)
		check_message(station, receive, wc);
	free_receive(station->pool, receive);
}

static struct station *station_of(struct walk *walk, const struct node *node, uint32_t qp_num)
{
	FOR_STATIONS(walk, station)
		if (station->node == node && dpv_qp_num(station->qp) == qp_num)
			return station;
	sim_fail("h%u: a completion of no QP", node->index);
}

void completions_drain(struct walk *walk, struct node *node)
{
	struct dpv_wc wc;
	int count;

	while ((count = dpv_poll_cq(node->cq, 1, &wc))) {
		struct station *station;

		MUST(count == 1);
		station = station_of(walk, node, wc.qp_num);
		trace("q%u completes %s%u: %s", station->index,
		      wc.opcode & DPV_WC_RECV ? "receive " : "m", (uint32_t)wc.wr_id,
		      dpv_wc_status_str(wc.status));
		tally(dpv_wc_status_str(wc.status));
		if (wc.opcode & DPV_WC_RECV)
			complete_receive(station, &wc);
		else
			complete_send(walk, station, &wc);
	}
	FOR_STATIONS(walk, station)
		EXPECT_AT(station, station->node != node || STAILQ_EMPTY(&station->due),
			  "a receive that was due did not complete");
}

bool completions_awaited(const struct station *station)
{
	const struct message *message;

	STAILQ_FOREACH(message, &station->sends, entry)
		if (message->signalled || message->bad_lkey || station->send_failed)
			return true;
	return false;
}

void completions_check_flushed(const struct station *station)
{
	EXPECT_AT(station, !completions_awaited(station), "a send was not flushed");
	EXPECT_AT(station, !station->current && STAILQ_EMPTY(&station->own.posted),
		  "a receive was not flushed");
}

void pool_forget(struct pool *pool)
{
	struct receive *receive;

	while ((receive = pop_receive(&pool->posted)))
		free_receive(pool, receive);
}

/* RESET and destruction drop what is unfinished, and its memory is reused at once. */
void completions_forget(struct station *station)
{
	while (!STAILQ_EMPTY(&station->sends)) {
		tally("send dropped");
		pop_send(station);
	}
	if (station->current)
		free_receive(station->pool, station->current);
	pool_forget(&station->own);
	station->current = NULL;
	station->inbound = NULL;
	station->send_failed = station->has_refused = false;
}
