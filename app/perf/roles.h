/* SPDX-License-Identifier: BSD-3-Clause */
/* The two sides of the control channel's conversation, on ends that are open. */
#ifndef DPV_APP_PERF_ROLES_H
#define DPV_APP_PERF_ROLES_H

#include "perf/end.h"

/* Describe, run and report the test at each size. */
int client_run(struct end *end, const struct options *options);

/* Run whatever the client describes, until it quits. */
int server_run(struct end *end, enum test_kind kind);

#endif
