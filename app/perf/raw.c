/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/raw.h"

#include <arpa/inet.h>
#include <errno.h>
#include <net/ethernet.h>
#include <unistd.h>

#include "cli/clock.h"
#include "cli/interrupt.h"
#include "perf/pattern.h"
#include "perf/queues.h"

/* IEEE 802 sets only two aside for experiments, so further QPs borrow from another range. */
#define EXPERIMENTAL_TYPE 0x88b5
#define BORROWED_TYPE     0xb000
#define ETHERTYPES        1024

#define MACS_SIZE ((size_t)2 * ETH_ALEN)

#define CALL_INTERVAL_NS (4 * MILLISECOND)
#define MAX_CALLS        750

struct tag {
	uint16_t type, vlan;
};

struct __attribute__((packed)) tail {
	uint16_t ethertype;
	uint32_t token, number;
};

_Static_assert(MACS_SIZE + sizeof(struct tag) + sizeof(struct tail) == MAX_FRAME_HEADER,
	       "the plan leaves room for a whole header");

static int query_own_address(const struct end *end, struct dpv_gid_entry *entry)
{
	unsigned int index = end_is_remote(end) ? end->peer.ah_attr.grh.sgid_index : 0;

	return dpv_query_gid(end->device, index, entry) ? fail_verb("query the port") : 0;
}

int raw_prepare(struct run *run)
{
	struct raw *raw = &run->raw;
	struct dpv_gid_entry own;
	struct tag tag;

	if (!test_has(&run->test, FRAMED))
		return 0;
	if (query_own_address(run->end, &own))
		return -1;
	tag = (struct tag){ htons(ETHERTYPE_VLAN), htons(own.vlan_id) };
	memcpy(raw->header + ETH_ALEN, run->end->port.mac, ETH_ALEN);
	memcpy(raw->header + MACS_SIZE, &tag, sizeof(tag));
	run->header = MAX_FRAME_HEADER - (own.vlan_id ? 0 : sizeof(tag));
	raw->token = pattern_seed(getpid(), clock_ns());
	raw->next_type = run->side;
	return 0;
}

/* The ends take every other one, since on the host link they are one device. */
struct dpv_qp *raw_create_qp(struct run *run, struct dpv_qp_init_attr *attr)
{
	struct dpv_qp *qp;

	do {
		uint32_t n = run->raw.next_type;

		run->raw.next_type += SIDES;
		attr->raw_protocol = n < SIDES ? EXPERIMENTAL_TYPE + n : BORROWED_TYPE + n - SIDES;
		qp = dpv_create_qp(run->end->pd, attr);
	} while (!qp && errno == EADDRINUSE && run->raw.next_type < ETHERTYPES);
	return qp;
}

void raw_stamp(const struct run *run, const struct lane *lane, uint8_t *payload, uint32_t number)
{
	struct tail tail = { htons(lane->remote_selector), run->raw.peer_token, number };

	memcpy(payload - run->header, run->raw.header, sizeof(run->raw.header));
	memcpy(payload - sizeof(tail), &tail, sizeof(tail));
}

/* Each end calls by broadcast on its first lane, until the other says that it has heard. */
struct search {
	uint8_t peer_mac[ETH_ALEN];
	uint32_t calls;
	uint64_t next_call_ns;
	bool calling, heard, peer_has_heard;
};

static int listen_for_call(struct run *run)
{
	struct dpv_sge sge = { (uintptr_t)run->scratch, RAW_PADDED_SIZE, dpv_mr_lkey(run->mr) };

	return queues_post_recv(run->lanes, &(struct dpv_recv_wr){ .sg_list = &sge, .num_sge = 1 });
}

static int call_if_due(struct run *run, struct search *search)
{
	uint8_t *end = run->scratch + SCRATCH_SIZE;
	struct dpv_sge sge = { (uintptr_t)end - run->header, run->header, dpv_mr_lkey(run->mr) };
	struct dpv_send_wr wr = { .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = DPV_WR_SEND,
				  .send_flags = DPV_SEND_SIGNALED };

	if (search->calling || clock_ns() < search->next_call_ns)
		return 0;
	if (search->calls++ == MAX_CALLS)
		return fail("raw frames do not pass between here and %s: they cross no router, and "
			    "no dpv share of another user",
			    run->end->peer_name);
	search->next_call_ns = clock_ns() + CALL_INTERVAL_NS;
	if (search->peer_has_heard)
		return 0;
	search->calling = true;
	raw_stamp(run, run->lanes, end, 0);
	return dpv_post_send(run->lanes->qp, &wr, NULL) ? fail_verb("post a request") : 0;
}

static int take_completion(struct run *run, struct search *search)
{
	struct dpv_wc wc;
	uint32_t number;
	int count = dpv_poll_cq(run->cqs[0], 1, &wc);

	if (count <= 0)
		return count ? fail_verb("poll the completion queue") : 0;
	if (wc.status != DPV_WC_SUCCESS)
		return fail("the search for the peer's MAC ended in %s",
			    dpv_wc_status_str(wc.status));
	if (!(wc.opcode & DPV_WC_RECV)) {
		search->calling = false;
		return 0;
	}
	if (!raw_read(run, &wc, run->scratch + run->header, &number))
		return listen_for_call(run);
	memcpy(search->peer_mac, run->scratch + ETH_ALEN, ETH_ALEN);
	search->heard = true;
	return channel_send(&run->end->channel, &(struct message){ .type = MSG_ECHO });
}

static int take_answer(struct end *end, struct search *search)
{
	int spoken = interrupt_check() ? -1 : channel_poll(&end->channel, 1);
	struct message message;

	if (spoken <= 0 || search->peer_has_heard)
		return spoken < 0 ? -1 : 0;
	search->peer_has_heard = true;
	return end_expect(end, MSG_ECHO, &message);
}

/* A peer behind dpv share does not know the MAC that the network knows it by. */
static int search_for_peer(struct run *run)
{
	struct search search = { 0 };

	memset(run->raw.header, 0xff, ETH_ALEN);
	if (listen_for_call(run))
		return -1;
	while (search.calling || !search.heard || !search.peer_has_heard)
		if (call_if_due(run, &search) || take_completion(run, &search) ||
		    take_answer(run->end, &search))
			return -1;
	memcpy(run->raw.header, search.peer_mac, ETH_ALEN);
	/* So that the last calls find no receive. */
	return end_agree(run->end, MSG_DONE);
}

int raw_find_peer(struct run *run, const struct qp_offer *peer)
{
	struct dpv_gid_entry own;
	bool one_device;

	if (query_own_address(run->end, &own))
		return -1;
	one_device = !memcmp(&own.gid, &peer->endpoint.gid, sizeof(own.gid));
	run->raw.peer_token = peer->token;
	if (end_is_remote(run->end) && !one_device)
		return search_for_peer(run);
	memcpy(run->raw.header, one_device ? run->end->port.mac : peer->mac, ETH_ALEN);
	return 0;
}
