/* SPDX-License-Identifier: BSD-3-Clause */
/* Every choice in a run comes from this one stream, so the seed decides them all. */
#ifndef SIM_DICE_H
#define SIM_DICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One element of an array. */
#define PICK(array) ((array)[draw(0, sizeof(array) / sizeof((array)[0]) - 1)])

void dice_seed(uint64_t seed);

/* From low to high, both included. */
uint32_t draw(uint32_t low, uint32_t high);

/* As draw(), but each order of magnitude is as likely as the next. */
uint32_t draw_scale(uint32_t low, uint32_t high);

/* Zero one time in three, so that each feature is also tried without the others. */
double draw_rate(double most);

/* The number of one of the bits that are set. */
uint32_t draw_bit(uint32_t bits);

uint64_t draw_word(void);
void draw_bytes(uint8_t *bytes, size_t length);
bool chance(double probability);

#endif
