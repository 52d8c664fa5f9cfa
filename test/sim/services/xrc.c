/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC: each initiator reaches the SRQs of its target's host, in whichever process they are. */
#include <sys/mman.h>
#include <unistd.h>

#include "../packet.h"
#include "../sim.h"
#include "services.h"

enum { MAX_PROCESSES = 4, XRC_ACK = 0xb1 };

static struct {
	struct dpv_xrcd *own, *other;
	struct dpv_srq *stranger;
} domains[MAX_PORTS];

static struct connection {
	struct party *initiator;
	struct dpv_qp *target;
} connections[MAX_LINES];

/* The files that name the processes' two domains. */
static int files[2];

static struct connection *connection_of(const struct line *line)
{
	return &connections[line - stage.lines];
}

static bool is_process(const struct node *node)
{
	return node->index < stage.scenario.processes;
}

static void cast_xrc(void)
{
	struct scenario *scenario = &stage.scenario;

	if (chance(0.8)) {
		scenario->processes = draw(2, MAX_PROCESSES);
		scenario->hosts = scenario->processes + draw(1, MAX_PORTS - MAX_PROCESSES);
		/* On the host link that is the share's job. */
		scenario->uses_arp = false;
		trace("the first %u of %u hosts are processes", scenario->processes,
		      scenario->hosts);
	}
	FOR_EACH_NODE(node)
		for (uint32_t count = draw(1, 2); count; count--)
			cast_party(node, false, true);
	for (uint32_t count = draw(1, 4); count; count--) {
		struct party *party = cast_party(any_node(), true, false);
		struct node *far = any_node();

		if (scenario->processes && chance(0.8))
			far = &stage.nodes[draw(0, scenario->processes - 1)];
		party->line = cast_line(party->node, far);
		*connection_of(party->line) = (struct connection){ .initiator = party };
	}
}

static bool route_xrc(struct message *message)
{
	message->line = message->from->line;
	return same_gid(gid_of(message->to->node), gid_of(message->line->ends[1]));
}

static struct dpv_srq *create_srq(struct dpv_pd *pd, struct dpv_cq *cq, struct dpv_xrcd *xrcd,
				  uint32_t size)
{
	const struct dpv_srq_init_attr attr = {
		.attr = { .max_wr = size, .max_sge = MAX_PIECES },
		.xrcd = xrcd,
		.cq = cq,
	};
	struct dpv_srq *srq = dpv_create_srq(pd, &attr);

	MUST(srq);
	return srq;
}

static void start_srq(struct party *party)
{
	if (!party->srq)
		party->srq = create_srq(party->pd, party->recv_cq, domains[party->node->index].own,
					party->receive_count);
	party->number = dpv_srq_num(party->srq);
	trace("p%u is SRQ %#x", party->index, party->number);
}

/* The SRQs come first, so that each has its first number again after a restart. */
static void open_xrc(struct node *node)
{
	__typeof__(&domains[0]) domain = &domains[node->index];

	MUST(domain->own = dpv_open_xrcd(node->device, is_process(node) ? files[0] : -1));
	MUST(domain->other = dpv_open_xrcd(node->device, is_process(node) ? files[1] : -1));
	domain->stranger = create_srq(node->pd, node->cq, domain->other, 1);
	node->stranger = dpv_srq_num(domain->stranger);
	FOR_EACH_PARTY(party)
		if (party->node == node && !party->line)
			start_srq(party);
}

static void destroy_target(struct connection *connection)
{
	MUST(!connection->target || !dpv_destroy_qp(connection->target));
	connection->target = NULL;
}

static void close_xrc(struct node *node)
{
	FOR_EACH_LINE(line) {
		if (line->ends[1] != node)
			continue;
		line->broken = true;
		destroy_target(connection_of(line));
	}
	MUST(!dpv_destroy_srq(domains[node->index].stranger));
	MUST(!dpv_close_xrcd(domains[node->index].own));
	MUST(!dpv_close_xrcd(domains[node->index].other));
}

static bool start_initiator(struct party *party)
{
	struct connection *connection = connection_of(party->line);
	struct node *far = party->line->ends[1];
	const struct dpv_qp_init_attr attr = { .qp_type = DPV_QPT_XRC_RECV,
					       .xrcd = domains[far->index].own };

	if (!far->device)
		return false;
	party_create_qp(party, (struct dpv_qp_init_attr){ .qp_type = DPV_QPT_XRC_SEND });
	if (chance(0.3))
		destroy_target(connection);
	if (connection->target)
		move_qp(connection->target, DPV_QPS_RESET);
	else
		MUST(connection->target = dpv_create_qp(NULL, &attr));
	trace("p%u has the target %#x", party->index, dpv_qp_num(connection->target));
	connect_pair(party->qp, party->node, connection->target, far);
	party->line->broken = false;
	return true;
}

static bool start_xrc(struct party *party)
{
	if (party->line)
		return start_initiator(party);
	start_srq(party);
	return true;
}

static void address_xrc(const struct message *message, uint32_t number, struct dpv_send_wr *wr)
{
	(void)message;
	wr->wr.xrc.remote_srqn = number;
}

static bool is_refusing(const struct line *line)
{
	return !line->broken && dpv_qp_error(connection_of(line)->target);
}

/* A target fails in silence once its one NAK is out, and that may be lost. */
static uint32_t excuses_xrc(const struct message *message)
{
	if (message->line->broken ||
	    (is_refusing(message->line) && !scenario_is_lossless(&stage.scenario)))
		return STATUS(RETRY_EXC_ERR);
	/* As on RC, a repeat never draws a NAK, so one whose SRQ has gone gets no answer. */
	if (message->to->down && !opcode_in(message, SENDS | WRITES) &&
	    !scenario_is_lossless(&stage.scenario))
		return STATUS(RETRY_EXC_ERR);
	return 0;
}

static void check_receive_xrc(const struct message *message, const struct dpv_wc *wc,
			      const uint8_t *start)
{
	const struct line *line = message->line;

	(void)start;
	tally(message->to->node == line->ends[1] ? "receive in the target's process"
						 : "receive in another process");
	EXPECT_OF(message,
		  wc->srq_num == message->to->number &&
			  (line->broken || message->epoch != message->from->epoch ||
			   wc->qp_num == dpv_qp_num(connection_of(line)->target)),
		  "its receive names a wrong SRQ or target");
}

/* ERR comes first, or a receive in use would be dropped without a completion. */
static void break_target(struct line *line)
{
	struct connection *connection = connection_of(line);

	if (line->broken)
		return;
	trace("l%td loses its target", line - stage.lines);
	line->broken = true;
	note_excuses();
	move_qp(connection->target, DPV_QPS_ERR);
	if (chance(0.3))
		destroy_target(connection);
}

static bool has_cause_to_refuse(const struct party *party)
{
	const uint32_t refusals =
		STATUS(REM_INV_RD_REQ_ERR) | STATUS(REM_OP_ERR) | STATUS(REM_ACCESS_ERR);

	for (const struct message *message = party->messages; message < party->next; message++)
		if (message->epoch == party->epoch &&
		    ((message->flaw && message->flaw != FLAW_LKEY) || message->excuses & refusals))
			return true;
	return false;
}

static void tend_connection(struct line *line)
{
	struct party *party = connection_of(line)->initiator;
	struct node *far = line->ends[1];

	if (party->down) {
		break_target(line);
		return;
	}
	if (is_refusing(line))
		EXPECT(has_cause_to_refuse(party), "p%u's target has failed without cause (%s)",
		       party->index, dpv_qp_error(connection_of(line)->target));
	/* Its successor could have the number of a target that this initiator will resend to. */
	if (!far->device)
		far->back_at =
			sim_now + frame_lifetime() + 2 * (UINT64_C(4096) << stage.timers.timeout);
	if ((line->broken || is_refusing(line)) && !party->pending)
		party_fall(party, HARM_ERR);
}

/* The news comes after the process's last frame. */
static void mourn(const struct node *dead)
{
	const struct parcel *parcel;

	for (uint32_t i = 0; i < stage.scenario.processes; i++)
		TAILQ_FOREACH(parcel, &stage.network.ports[i].inbound, entry)
			if (parcel->from == dead->index && stage.nodes[i].device)
				return;
	trace("h%u is known to have gone", dead->index);
	tally("process gone");
	port_of(dead)->vacant = true;
	for (uint32_t i = 0; i < stage.scenario.processes; i++) {
		stage.network.ports[i].fabric.gone |= UINT64_C(1) << slot_of(dead->index);
		stage.network.ports[i].fabric.has_news = true;
	}
}

static bool step_xrc(void)
{
	FOR_EACH_LINE(line)
		tend_connection(line);
	FOR_EACH_NODE(node)
		if (is_process(node) && !node->device && !port_of(node)->vacant)
			mourn(node);
	return false;
}

static void see_xrc(uint32_t host, const uint8_t *frame, uint32_t length, bool arrives)
{
	const uint8_t *bth = packet_bth(frame);

	(void)length;
	if (!packet_is_roce(frame))
		return;
	if (bth[0] >= FIRST_RELAY_OPCODE) {
		EXPECT(is_process(&stage.nodes[host]), "a packet has left the host link");
		tally("packet between processes");
		return;
	}
	EXPECT(bth[0] >> 5 == 5, "opcode %#x is not XRC's", bth[0]);
	if (bth[0] == XRC_ACK && !arrives)
		see_syndrome(bth[BTH_BYTES]);
}

uint64_t xrc_run(uint64_t seed, enum trace_mode mode)
{
	static const struct service xrc = {
		.options = " --service xrc",
		.opcodes = ALL_OPCODES,
		.flaws = BIT(FLAWS) - 1 - BIT(FLAW_NONE) - BIT(FLAW_QKEY) - BIT(FLAW_CONTEXT),
		.harms = PARTY_HARMS | BIT(HARM_LINE) | BIT(HARM_DEATH),
		.cast = cast_xrc,
		.route = route_xrc,
		.open_node = open_xrc,
		.close_node = close_xrc,
		.start = start_xrc,
		.address = address_xrc,
		.excuses = excuses_xrc,
		.check_receive = check_receive_xrc,
		.break_line = break_target,
		.step = step_xrc,
		.see_frame = see_xrc,
	};
	uint64_t hash;

	for (int i = 0; i < 2; i++)
		EXPECT((files[i] = memfd_create("xrcd", MFD_CLOEXEC)) >= 0, "there is no memfd");
	hash = service_run(&xrc, seed, mode);
	close(files[0]);
	close(files[1]);
	return hash;
}
