/* SPDX-License-Identifier: BSD-3-Clause */
#include "util/counters.h"

const struct counter_text counter_texts[COUNTER_COUNT] = {
#define X(name, description) { #name, description },
	QP_COUNTERS(X) OTHER_COUNTERS(X)
#undef X
};
