/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The third driver: parties exchange messages by one service, while they and their devices fail.
 *
 *   run, cast, plan, post    the main loop; devices and parties; their messages; posting them
 *   deliveries, outcomes     the model: what may happen at a receiver, and how a send may end
 *   trouble                  what befalls the parties, and how they recover
 *   rd, xrc, srd, raw        each service's objects, and the rules that are its alone
 *
 * The model knows only the public API. Frames are read for the tally and the trace, and raw ones
 * to know what must arrive.
 */
#ifndef SIM_SERVICES_H
#define SIM_SERVICES_H

#include "../arena.h"
#include "../dice.h"
#include "../network.h"
#include "../nic.h"
#include "../tally.h"
#include "../trace.h"

#define BIT(number)  (1U << (number))
#define STATUS(name) BIT(DPV_WC_##name)

enum {
	MAX_PARTIES = 16,
	MAX_LINES = 12,
	MAX_RECEIVES = 8,
	MAX_DEPTH = 32,
	MAX_LENGTH = 80 * 1024,
	GRH_BYTES = 40,
	BTH_BYTES = 12,
	RNR_FOR_EVER = 7,
	STRANGER_QKEY = 0x99,
	/* A QP's or SRQ's number within its slot, far above any in use. */
	UNUSED_NUMBER = 0x3f000,
	ALL_RIGHTS = (ALL_ACCESS & ~DPV_ACCESS_LOCAL_WRITE) | DPV_ACCESS_FLUSH_GLOBAL,
	PLAIN_OPCODES = BIT(DPV_WR_SEND) | BIT(DPV_WR_SEND_WITH_IMM) | BIT(DPV_WR_RDMA_WRITE) |
			BIT(DPV_WR_RDMA_WRITE_WITH_IMM) | BIT(DPV_WR_RDMA_READ),
	ALL_OPCODES = PLAIN_OPCODES | BIT(DPV_WR_ATOMIC_CMP_AND_SWP) |
		      BIT(DPV_WR_ATOMIC_FETCH_AND_ADD) | BIT(DPV_WR_ATOMIC_WRITE) |
		      BIT(DPV_WR_FLUSH) | BIT(DPV_WR_BIND_MW) | BIT(DPV_WR_LOCAL_INV),
};

/* What is wrong with a message, on purpose. */
enum flaw {
	FLAW_NONE,
	FLAW_QKEY,
	FLAW_ABSENT,  /* It names a number that nothing has. */
	FLAW_FOREIGN, /* It names the node's stranger. */
	FLAW_RKEY,
	FLAW_PD, /* Its R_Key is good, but of another PD. */
	FLAW_LONG,
	FLAW_LKEY,
	FLAW_MISALIGNED,
	FLAW_CONTEXT,
	FLAWS,
};

enum harm {
	HARM_ERR,
	HARM_RESET,
	HARM_DESTROY,
	HARM_POISON, /* A receive with a wrong L_Key. */
	HARM_LINE,
	HARM_DEATH,
	HARM_PARTITION,
	HARM_LULL,
	HARMS,
	PARTY_HARMS = BIT(HARM_ERR) | BIT(HARM_RESET) | BIT(HARM_DESTROY) | BIT(HARM_POISON),
};

/* A device, and so a process. */
struct node {
	uint32_t index;
	struct dpv_device *device; /* NULL while it is dead. */
	struct dpv_pd *pd;         /* Of no party. */
	struct dpv_cq *cq;
	struct arena arena;
	uint32_t stranger; /* The number of a QP or SRQ that no message may reach. */
	uint64_t back_at;  /* When it restarts or is plugged in again, or 0. */
	uint64_t unplug_at;
	bool absent; /* Unplugged until all that can be done without it is done. */
};

/* A pair of EE contexts, or a connection. */
struct line {
	struct node *ends[2];
	bool broken;
};

struct receive {
	struct buffer buffer;
	bool poisoned;
};

/* A QP or an XRC SRQ, with a PD, CQs and memory of its own. */
struct party {
	uint32_t index;
	struct node *node;
	struct line *line; /* If it has only one. */
	struct dpv_pd *pd;
	struct dpv_cq *send_cq, *recv_cq;
	struct dpv_qp *qp;
	struct dpv_srq *srq;
	uint32_t number, qkey;
	struct arena arena;
	double poll_rate;

	struct message *messages, *next, *end; /* Those before next have been posted. */
	struct message *oldest;                /* That is pending, or else next. */
	uint32_t depth, pending;
	uint32_t epoch; /* Order holds within one. A failure or a reset ends it. */
	bool send_failed;

	struct receive receives[MAX_RECEIVES];
	uint32_t receive_count, room;
	uint32_t offered, claimed; /* Receives ever posted and not lost; messages that want one. */
	uint64_t refill_at;
	bool deaf; /* It posts no receive until all that can be done without one is done. */
	bool wants_poison, poisoned;

	bool down;
	uint64_t back_at, ready_at;
};

enum fate { UNPOSTED, PENDING, SUCCEEDED, FAILED };

struct message {
	uint32_t id;
	struct party *from, *to;
	struct line *line;
	enum dpv_wr_opcode opcode;
	unsigned int flags;
	enum flaw flaw;
	uint32_t length;
	uint8_t *data;    /* What it carries, or must fetch. No byte is BLANK. */
	uint64_t operand; /* What an atomic adds or swaps in. */
	struct buffer local, remote;
	struct dpv_mw *mw;

	enum fate fate;
	uint32_t epoch;
	uint32_t source;  /* The number that its sender had then. */
	uint32_t excuses; /* A bit for each status that has had a cause while it was pending. */
	uint64_t posted_at;
	uint64_t first_at; /* Since when it is known to lead its queue, or 0. */
	uint8_t overtaken[MAX_PARTIES];
	bool is_overdue; /* Others have had two turns, so it must have completed. */
	bool starved;    /* Its receiver may have had no receive for it. */
	bool executed;   /* Seen at the receiver. */
	bool aborted;    /* Its receive ended in error. */
};

/* Hooks below the gap may be NULL. */
struct service {
	const char *options;
	uint32_t opcodes, flaws, harms; /* A bit for each that it has. */
	bool datagrams;                 /* No order, one packet to a SEND, and a GRH before it. */
	bool takes_turns;
	void (*cast)(void);                     /* Add the parties and lines. */
	bool (*route)(struct message *message); /* Set its line, if the receiver is in reach. */
	void (*open_node)(struct node *node);
	void (*close_node)(struct node *node);
	/* Make the QP or SRQ if it is not there, and ready it. False to be asked again. */
	bool (*start)(struct party *party);

	void (*address)(const struct message *message, uint32_t number, struct dpv_send_wr *wr);
	/* The statuses for which the state of its receiver, or its line, is now a cause. */
	uint32_t (*excuses)(const struct message *message);
	void (*check_receive)(const struct message *message, const struct dpv_wc *wc,
			      const uint8_t *start);
	void (*break_line)(struct line *line);
	bool (*step)(void); /* Returns whether it has more to do. */
	void (*see_frame)(uint32_t host, const uint8_t *frame, uint32_t length, bool arrives);
};

extern struct stage {
	const struct service *service;
	struct scenario scenario;
	struct network network;
	struct node nodes[MAX_PORTS];
	struct party parties[MAX_PARTIES];
	struct line lines[MAX_LINES];
	struct message *messages;
	uint32_t party_count, line_count, message_count;
	uint32_t mtu;
	struct dpv_qp_attr timers; /* The same for every QP and context. */
	uint32_t harms_left;
	uint32_t harm_frame;   /* The next comes when the network has carried so many. */
	uint32_t ambush_frame; /* Until then it waits for a SEND to be half received. */
	uint64_t lull_until;
	uint64_t progress_at;
} stage;

/* NOLINTBEGIN(bugprone-macro-parentheses): the names are declared here. */
#define FOR_RANGE(type, name, first, end) for (struct type *name = (first); name < (end); name++)
#define FOR_EACH_NODE(name)               FOR_RANGE(node, name, stage.nodes, stage.nodes + stage.scenario.hosts)
#define FOR_EACH_PARTY(name) \
	FOR_RANGE(party, name, stage.parties, stage.parties + stage.party_count)
#define FOR_EACH_LINE(name) FOR_RANGE(line, name, stage.lines, stage.lines + stage.line_count)
#define FOR_EACH_MESSAGE(name) \
	FOR_RANGE(message, name, stage.messages, stage.messages + stage.message_count)
#define FOR_EACH_PENDING(name, party) \
	FOR_RANGE(message, name, (party)->oldest, (party)->next) if (name->fate == PENDING)
/* NOLINTEND(bugprone-macro-parentheses) */

#define EXPECT_OF(message, condition, format, ...)                                                \
	EXPECT(condition, "m%u, from p%u to p%u: " format, (message)->id, (message)->from->index, \
	       (message)->to->index, ##__VA_ARGS__)

static inline bool opcode_in(const struct message *message, uint32_t opcodes)
{
	return opcodes >> message->opcode & 1;
}

enum {
	SENDS = BIT(DPV_WR_SEND) | BIT(DPV_WR_SEND_WITH_IMM),
	WRITES = BIT(DPV_WR_RDMA_WRITE) | BIT(DPV_WR_RDMA_WRITE_WITH_IMM),
	IMMEDIATES = BIT(DPV_WR_SEND_WITH_IMM) | BIT(DPV_WR_RDMA_WRITE_WITH_IMM),
	ATOMICS = BIT(DPV_WR_ATOMIC_CMP_AND_SWP) | BIT(DPV_WR_ATOMIC_FETCH_AND_ADD),
	FETCHES = ATOMICS | BIT(DPV_WR_RDMA_READ),
	STORES = WRITES | BIT(DPV_WR_ATOMIC_WRITE),
	RECEIVED = SENDS | IMMEDIATES,
	LOCALS = BIT(DPV_WR_BIND_MW) | BIT(DPV_WR_LOCAL_INV),
};

/* A chance in each tick. Idle ticks grow ever longer, so after a while it is certain. */
static inline bool now_and_then(double probability)
{
	return chance(probability) || sim_now - trace_latest() > 20 * MSEC;
}

static inline struct node *any_node(void)
{
	return &stage.nodes[draw(0, stage.scenario.hosts - 1)];
}

static inline struct port *port_of(const struct node *node)
{
	return &stage.network.ports[node->index];
}

static inline union dpv_gid gid_of(const struct node *node)
{
	return host_gid(&stage.scenario, node->index);
}

/* run.c */
uint64_t service_run(const struct service *service, uint64_t seed, enum trace_mode mode);
/* No frame that has been built is still on its way after this long. */
uint64_t frame_lifetime(void);
extern const struct tap stage_tap;
void see_syndrome(uint8_t syndrome);

/* cast.c */
struct party *cast_party(struct node *node, bool sends, bool receives);
struct line *cast_line(struct node *near, struct node *far);
void node_open(struct node *node);
void node_close(struct node *node);
/* Complete attr with the party's CQs and sizes, and make its QP unless it has one. */
void party_create_qp(struct party *party, struct dpv_qp_init_attr attr);
void party_destroy_queue(struct party *party);
void move_qp(struct dpv_qp *qp, enum dpv_qp_state state);
/* The stage's timers, and a first PSN that is often about to wrap. */
struct dpv_qp_attr draw_attr(void);
void connect_pair(struct dpv_qp *requester, const struct node *near, struct dpv_qp *responder,
		  const struct node *far);

/* plan.c */
void plan_messages(void);
extern const struct flaw_type {
	const char *name;
	uint32_t opcodes;
	enum dpv_wc_status status;
} flaw_types[FLAWS];

/* post.c */
void party_post_sends(struct party *party);
void party_post_receives(struct party *party);
uint32_t qkey_named(const struct message *message);

/* deliveries.c. Nothing arrives while the model polls. */
bool poll_receive(struct party *party);
void watch_memory(const struct node *node);
bool has_run(struct message *message);
void drop_receives(struct party *party);
/* A SEND of which the party has only the start, or NULL. */
struct message *send_in_midway(struct party *party);
bool has_begun_receive(const struct party *party);
void release_remote(struct message *message);

/* outcomes.c */
bool poll_send(struct party *party);
void drop_sends(struct party *party);
/* The statuses for which there is now a cause. */
uint32_t excuses_now(const struct message *message);
/* Call whenever something has happened that may make a pending message fail. */
void note_excuses(void);

/* trouble.c */
void plan_trouble(void);
/* Returns whether something is still to be mended. */
bool trouble_step(void);
void party_fall(struct party *party, enum harm harm);

#endif
