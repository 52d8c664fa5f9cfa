/* SPDX-License-Identifier: BSD-3-Clause */
/* A stream of WRITEs over the paths, each compared byte for byte where it landed. */
#ifndef TEST_FIGURES_GOODPUT_H
#define TEST_FIGURES_GOODPUT_H

#include "paths.h"

enum {
	WRITE_BYTES = 64 * 1024,
	WRITES_PER_QP = 16,
	/* The harm comes between these two. */
	WARM_UP_MS = 2,
	MEASURED_MS = 20,
	/* About 1 ms, which is also SRD's shortest. */
	RC_TIMEOUT = 8,
};

struct stream {
	enum dpv_qp_type type;
	/* RC's connection n takes path n, both ways. */
	unsigned int qps;
	double path_gbps;
	enum harm harm;
};

struct goodput {
	double gbps;
	unsigned int failed; /* WRITEs. */
};

struct goodput measure_goodput(const struct stream *stream);

#endif
