/* SPDX-License-Identifier: BSD-3-Clause */
/* The application on each host: it posts what was planned, and hands completions to the model. */
#ifndef SIM_APP_H
#define SIM_APP_H

struct host;
struct world;

void app_step(struct world *world, const struct host *host);

/* Poll the host's CQs until they are empty. */
void app_drain(struct world *world, const struct host *host);

#endif
