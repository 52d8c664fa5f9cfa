/* SPDX-License-Identifier: BSD-3-Clause */
/* What befalls parties and nodes. It comes with traffic, and so mostly in mid-message. */
#include "services.h"

static const char *const harm_names[HARMS] = {
	"to ERR", "to RESET", "destroyed", "poison", "line broken", "death", "partition", "lull",
};

static struct party *any_party(void)
{
	return &stage.parties[draw(0, stage.party_count - 1)];
}

static void plan_harm(void)
{
	stage.harm_frame = stage.network.frames + draw_scale(1, 400);
	stage.ambush_frame =
		stage.harm_frame + (!stage.service->datagrams && chance(0.5) ? 300 : 0);
}

void plan_trouble(void)
{
	struct party *party = any_party();

	if (!stage.service->harms)
		return;
	stage.harms_left = chance(0.6) ? draw(1, 6) : 0;
	plan_harm();
	if (party->receive_count && chance(0.25)) {
		trace("p%u is deaf", party->index);
		party->deaf = true;
		/* Or asking again and again would take most of the run. */
		stage.timers.min_rnr_timer = draw(12, 18);
	}
	if (stage.service->harms & BIT(HARM_PARTITION) && chance(0.25)) {
		struct node *node = any_node();

		trace("h%u is absent", node->index);
		node->absent = port_of(node)->unplugged = true;
	}
}

/* Only RD is safe from the frames of an earlier life, which its contexts keep out. */
static uint64_t downtime(void)
{
	return draw_scale(0, MSEC) + (stage.service->takes_turns ? 0 : frame_lifetime());
}

static void check_flushed(const struct party *party)
{
	EXPECT(!party->pending, "p%u is in ERR, and keeps a send", party->index);
	for (uint32_t i = 0; i < party->receive_count; i++)
		EXPECT(!party->receives[i].buffer.placed, "p%u is in ERR, and keeps a receive",
		       party->index);
}

void party_fall(struct party *party, enum harm harm)
{
	trace("p%u falls: %s", party->index, harm_names[harm]);
	party->down = true;
	party->back_at = sim_now + downtime();
	note_excuses();
	if (harm == HARM_ERR && party->qp) {
		move_qp(party->qp, DPV_QPS_ERR);
		while (poll_receive(party) || poll_send(party))
			;
		/* Those that are left had succeeded without a completion. */
		FOR_EACH_PENDING(message, party)
			EXPECT_OF(message,
				  !(message->flags & DPV_SEND_SIGNALED) && has_run(message),
				  "it was not flushed");
		drop_sends(party);
		check_flushed(party);
	} else if (harm == HARM_RESET && party->qp) {
		move_qp(party->qp, DPV_QPS_RESET);
	} else {
		party_destroy_queue(party);
	}
	drop_sends(party);
	drop_receives(party);
}

/* A process that is killed says nothing more. One that exits may. */
static void kill_node(struct node *node)
{
	port_of(node)->unplugged = chance(0.6);
	FOR_EACH_PARTY(party)
		party->down |= party->node == node;
	note_excuses();
	node_close(node);
	port_of(node)->unplugged = true;
	port_empty(port_of(node));
	node->back_at = sim_now + downtime();
	node->unplug_at = 0;
	note_excuses();
}

/* First its answers are lost, so that what it runs is in doubt. It may then outstay any memory. */
static void part_node(struct node *node)
{
	node->unplug_at = sim_now + draw_scale(0, 300 * USEC);
	node->back_at = node->unplug_at + (chance(0.5) ? draw(9000, 12000) : draw(1, 300)) * MSEC;
	port_of(node)->outage_end[OUTAGE_BLACKOUT] = node->unplug_at;
}

/* Returns false if the harm cannot be done to this party just now. */
static bool inflict(enum harm harm, struct party *party, struct line *line)
{
	struct node *node = party->node;

	if (party->down || node->back_at || node->absent)
		return false;
	trace("h%u or its p%u meets with: %s", node->index, party->index, harm_names[harm]);
	if (harm == HARM_POISON)
		party->wants_poison = !party->poisoned;
	else if (harm == HARM_LINE)
		stage.service->break_line(line);
	else if (harm == HARM_DEATH)
		kill_node(node);
	else if (harm == HARM_PARTITION)
		part_node(node);
	else if (harm == HARM_LULL)
		stage.lull_until = sim_now + draw(9000, 22000) * MSEC;
	else
		party_fall(party, harm);
	return true;
}

static void do_harm(void)
{
	struct party *party = any_party();
	struct line *line = stage.line_count ? &stage.lines[draw(0, stage.line_count - 1)] : NULL;
	enum harm harm = draw_bit(stage.service->harms);

	if (stage.network.frames < stage.ambush_frame) {
		const struct message *message = NULL;

		FOR_EACH_PARTY(receiver)
			message = message ?: send_in_midway(receiver);
		if (!message)
			return;
		party = chance(0.5) ? message->from : message->to;
		line = message->line;
	}
	if (!inflict(harm, party, line))
		return;
	tally(harm_names[harm]);
	stage.harms_left--;
	plan_harm();
}

static void bring_back(struct node *node)
{
	trace("h%u is back", node->index);
	node->back_at = 0;
	port_of(node)->unplugged = false;
	if (!node->device)
		node_open(node);
}

static bool mend_node(struct node *node)
{
	if (node->unplug_at && sim_now >= node->unplug_at) {
		node->unplug_at = 0;
		port_of(node)->unplugged = true;
		note_excuses();
	}
	if (node->back_at && sim_now >= node->back_at)
		bring_back(node);
	return node->back_at;
}

static void recover_from_failure(struct party *party)
{
	struct dpv_qp_attr attr;

	MUST(!dpv_query_qp(party->qp, &attr));
	if (attr.qp_state == DPV_QPS_SQE && party->send_failed) {
		tally("SQE to RTS");
		drop_sends(party);
		move_qp(party->qp, DPV_QPS_RTS);
		return;
	}
	EXPECT(attr.qp_state == DPV_QPS_ERR &&
		       (party->poisoned || (party->send_failed && !stage.service->takes_turns)),
	       "p%u is in state %d without cause (%s)", party->index, attr.qp_state,
	       dpv_qp_error(party->qp) ?: "none given");
	party_fall(party, HARM_ERR);
}

static bool mend_party(struct party *party)
{
	if (party->down && party->node->device && sim_now >= party->back_at) {
		if (party->qp)
			move_qp(party->qp, DPV_QPS_RESET);
		party->down = !stage.service->start(party);
		party->ready_at = sim_now;
	}
	if (!party->down && party->qp && !party->pending &&
	    (party->send_failed || dpv_qp_error(party->qp)))
		recover_from_failure(party);
	return party->down;
}

static bool is_held_up(const struct message *message)
{
	return message->from->node->absent || message->to->node->absent ||
	       (message->to->deaf && (stage.service->datagrams || opcode_in(message, RECEIVED)));
}

/* Whether it can do nothing more while a party is deaf or a node absent. */
static bool has_done_its_best(const struct party *party)
{
	if (party->next < party->end && party->pending < party->depth)
		return false;
	FOR_EACH_PENDING(message, party) {
		if (is_held_up(message) && !stage.service->datagrams)
			return true;
		if (!is_held_up(message) && message->flags & DPV_SEND_SIGNALED)
			return false;
	}
	return true;
}

/* So one that holds up the others makes the run stand still. */
static void end_holds(void)
{
	FOR_EACH_PARTY(party)
		if (!has_done_its_best(party))
			return;
	FOR_EACH_PARTY(party) {
		if (party->deaf && party->claimed)
			tally("others finished beside a deaf receiver");
		party->deaf = false;
	}
	FOR_EACH_NODE(node) {
		if (!node->absent)
			continue;
		tally("others finished beside an absent host");
		node->absent = port_of(node)->unplugged = false;
	}
}

bool trouble_step(void)
{
	bool mending = sim_now < stage.lull_until;

	if (stage.harms_left && stage.network.frames >= stage.harm_frame)
		do_harm();
	FOR_EACH_NODE(node)
		mending |= mend_node(node);
	FOR_EACH_PARTY(party)
		mending |= mend_party(party);
	if (now_and_then(0.05))
		end_holds();
	if (mending)
		stage.progress_at = sim_now;
	return mending;
}
