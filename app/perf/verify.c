/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/verify.h"

#include <arpa/inet.h>
#include <inttypes.h>

#include "perf/post.h"
#include "perf/queues.h"
#include "perf/watch.h"

/* A message may take seconds to go through, and the peer must hear from us meanwhile. */
#define PIECE (256 * KIB)

/* A note is due after this many messages, or a quarter of a ring. */
#define NOTE_INTERVAL 256

_Static_assert(2 * MAX_DEPTH <= UINT16_MAX, "a note's 16-bit counts must span a ring");

static int fill(struct run *run, uint8_t *data, uint64_t length, uint64_t seed)
{
	for (uint64_t done = 0; done < length; done += PIECE) {
		if (done && watch_while_busy(run))
			return -1;
		pattern_fill(data + done, min(length - done, PIECE), pattern_skip(seed, done));
	}
	return 0;
}

/* In a ping-pong of WRITEs the last byte marks the arrival, and is checked by waiting for it. */
static uint64_t pattern_length(const struct test *test)
{
	return test->size - test_spins_on_memory(test);
}

static int check(struct run *run, const struct lane *lane, const uint8_t *data, uint64_t message,
		 uint64_t seed)
{
	uint64_t length = pattern_length(&run->test);

	for (uint64_t done = 0; done < length; done += PIECE) {
		uint64_t piece = min(length - done, PIECE), good;

		if (done && watch_while_busy(run))
			return -1;
		good = pattern_compare(data + done, piece, pattern_skip(seed, done));
		if (unlikely(good < piece))
			return fail("verification failed: message %" PRIu64
				    " on QP %u is wrong at byte %" PRIu64,
				    message, lane->qpn, done + good);
	}
	return 0;
}

static int fill_slot(struct run *run, const struct lane *lane, enum side requester,
		     uint64_t message)
{
	uint8_t *ring = requester == run->side ? lane->local : lane->target;

	return fill(run, ring + slot_offset(&run->plan, message), pattern_length(&run->test),
		    message_seed(lane, requester, message));
}

static int await_note(const struct run *run, const struct lane *lane)
{
	struct dpv_sge grh = { (uintptr_t)run->scratch, sizeof(struct dpv_grh),
			       dpv_mr_lkey(run->mr) };
	struct dpv_recv_wr wr = { .wr_id = make_wr_id(lane, 0),
				  .sg_list = &grh,
				  .num_sge = test_has(&run->test, USES_AH) };

	return queues_post_recv(lane, &wr);
}

int verify_prepare(struct run *run, struct lane *lane)
{
	bool pushes = test_pushes(&run->test);
	bool is_source = pushes ? run->requests : run->responds;

	for (uint32_t slot = 0; is_source && slot < run->plan.slots; slot++)
		if (fill_slot(run, lane, pushes ? run->side : !run->side, slot))
			return -1;
	for (int i = 0; run->plan.uses_notes && i < NOTE_RECEIVES; i++)
		if (await_note(run, lane))
			return -1;
	return 0;
}

int verify_fill(struct run *run, struct lane *lane, uint32_t count)
{
	for (uint32_t i = 0; test_pushes(&run->test) && i < count; i++)
		if (fill_slot(run, lane, run->side, lane->posted + i))
			return -1;
	return 0;
}

int verify_completed(struct run *run, struct lane *lane, uint32_t count)
{
	if (test_pushes(&run->test))
		return 0;
	for (uint64_t message = lane->completed; message < lane->completed + count; message++) {
		const uint8_t *data = lane->local + slot_offset(&run->plan, message);

		if (check(run, lane, data, message, message_seed(lane, run->side, message)))
			return -1;
		run->verified++;
	}
	return 0;
}

int verify_landed(struct run *run, const struct lane *lane, const uint8_t *data, uint64_t message)
{
	if (check(run, lane, data, message, message_seed(lane, !run->side, message)))
		return -1;
	run->verified++;
	return 0;
}

int verify_serve(struct run *run, struct lane *lane)
{
	uint64_t message = lane->served, next = message + run->plan.slots;
	const uint8_t *data = lane->target + slot_offset(&run->plan, message);
	enum side peer = !run->side;

	if (run->test.op == OP_READ)
		return fill_slot(run, lane, peer, next);
	/* The requester counts an atomic as verified, by the value that it returned. */
	if (test_is_atomic(&run->test))
		return check(run, lane, data, message, message_seed(lane, peer, next));
	return verify_landed(run, lane, data, message);
}

int verify_take_note(struct run *run, struct lane *lane, uint32_t imm_data)
{
	uint16_t completed = ntohl(imm_data) >> 16, served = ntohl(imm_data);

	lane->peer_served += (uint16_t)(served - lane->peer_served);
	for (; (uint16_t)lane->served != completed; lane->served++, run->served++)
		if (verify_serve(run, lane))
			return -1;
	return await_note(run, lane);
}

static bool note_is_due(const struct run *run, const struct lane *lane)
{
	uint64_t untold = lane->completed - lane->told_completed;

	return lane->served != lane->told_served || (untold && lane->completed == lane->limit) ||
	       untold >= clamp(run->plan.slots / 4, 1, NOTE_INTERVAL);
}

static int post_note(const struct run *run, struct lane *lane)
{
	struct dpv_send_wr wr = {
		.wr_id = make_wr_id(lane, 0),
		.opcode = DPV_WR_SEND_WITH_IMM,
		.send_flags = DPV_SEND_SIGNALED,
		.imm_data = htonl((uint32_t)lane->completed << 16 | (uint16_t)lane->served),
	};

	post_address(run, lane, &wr);
	lane->told_completed = lane->completed;
	lane->told_served = lane->served;
	lane->note_in_flight = true;
	return dpv_post_send(lane->qp, &wr, NULL) ? fail_verb("post a request") : 0;
}

int verify_send_note(struct run *run, struct lane *lane)
{
	if (!run->plan.uses_notes || lane->note_in_flight || !note_is_due(run, lane))
		return 0;
	return post_note(run, lane);
}
