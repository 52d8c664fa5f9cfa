/* SPDX-License-Identifier: BSD-3-Clause */
/* What a requester may put on the wire, and when, given the responses that have reached it. */
#include <string.h>

#include "tally.h"
#include "world.h"

static unsigned int traits_at(const struct request *request, uint32_t psn)
{
	unsigned int traits = 0;

	if (is_fetch(request))
		return IS_ONLY | (request->kind == KIND_READ ? HAS_RETH : 0);
	if (psn == request->first_psn)
		traits |= IS_FIRST | (request->kind == KIND_WRITE ? HAS_RETH : 0);
	if (psn == request->end_psn - 1)
		traits |= IS_LAST | (request->with_imm ? HAS_IMM : 0);
	return traits;
}

static bool headers_match(const struct packet *packet, const struct request *request,
			  uint32_t offset)
{
	bool solicited = packet->traits & IS_LAST && request->flags & DPV_SEND_SOLICITED;
	bool same_target =
		packet->address == request->remote_addr + offset && packet->rkey == request->rkey;

	if (packet->solicited != solicited ||
	    (packet->traits & HAS_IMM && packet->imm != request->imm))
		return false;
	if (request->kind == KIND_READ && packet->dma_length < request->length - offset)
		return same_target && packet->dma_length;
	if (packet->traits & HAS_RETH)
		return same_target && packet->dma_length == request->length - offset;
	if (request->kind == KIND_FETCH_ADD)
		return same_target && packet->swap_add == request->compare_add;
	if (request->kind == KIND_CMP_SWAP)
		return same_target && packet->swap_add == request->swap &&
		       packet->compare == request->compare_add;
	return true;
}

/* The plan fixes the whole packet for each PSN, however often it is sent. */
static void check_content(const struct flow *flow, const struct packet *packet, uint32_t psn)
{
	const struct request *request = flow->watch.slots[psn].request;
	uint32_t offset = (psn - request->first_psn) * flow->mtu;

	EXPECT_OF(flow, packet->kind == request->kind && packet->traits == traits_at(request, psn),
		  "%s does not belong at PSN %u", packet->name, psn);
	EXPECT_OF(flow, headers_match(packet, request, offset), "PSN %u has a wrong header", psn);
	EXPECT_OF(flow, packet->length == (is_fetch(request) ? 0 : payload_at(flow, psn)),
		  "PSN %u carries %u bytes", psn, packet->length);
	EXPECT_OF(flow, !memcmp(packet->payload, request->data + offset, packet->length),
		  "PSN %u carries wrong bytes", psn);
}

/* A responder that had not seen the whole READ would take a part for a new one. */
static uint32_t end_of_read(const struct flow *flow, const struct packet *packet, uint32_t psn)
{
	const struct request *request = flow->watch.slots[psn].request;
	uint32_t end = psn + packet->dma_length / flow->mtu;

	if (packet->dma_length == request->length - (psn - request->first_psn) * flow->mtu)
		return request->end_psn;
	EXPECT_OF(flow, !(packet->dma_length % flow->mtu) && flow->watch.slots[end].answered,
		  "PSN %u asks for a part of a READ that does not end where its gap does", psn);
	tally("part of a READ");
	return end;
}

static uint32_t open_fetches_before(const struct flow *flow, const struct request *request)
{
	const struct request *earlier = flow->watch.slots[flow->watch.acked].request;
	uint32_t count = 0;

	for (; earlier < request; earlier++)
		count += is_fetch(earlier);
	return count;
}

static void check_limits(const struct flow *flow, const struct request *request, uint32_t psn)
{
	const struct watch *watch = &flow->watch;
	uint32_t pushed =
		watch->slots[psn].pushed_before - watch->slots[watch->acked].pushed_before;

	if (request->flags & DPV_SEND_FENCE)
		EXPECT_OF(flow, !open_fetches_before(flow, request), "request %u jumped its fence",
			  request->index);
	if (is_fetch(request))
		EXPECT_OF(flow,
			  open_fetches_before(flow, request) < flow->requester->attr.max_rd_atomic,
			  "request %u exceeds max_rd_atomic", request->index);
	else
		EXPECT_OF(flow, pushed < WINDOW, "PSN %u exceeds the window", psn);
	if (pushed == WINDOW - 1)
		tally("full window");
}

/* With no credit a SEND may only ask, by one packet, whether there is a receive after all. */
static void check_credit(struct flow *flow, const struct packet *packet, uint32_t psn)
{
	struct watch *watch = &flow->watch;
	const struct request *request = watch->slots[psn].request;

	if (request->kind != KIND_SEND || request->receives_before < watch->credit_limit) {
		watch->probing = false;
	} else if (psn > request->first_psn) {
		EXPECT_OF(flow, !watch->probing || watch->acked > request->first_psn,
			  "request %u goes on without credit", request->index);
	} else if (watch->knows_credits) {
		EXPECT_OF(flow, packet->ack_request, "request %u has neither credit nor AckReq",
			  request->index);
		watch->probing = true;
		tally("SEND without credit");
	}
}

/* The earliest that the ACK timer can fire. */
static uint64_t timer_due(const struct flow *flow)
{
	const struct watch *watch = &flow->watch;
	uint64_t posted_at = watch->slots[watch->acked].request->posted_at;
	uint8_t timeout = flow->requester->attr.timeout;

	if (!timeout)
		return NEVER;
	return (watch->timer_start > posted_at ? watch->timer_start : posted_at) +
	       ack_timeout_ns(timeout);
}

/* Otherwise a resend may be late or unseen, for want of a buffer, a CPU or the peer's MAC. */
static bool is_unhindered(const struct flow *flow)
{
	const struct scenario *scenario = &flow->world->scenario;

	return !scenario->uses_arp && !scenario->faults.short_reserve &&
	       !scenario->faults.short_send && !flow->world->network.outages;
}

/* The allowance is for other QPs' turns, and for the steps in which idle time passes. */
static void check_not_late(const struct flow *flow, uint32_t psn)
{
	const struct watch *watch = &flow->watch;
	uint64_t timeout = ack_timeout_ns(flow->requester->attr.timeout);

	if (!is_unhindered(flow) || watch->rnr_until)
		return;
	EXPECT_OF(flow, !watch->nak_at || sim_now < watch->nak_at + MSEC,
		  "PSN %u was not resent when its NAK came", psn);
	EXPECT_OF(flow, watch->may_go_back || sim_now < watch->timer_latest + 5 * timeout + MSEC,
		  "PSN %u was resent after more than four timeouts", psn);
}

static void count_retry(struct flow *flow)
{
	const struct dpv_qp_attr *attr = &flow->requester->attr;
	struct watch *watch = &flow->watch;

	if (watch->rnr_until)
		EXPECT_OF(flow,
			  attr->rnr_retry == RNR_RETRY_FOR_EVER ||
				  ++watch->rnr_retries <= attr->rnr_retry,
			  "more resends than rnr_retry allows");
	else
		EXPECT_OF(flow, ++watch->retries <= attr->retry_cnt,
			  "more resends than retry_cnt allows");
	watch->spent.go_backs++;
}

static void go_back(struct flow *flow, uint32_t psn)
{
	struct watch *watch = &flow->watch;

	EXPECT_OF(flow, psn == watch->acked, "went back to PSN %u, not %u", psn, watch->acked);
	EXPECT_OF(flow, sim_now >= watch->rnr_until, "PSN %u was resent within its RNR wait", psn);
	if (watch->may_repair && !watch->rnr_until) {
		watch->spent.go_backs += sim_now >= timer_due(flow);
		watch->spent.repairs++;
		watch->may_repair = false;
		return;
	}
	if (!watch->may_go_back) {
		EXPECT_OF(flow, sim_now >= timer_due(flow),
			  "PSN %u was resent with no NAK, before the timeout", psn);
		watch->timer_start = timer_due(flow);
	}
	check_not_late(flow, psn);
	count_retry(flow);
	watch->nak_at = 0;
	watch->may_go_back = false;
	watch->rnr_until = 0;
}

/* Until the peer has given credits, the oldest packet itself serves as the probe. */
static bool may_be_probe(struct flow *flow, uint32_t psn)
{
	struct watch *watch = &flow->watch;

	if (watch->knows_credits || psn != watch->acked || watch->rnr_until ||
	    sim_now < watch->timer_start + 10 * USEC)
		return false;
	watch->spent.go_backs += sim_now >= timer_due(flow);
	watch->spent.repairs++;
	tally("oldest packet as a probe");
	return true;
}

/* After a READ's gap, the later READs are asked for again, and what lies between is not. */
static bool is_next_read(const struct watch *watch, uint32_t psn)
{
	for (uint32_t at = watch->next; at <= psn && psn < watch->sent; at++) {
		const struct request *request = watch->slots[at].request;

		if (request->kind == KIND_READ && request->first_psn == at)
			return at == psn;
	}
	return false;
}

void requester_sends(struct flow *flow, const struct packet *packet, uint32_t psn)
{
	struct watch *watch = &flow->watch;
	const struct request *request;

	EXPECT_OF(flow, !flow->send_error, "PSN %u was sent after the QP failed", psn);
	EXPECT_OF(flow, psn < watch->psns && watch->slots[psn].request->posted_at,
		  "PSN %u belongs to no request", psn);
	EXPECT_OF(flow, psn >= watch->acked, "PSN %u was resent after its ACK", psn);
	request = watch->slots[psn].request;
	check_content(flow, packet, psn);
	check_limits(flow, request, psn);
	if (psn < watch->next && !may_be_probe(flow, psn))
		go_back(flow, psn);
	else
		EXPECT_OF(flow,
			  psn == watch->next || psn == watch->acked || psn == watch->sent ||
				  is_next_read(watch, psn),
			  "PSN %u was skipped", watch->next);
	if (psn == watch->acked && psn >= watch->next && psn < watch->sent)
		watch->spent.go_backs += sim_now >= timer_due(flow);
	if (psn == watch->acked) {
		watch->nak_at = 0;
		watch->rnr_until = 0;
		watch->timer_latest = sim_now;
	}
	if (psn == watch->sent && psn > watch->next && psn > watch->acked)
		tally("selective resend");
	watch->next = request->kind == KIND_READ ? end_of_read(flow, packet, psn) : psn + 1;
	watch->ran_out = watch->ran_out_rnr = false;
	if (psn < watch->sent) {
		watch->resent++;
		watch->resent_end = watch->next;
		return;
	}
	check_credit(flow, packet, psn);
	watch->sent = watch->next;
}

void requester_probes(struct flow *flow, uint32_t psn)
{
	struct watch *watch = &flow->watch;

	EXPECT_OF(flow, !flow->send_error && watch->acked < watch->sent,
		  "a probe was sent with nothing outstanding");
	EXPECT_OF(flow, psn + 1 == watch->acked, "a probe has PSN %d", (int)psn);
	EXPECT_OF(flow, sim_now >= watch->timer_start + 10 * USEC, "a probe was sent at once");
	watch->probed_at = sim_now;
	watch->resent++;
	tally("probe");
}

static void make_progress(struct flow *flow, uint32_t acked)
{
	struct watch *watch = &flow->watch;

	/*
	 * A resend that was already due may yet go out, and belongs to the old count. One that fell
	 * due while the host was stalled may not, since it must read its port before its timers.
	 */
	watch->may_go_back |= flow->requester->host->ran_at >= timer_due(flow);
	watch->ran_out = watch_spent_retries(flow);
	watch->ran_out_rnr = watch_spent_rnr_retries(flow);
	watch->retries = watch->may_go_back ? -1 : 0;
	watch->rnr_retries = 0;
	watch->acked = acked;
	watch->probed_at = 0;
	/* An answer that does not jump past what was resent shows that the next is missing too. */
	watch->may_repair =
		(watch->may_repair || acked == watch->resent_end) && acked < watch->sent;
	watch->timer_start = watch->timer_latest = sim_now;
	watch->nak_at = 0;
	watch->rnr_until = 0;
	memset(&watch->spent, 0, sizeof(watch->spent));
	flow->world->progress_at = sim_now;
}

/* A sequence NAK, or a response that implies one. Any after the first may be its echo. */
static void hear_nak(struct watch *watch, bool needs_resend)
{
	watch->may_go_back = true;
	if (!watch->spent.naks++ && !watch->spent.rnr_naks && !watch->spent.go_backs &&
	    !watch->spent.repairs && needs_resend)
		watch->nak_at = sim_now;
}

static void hear_rnr_nak(struct flow *flow, const struct packet *packet, bool missed_data)
{
	struct watch *watch = &flow->watch;

	watch->may_go_back = true;
	watch->spent.rnr_naks++;
	/* The peer is alive, so the count of retries may start again. */
	watch->retries = missed_data ? -1 : 0;
	if (!missed_data && !watch->rnr_until)
		watch->rnr_until = sim_now + rnr_wait_ns(packet->code);
}

static void hear_credits(struct flow *flow, const struct packet *packet)
{
	uint32_t promised = promised_receives(flow, packet);

	if (promised > flow->watch.credit_limit)
		flow->watch.credit_limit = promised;
}

/* Only its own data acknowledges a READ or an atomic. */
static uint32_t first_unanswered(const struct watch *watch, uint32_t executed)
{
	uint32_t psn = watch->acked;

	while (psn < watch->psns &&
	       (is_fetch(watch->slots[psn].request) ? watch->slots[psn].answered : psn < executed))
		psn++;
	return psn;
}

/* A later READ's data is of no use while an earlier response is missing: it could be older. */
static bool keeps_place(const struct watch *watch, const struct packet *packet, uint32_t psn,
			uint32_t acked)
{
	return !packet->length || watch->slots[psn].request == watch->slots[acked].request;
}

/* One resent READ may span several gaps, and its data for the next may still be on its way. */
static bool is_asked_for_again(const struct watch *watch, uint32_t psn)
{
	return psn < watch->resent_end &&
	       watch->slots[psn].request == watch->slots[watch->resent_end - 1].request &&
	       watch->slots[psn].request->kind == KIND_READ;
}

void requester_hears(struct flow *flow, const struct packet *packet, uint32_t psn)
{
	struct watch *watch = &flow->watch;
	bool has_credits = packet->traits & HAS_AETH && packet->syndrome == SYNDROME_ACK;
	/* The responder has run every request before this PSN. */
	uint32_t covered = packet->kind == KIND_ACK && has_credits ? psn + 1 : psn;
	uint32_t acked = watch->acked;

	if (has_credits)
		hear_credits(flow, packet);
	if (packet->syndrome != SYNDROME_RNR)
		watch->rnr_retries = 0;
	if (covered < acked) {
		watch->may_repair |= watch->probed_at && packet->kind == KIND_ACK && has_credits;
		return;
	}
	acked = first_unanswered(watch, covered);
	if (packet->kind != KIND_ACK && psn - acked <= REACH &&
	    keeps_place(watch, packet, psn, acked))
		watch->slots[psn].answered = true;
	if (packet->syndrome == SYNDROME_ACK && covered > watch->reached)
		watch->reached = covered;
	if (packet->syndrome == SYNDROME_ACK)
		acked = first_unanswered(watch, watch->reached);
	if (acked > watch->acked) {
		make_progress(flow, acked);
		watch->knows_credits |= has_credits && acked >= covered;
	} else if (watch->probed_at && packet->kind == KIND_ACK && has_credits) {
		watch->may_repair = true;
		tally("loss found by a probe");
	}
	if (acked < covered || packet->syndrome == SYNDROME_SEQUENCE)
		hear_nak(watch, true);
	else if (acked < watch->reached)
		hear_nak(watch, !is_asked_for_again(watch, acked));
	if (packet->syndrome == SYNDROME_RNR)
		hear_rnr_nak(flow, packet, acked < covered);
}

/* Whether the requester has waited, and resent, enough to give up. */
bool watch_spent_retries(const struct flow *flow)
{
	const struct watch *watch = &flow->watch;

	if (watch->ran_out)
		return true;
	if (watch->acked == watch->psns || (!watch->spent.naks && sim_now < timer_due(flow)))
		return false;
	return !is_unhindered(flow) ||
	       watch->spent.go_backs + watch->spent.naks >= flow->requester->attr.retry_cnt;
}

bool watch_spent_rnr_retries(const struct flow *flow)
{
	uint8_t limit = flow->requester->attr.rnr_retry;

	return flow->watch.ran_out_rnr ||
	       (limit != RNR_RETRY_FOR_EVER && flow->watch.spent.rnr_naks > limit);
}
