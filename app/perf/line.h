/* SPDX-License-Identifier: BSD-3-Clause */
/* The control channel between hosts: an RC connection, since a DPDK port has no kernel TCP. */
#ifndef DPV_APP_PERF_LINE_H
#define DPV_APP_PERF_LINE_H

#include <dpverbs/cm.h>

#include "perf/message.h"

/* More than either end says without hearing an answer. */
#define LINE_DEPTH 16

struct line {
	struct dpv_cm_channel *cm_events;
	struct dpv_cm_id *id;
	struct dpv_comp_channel *cq_events;
	struct dpv_cq *cq;
	struct dpv_qp *qp;
	struct dpv_mr *mr;
	struct packed *outbox, *inbox; /* Rings in the region. */
	uint64_t posted, completed, arrived, taken;
	uint64_t next_check_ns;
	bool up; /* From the connection until the peer hangs up or falls silent. */
};

/* Give line->id a QP that is ready to receive. */
int line_prepare(struct line *line, struct dpv_device *device, struct dpv_pd *pd);

/* False if the line is down. */
bool line_send(struct line *line, const struct packed *packed);

/* Take in what has happened. Unless a message is waiting, wait that long for news. */
void line_poll(struct line *line, int milliseconds);

/* The oldest message, or NULL. Those that came before the line went down are still there. */
const struct packed *line_peek(const struct line *line);
void line_pop(struct line *line);

/* Wait until the peer has acknowledged something new, or the line is down. */
void line_probe(struct line *line);

/* Deliver what was sent, hang up, and free whatever was made. */
void line_close(struct line *line);

#endif
