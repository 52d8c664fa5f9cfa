/* SPDX-License-Identifier: BSD-3-Clause */
/* What a talk's completions must show. */
#include <string.h>

#include "talk.h"

void pattern_fill(uint8_t *bytes, size_t length, uint64_t seed)
{
	struct prng prng = { seed };

	for (size_t done = 0; done < length; done += sizeof(uint64_t)) {
		uint64_t word = prng_next(&prng);

		if (length - done >= sizeof(word))
			memcpy(bytes + done, &word, sizeof(word));
		else
			memcpy(bytes + done, &word, length - done);
	}
}

void message_write(uint8_t *bytes, const struct message *message)
{
	memcpy(bytes, message, sizeof(*message));
	pattern_fill(bytes + sizeof(*message), message->length - sizeof(*message), message->seed);
}

static void require(const struct talk *talk, bool ok, const char *what)
{
	if (!ok)
		errx(1, "wrong byte: %s, on %s over %s", what, services[talk->ours.service].name,
		     talk->site->port.driver);
}

static struct message check_message(struct talk *talk, const uint8_t *bytes, uint32_t length)
{
	static uint8_t expected[LANE_BYTES];
	struct message message;

	memcpy(&message, bytes, sizeof(message));
	require(talk, message.length == length && length >= sizeof(message) && length <= LANE_BYTES,
		"a message has another length than it was sent with");
	message_write(expected, &message);
	require(talk, !memcmp(bytes, expected, length) && message.lane < LANES,
		"a message differs from what was sent");
	talk->bytes += length;
	return message;
}

static void take_message(struct talk *talk, const struct message *message)
{
	/* A group's messages come back to their sender. */
	if (message->is_from_hub == talk->is_hub)
		return;
	if (services[talk->ours.service].is_reliable)
		require(talk, message->sequence == talk->lanes[message->lane].heard++,
			"a message is missing or came twice");
	if (message->lent_key)
		talk->borrowed_key = message->lent_key;
	talk->has_heard_last |= message->is_last;
	talk->credit += talk->credit < LANES;
	talk->heard++;
}

static void take_send(struct talk *talk, const struct dpv_wc *wc)
{
	uint8_t *buffer = talk->arena->receives[wc->wr_id - FIRST_RECEIVE];
	uint32_t header = talk->ours.service == RAW_ETHERTYPE ? ETHER_HEADER
			  : talk->tether                      ? sizeof(struct dpv_grh)
							      : 0;
	const struct message message = check_message(talk, buffer + header, wc->byte_len - header);

	if (wc->wc_flags & DPV_WC_WITH_IMM)
		require(talk, wc->imm_data == message.sequence, "immediate data differs");
	if (wc->wc_flags & DPV_WC_WITH_INV) {
		require(talk, wc->invalidated_rkey == dpv_mw_rkey(talk->mw), "a key differs");
		talk->window = WINDOW_FREE;
	}
	take_message(talk, &message);
	/* Or a message that never landed could pass for this one again. */
	memset(buffer + header, 0, sizeof(message));
}

static void take_receive(struct talk *talk, const struct dpv_wc *wc)
{
	if (wc->opcode == DPV_WC_RECV) {
		take_send(talk, wc);
	} else if (talk->ours.service == UC) {
		require(talk, wc->imm_data <= (LANES - 1) * LANE_BYTES, "immediate data differs");
		check_message(talk, (uint8_t *)talk->arena->target + wc->imm_data, wc->byte_len);
	}
	talk_post_receive(talk, wc->wr_id - FIRST_RECEIVE);
}

static void take_result(struct talk *talk, uint32_t index)
{
	const uint8_t *result = talk->arena->scratch[index];
	struct lane *lane = &talk->lanes[index];

	lane->is_busy = false;
	if (lane->opcode == DPV_WR_RDMA_READ) {
		require(talk,
			!memcmp(result, talk->arena->shadow[index] + lane->offset, lane->length),
			"a READ differs from what was written");
		talk->bytes += lane->length;
	} else if (lane->opcode == DPV_WR_ATOMIC_CMP_AND_SWP ||
		   lane->opcode == DPV_WR_ATOMIC_FETCH_AND_ADD) {
		require(talk, !memcmp(result, &lane->original, sizeof(lane->original)),
			"an atomic found another value");
	} else if (lane->opcode == DPV_WR_BIND_MW || lane->opcode == DPV_WR_LOCAL_INV) {
		talk->window = lane->opcode == DPV_WR_BIND_MW ? WINDOW_BOUND : WINDOW_FREE;
	}
}

bool talk_poll(struct talk *talk)
{
	struct dpv_wc wcs[LANES + RECEIVES];
	int count = dpv_poll_cq(talk->cq, LANES + RECEIVES, wcs);

	MUST(count >= 0);
	for (const struct dpv_wc *wc = wcs; wc < wcs + count && !talk->failure; wc++) {
		if (wc->status != DPV_WC_SUCCESS)
			talk->failure = dpv_wc_status_str(wc->status);
		else if (wc->wr_id >= FIRST_RECEIVE)
			take_receive(talk, wc);
		else
			take_result(talk, wc->wr_id);
	}
	return count;
}
