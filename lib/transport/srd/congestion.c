/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How much a flow sends, and by which paths. No path is measured: a source port that served well is
 * used again, so each path gets packets as fast as it delivers them.
 */
#include <rte_common.h>

#include "transport/srd/srd.h"

enum { FIRST_WINDOW = 32, MIN_WINDOW = 4, PORTS = 256 };

void congestion_init(struct congestion *congestion)
{
	*congestion = (struct congestion){ .window = FIRST_WINDOW, .threshold = MAX_WINDOW };
}

void congestion_choose_port(struct qp *qp, struct flow *flow, struct segment *segment)
{
	struct congestion *congestion = &flow->congestion;

	segment->port_was_good = congestion->ports_tail != congestion->ports_head;
	segment->port = segment->port_was_good
				? congestion->good_ports[congestion->ports_tail++ % MAX_WINDOW]
				: prng_below(&qp->srd->ports_prng, PORTS);
}

/* As TCP smooths it (RFC 6298). */
void congestion_measure(struct congestion *congestion, uint64_t rtt)
{
	uint64_t error = rtt > congestion->rtt ? rtt - congestion->rtt : congestion->rtt - rtt;

	if (!congestion->rtt) {
		congestion->rtt = RTE_MAX(rtt, USEC);
		congestion->deviation = rtt / 2;
		return;
	}
	congestion->deviation = (3 * congestion->deviation + error) / 4;
	congestion->rtt = RTE_MAX((7 * congestion->rtt + rtt) / 8, USEC);
}

static void grow(struct congestion *congestion)
{
	if (congestion->window == MAX_WINDOW)
		return;
	if (congestion->window < congestion->threshold ||
	    ++congestion->growth >= congestion->window) {
		congestion->window++;
		congestion->growth = 0;
	}
}

void congestion_note_answer(struct qp *qp, struct flow *flow, const struct segment *segment,
			    uint64_t now)
{
	struct congestion *congestion = &flow->congestion;

	if (segment->serial >= congestion->cut_serial)
		grow(congestion);
	if (segment->is_lost)
		return;
	if (2 * (now - segment->sent_at) > 3 * congestion->rtt)
		qp_count(qp, COUNT_srd_paths_left);
	else if (congestion->ports_head - congestion->ports_tail < MAX_WINDOW)
		congestion->good_ports[congestion->ports_head++ % MAX_WINDOW] = segment->port;
}

static void cut(struct flow *flow, uint32_t tenths)
{
	struct congestion *congestion = &flow->congestion;

	congestion->window = RTE_MAX(congestion->window * tenths / 10, (uint32_t)MIN_WINDOW);
	congestion->cut_serial = flow->serial + 1;
}

/* A loss on an untried port says more of that path than of the network. */
void congestion_note_loss(struct qp *qp, struct flow *flow, const struct segment *segment)
{
	qp_count(qp, COUNT_srd_paths_left);
	if (!segment->port_was_good || segment->serial < flow->congestion.cut_serial)
		return;
	cut(flow, 7);
	flow->congestion.threshold = flow->congestion.window;
}

/* The peer may only have been off its CPU, so the window may grow back fast. */
void congestion_note_silence(struct flow *flow)
{
	cut(flow, 5);
	flow->congestion.ports_tail = flow->congestion.ports_head;
}
