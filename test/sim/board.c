/* SPDX-License-Identifier: BSD-3-Clause */
#include "board.h"

#include <stdlib.h>
#include <string.h>

#include "world.h"

void board_place(struct flow *flow)
{
	buffer_place(&flow->board, &flow->responder->arena, true);
	buffer_fill(&flow->board, flow->board_start);
}

/* Make the change that a request's first length bytes make. */
static void apply(uint8_t *board, const struct request *request, uint32_t length)
{
	uint8_t *target = board + request->board_offset;
	uint64_t cell;

	if (request->kind == KIND_WRITE)
		memcpy(target, request->data, length);
	if (!is_atomic(request))
		return;
	memcpy(&cell, target, sizeof(cell));
	if (request->kind == KIND_FETCH_ADD)
		cell += request->compare_add;
	else if (cell == request->compare_add)
		cell = request->swap;
	memcpy(target, &cell, sizeof(cell));
}

void board_predict(uint8_t *board, struct request *request)
{
	if (is_fetch(request))
		memcpy(request->data, board + request->board_offset, request->length);
	apply(board, request, request->length);
}

static bool board_is(const struct flow *flow, const uint8_t *board)
{
	return buffer_holds(&flow->board, board, flow->board.length);
}

/* A request that failed may still have run, up to any of its packets. */
static bool stopped_within(const struct flow *flow, uint8_t *board, const struct request *request)
{
	for (uint32_t done = flow->mtu; done < request->length; done += flow->mtu) {
		apply(board, request, done);
		if (board_is(flow, board))
			return true;
	}
	apply(board, request, request->length);
	return board_is(flow, board);
}

void board_check(struct flow *flow)
{
	uint8_t *board = sim_alloc(flow->board.length, 1);
	uint32_t i;
	bool explained;

	memcpy(board, flow->board_start, flow->board.length);
	for (i = 0; i < flow->succeeded; i++)
		if (flow->requests[i].on_board)
			apply(board, &flow->requests[i], flow->requests[i].length);
	explained = board_is(flow, board);
	for (; !explained && i < flow->count && mishap_lets_run(flow, &flow->requests[i]); i++)
		if (flow->requests[i].on_board)
			explained = stopped_within(flow, board, &flow->requests[i]);
	EXPECT_OF(flow, explained, "the board is not as its requests, run once in order, leave it");
	free(board);
	buffer_release(&flow->board);
}
