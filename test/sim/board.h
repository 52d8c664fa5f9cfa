/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The board is memory at a flow's responder on which its WRITEs, READs and atomics overlap. What
 * they fetch and leave there must be as if each ran exactly once, in the order of posting.
 */
#ifndef SIM_BOARD_H
#define SIM_BOARD_H

#include <stdint.h>

struct flow;
struct request;

/* Atomics keep to the first few words, so that they meet. */
enum { BOARD_CELLS = 4 };

void board_place(struct flow *flow);

/* Run a request on a copy of the board. For a READ or atomic, this decides its data. */
void board_predict(uint8_t *board, struct request *request);

/* Once the flow has ended, check the board and release it. */
void board_check(struct flow *flow);

#endif
