/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading what a QP says of itself, and a QP that gets no answer. */
#ifndef TEST_MONITOR_READING_H
#define TEST_MONITOR_READING_H

#include "unit/fixture.h"

/* Good until the next call. */
const char *dump_of(struct dpv_qp *qp);

#define assert_has(text, words) cr_assert(strstr(text, words), "no '%s' in:\n%s", words, text)

uint64_t qp_counter(struct dpv_qp *qp, const char *name);

/* A device whose frames to 192.0.2.9 are lost, and an end that is connected to there. */
struct end open_deserted(struct setup setup, bool has_mac);
void close_deserted(struct end *end);

#endif
