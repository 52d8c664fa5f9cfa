/* SPDX-License-Identifier: BSD-3-Clause */
#include "mishap.h"

#include <stdlib.h>
#include <string.h>

#include "dice.h"
#include "world.h"

#define LOCAL(name, flaw)                                                                      \
	{                                                                                      \
		name, SITE_LOCAL, flaw, DPV_WC_LOC_PROT_ERR, SYNDROME_ACK, DPV_WC_WR_FLUSH_ERR \
	}
#define REMOTE(name, flaw)                                                       \
	{                                                                        \
		name, SITE_REMOTE, flaw, DPV_WC_REM_ACCESS_ERR, SYNDROME_ACCESS, \
			DPV_WC_LOC_ACCESS_ERR                                    \
	}
#define RECEIVE(name, flaw)                                                      \
	{                                                                        \
		name, SITE_RECEIVE, flaw, DPV_WC_REM_OP_ERR, SYNDROME_OPERATION, \
			DPV_WC_LOC_PROT_ERR                                      \
	}

const struct mishap_type mishap_types[] = {
	LOCAL("local key stale", FLAW_STALE_KEY),
	LOCAL("local key with a wrong tag", FLAW_WRONG_TAG),
	LOCAL("local key of another PD", FLAW_OTHER_PD),
	LOCAL("local range", FLAW_RANGE),
	LOCAL("local rights", FLAW_RIGHTS),
	LOCAL("local region deregistered", FLAW_DEREGISTERED),
	REMOTE("remote key stale", FLAW_STALE_KEY),
	REMOTE("remote key with a wrong tag", FLAW_WRONG_TAG),
	REMOTE("remote key of another PD", FLAW_OTHER_PD),
	REMOTE("remote range", FLAW_RANGE),
	REMOTE("remote rights", FLAW_RIGHTS),
	REMOTE("remote region deregistered", FLAW_DEREGISTERED),
	RECEIVE("receive key stale", FLAW_STALE_KEY),
	RECEIVE("receive key with a wrong tag", FLAW_WRONG_TAG),
	RECEIVE("receive key of another PD", FLAW_OTHER_PD),
	RECEIVE("receive range", FLAW_RANGE),
	RECEIVE("receive rights", FLAW_RIGHTS),
	RECEIVE("receive region deregistered", FLAW_DEREGISTERED),
	{ "remote atomic misaligned", SITE_REMOTE, FLAW_MISALIGNED, DPV_WC_REM_INV_REQ_ERR,
	  SYNDROME_INVALID, DPV_WC_WR_FLUSH_ERR },
	{ "receive too short", SITE_RECEIVE, FLAW_TOO_SHORT, DPV_WC_REM_INV_REQ_ERR,
	  SYNDROME_INVALID, DPV_WC_LOC_LEN_ERR },
	{ "receive missing", SITE_RECEIVE, FLAW_MISSING, DPV_WC_RNR_RETRY_EXC_ERR, SYNDROME_ACK,
	  DPV_WC_WR_FLUSH_ERR },
};
const size_t mishap_type_count = sizeof(mishap_types) / sizeof(mishap_types[0]);

void mishap_draw(struct flow *flow)
{
	struct mishap *mishap = &flow->mishap;

	mishap->type = &PICK(mishap_types);
	mishap->victim = &flow->requests[draw(0, flow->count - 1)];
	mishap->struck = mishap->type->flaw != FLAW_DEREGISTERED;
	/* That gives the flow a finite rnr_retry, which only the victim can use up. */
	if (mishap->type->flaw == FLAW_MISSING)
		flow->has_late_receives = false;
	trace("f%u request %td: %s", flow->index, mishap->victim - flow->requests,
	      mishap->type->name);
}

static bool suits(const struct mishap_type *type, const struct request *request)
{
	if (type->flaw == FLAW_MISSING)
		return takes_receive(request);
	if (type->flaw == FLAW_MISALIGNED)
		return is_atomic(request);
	if (type->flaw == FLAW_DEREGISTERED && is_atomic(request))
		return false;
	if (type->site == SITE_LOCAL)
		return type->flaw != FLAW_RIGHTS || is_fetch(request);
	return (type->site == SITE_RECEIVE) == (request->kind == KIND_SEND);
}

void mishap_adapt_victim(struct flow *flow)
{
	const struct mishap_type *type = flow->mishap.type;
	struct request *victim = flow->mishap.victim;

	while (!suits(type, victim)) {
		victim->kind = draw(KIND_SEND, KIND_FETCH_ADD);
		victim->with_imm = !is_fetch(victim) && chance(0.5);
	}
	if (is_atomic(victim))
		victim->length = sizeof(uint64_t);
	else if (type->flaw == FLAW_DEREGISTERED)
		victim->length = draw(2 * flow->mtu, (WINDOW + 50) * flow->mtu);
	else
		victim->length = chance(0.5) ? draw(1, flow->mtu) : draw(1, 8 * flow->mtu);
	victim->on_board = is_atomic(victim) && type->site == SITE_LOCAL;
}

uint32_t mishap_receive_room(const struct mishap *mishap, uint32_t needed)
{
	return mishap->type->flaw == FLAW_TOO_SHORT ? needed - draw_scale(1, needed) : needed;
}

static struct buffer *flawed_buffer(const struct mishap *mishap)
{
	if (mishap->type->site == SITE_LOCAL)
		return &mishap->victim->local;
	return mishap->type->site == SITE_REMOTE ? &mishap->victim->remote
						 : &mishap->victim->receive;
}

static struct host *flawed_host(const struct flow *flow)
{
	return (flow->mishap.type->site == SITE_LOCAL ? flow->requester : flow->responder)->host;
}

static void forbid(struct mishap *mishap, uint8_t *bytes, uint32_t length)
{
	mishap->forbidden = bytes;
	mishap->forbidden_length = length;
	mishap->snapshot = memcpy(sim_alloc(length, 1), bytes, length);
}

static unsigned int all_but_needed_access(const struct mishap *mishap)
{
	if (mishap->type->site != SITE_REMOTE)
		return DPV_ACCESS_REMOTE_READ;
	if (is_atomic(mishap->victim))
		return ALL_ACCESS & ~DPV_ACCESS_REMOTE_ATOMIC;
	return ALL_ACCESS & ~(mishap->victim->kind == KIND_READ ? DPV_ACCESS_REMOTE_READ
								: DPV_ACCESS_REMOTE_WRITE);
}

static void deregister(struct mishap *mishap)
{
	MUST(!dpv_dereg_mr(mishap->mr));
	mishap->mr = NULL;
}

/* Give the piece a region of its own, which has the flaw. */
static void register_piece(struct mishap *mishap, const struct host *host, struct piece *piece)
{
	enum flaw flaw = mishap->type->flaw;
	int shift = flaw != FLAW_RANGE ? 0 : chance(0.5) ? 1 : -1;

	mishap->piece = piece;
	mishap->mr = dpv_reg_mr(flaw == FLAW_OTHER_PD ? host->other_pd : host->pd,
				piece->bytes + shift, piece->length,
				flaw == FLAW_RIGHTS ? all_but_needed_access(mishap) : ALL_ACCESS);
	MUST(mishap->mr);
	piece->key = mishap->type->site == SITE_REMOTE ? dpv_mr_rkey(mishap->mr)
						       : dpv_mr_lkey(mishap->mr);
	if (flaw == FLAW_WRONG_TAG)
		piece->key ^= draw(1, UINT8_MAX);
	if (flaw == FLAW_STALE_KEY)
		deregister(mishap);
	if (shift)
		forbid(mishap, piece->bytes + (shift > 0 ? 0 : piece->length - 1), 1);
	else if (flaw != FLAW_DEREGISTERED)
		forbid(mishap, piece->bytes, piece->length);
}

void mishap_spoil(struct flow *flow, struct buffer *buffer)
{
	struct mishap *mishap = &flow->mishap;
	struct piece *piece;

	if (!mishap->victim || buffer != flawed_buffer(mishap) ||
	    mishap->type->flaw == FLAW_TOO_SHORT)
		return;
	do
		piece = &buffer->pieces[draw(0, buffer->count - 1)];
	while (!piece->length);
	mishap->trigger_psn = draw_scale(mishap->victim->first_psn, mishap->victim->end_psn - 1);
	if (mishap->type->flaw != FLAW_MISALIGNED) {
		register_piece(mishap, flawed_host(flow), piece);
		return;
	}
	forbid(mishap, piece->bytes, piece->length);
	mishap->victim->remote_addr += draw(1, 7);
}

void mishap_step(struct flow *flow, uint32_t host)
{
	struct mishap *mishap = &flow->mishap;
	bool is_source;

	if (mishap->struck || !mishap->piece || flawed_host(flow)->index != host ||
	    flow->watch.arrived < mishap->trigger_psn)
		return;
	trace("f%u the region is deregistered", flow->index);
	deregister(mishap);
	mishap->struck = true;
	/* Wipe a source, so that any later read of it shows as wrong data. */
	is_source = mishap->type->site == (is_fetch(mishap->victim) ? SITE_REMOTE : SITE_LOCAL);
	if (is_source)
		memset(mishap->piece->bytes, BLANK, mishap->piece->length);
	forbid(mishap, mishap->piece->bytes, mishap->piece->length);
}

bool mishap_withholds_receive(const struct flow *flow, const struct request *request)
{
	const struct mishap *mishap = &flow->mishap;

	return mishap->victim && mishap->type->flaw == FLAW_MISSING && request >= mishap->victim;
}

void mishap_check_release(struct flow *flow, const struct buffer *buffer)
{
	struct mishap *mishap = &flow->mishap;

	if (!mishap->victim || buffer != flawed_buffer(mishap))
		return;
	mishap->piece = NULL;
	if (mishap->forbidden)
		EXPECT_OF(flow,
			  !memcmp(mishap->forbidden, mishap->snapshot, mishap->forbidden_length),
			  "memory changed in spite of: %s", mishap->type->name);
}

bool mishap_lets_succeed(const struct flow *flow, const struct request *request)
{
	return request != flow->mishap.victim || flow->mishap.type->flaw == FLAW_DEREGISTERED;
}

/* Whether a request may have had any effect at the responder. */
bool mishap_lets_run(const struct flow *flow, const struct request *request)
{
	const struct mishap *mishap = &flow->mishap;

	if (!mishap->victim || request <= mishap->victim)
		return true;
	/* These flaws may come to light only when later requests have gone out. */
	return mishap->type->flaw == FLAW_DEREGISTERED ||
	       (mishap->type->site == SITE_LOCAL && is_fetch(mishap->victim));
}

bool mishap_may_fail_responder(const struct flow *flow)
{
	const struct mishap *mishap = &flow->mishap;

	return mishap->victim && mishap->struck && mishap->type->nak != SYNDROME_ACK &&
	       flow->watch.arrived > mishap->victim->first_psn;
}

void mishap_free(struct mishap *mishap)
{
	if (mishap->mr)
		deregister(mishap);
	free(mishap->snapshot);
}
