/* SPDX-License-Identifier: BSD-3-Clause */
/* The ways to show samples, on stdout. */
#ifndef DPV_APP_TOP_VIEWS_H
#define DPV_APP_TOP_VIEWS_H

#include "top/sample.h"

/* With rates since the earlier samples, in at most so many lines. Returns 0 or fail(). */
int show_table(const struct samples *samples, const struct samples *earlier, size_t lines);

/* These leave out a process that refused. */
void show_json(const struct samples *samples);
void show_prometheus(const struct samples *samples);

#endif
