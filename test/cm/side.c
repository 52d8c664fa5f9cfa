/* SPDX-License-Identifier: BSD-3-Clause */
#include "side.h"

#include <sched.h>

enum { HALF = 64, PATIENCE_MS = 1000 * (PATIENCE_SECONDS + 1) };

void node_open(struct host *host, struct dpv_device *device, bool has_channel)
{
	cr_assert(device, "%s", dpv_last_error());
	*host = (struct host){ .device = device,
			       .channel = has_channel ? dpv_cm_create_channel(device) : NULL,
			       .pd = dpv_alloc_pd(device),
			       .cq = dpv_create_cq(device, NULL) };
	host->mr = dpv_alloc_mr(host->pd, 2UL * HALF, ALL_ACCESS);
	cr_assert(host->mr && host->cq, "%s", dpv_last_error());
}

void node_close(struct host *host)
{
	if (host->channel)
		assert_ok(dpv_cm_destroy_channel(host->channel));
	assert_ok(dpv_dereg_mr(host->mr));
	assert_ok(dpv_destroy_cq(host->cq));
	assert_ok(dpv_dealloc_pd(host->pd));
	assert_ok(dpv_close_device(host->device));
	host->device = NULL;
}

const struct dpv_cm_addr *addr(const char *text)
{
	static _Thread_local struct dpv_cm_addr parsed;

	assert_ok(dpv_cm_parse_addr(text, 0, &parsed));
	return &parsed;
}

struct dpv_cm_id_info info_of(struct dpv_cm_id *id)
{
	struct dpv_cm_id_info info;

	assert_ok(dpv_cm_query_id(id, &info));
	return info;
}

struct dpv_cm_id *new_id(struct host *host, enum dpv_cm_port_space space)
{
	const struct dpv_cm_id_attr attr = { .channel = host->channel, .port_space = space };
	struct dpv_cm_id *id = dpv_cm_create_id(host->device, &attr);

	cr_assert(id, "%s", dpv_last_error());
	return id;
}

struct dpv_cm_id *new_listener(struct host *host, enum dpv_cm_port_space space, uint32_t backlog)
{
	struct dpv_cm_id *id = new_id(host, space);

	assert_ok(dpv_cm_listen(id, addr(":7471"), backlog));
	return id;
}

struct side side_open(struct host *host, struct dpv_cm_id *id, enum dpv_qp_type type)
{
	const struct dpv_qp_init_attr attr = { .send_cq = host->cq,
					       .qp_type = type,
					       .cap = { .max_send_wr = 2, .max_recv_wr = 2 } };
	struct side side = { host, id, .qp = dpv_cm_create_qp(id, host->pd, &attr) };

	cr_assert(side.qp, "%s", dpv_last_error());
	return side;
}

void side_close(struct side *side)
{
	if (side->id)
		assert_ok(dpv_cm_destroy_id(side->id));
	if (side->qp)
		assert_ok(dpv_destroy_qp(side->qp));
}

void side_drive(const struct side *side)
{
	for (int state = DPV_QPS_INIT; state <= DPV_QPS_RTS; state++) {
		struct dpv_qp_attr attr = { .qp_state = state };
		unsigned int mask;

		assert_ok(dpv_cm_init_qp_attr(side->id, &attr, &mask));
		assert_ok(dpv_modify_qp(side->qp, &attr, mask));
	}
}

struct dpv_cm_id *expect_event(struct host *host, enum dpv_cm_event_type type, int status)
{
	struct dpv_cm_event event = { 0 };
	int error = dpv_cm_get_event(host->channel, &event, net.now ? 0 : PATIENCE_MS);

	for (int waited = 0; error && net.now && waited < PATIENCE_MS; waited++) {
		net_run(waited > 0);
		error = dpv_cm_get_event(host->channel, &event, 0);
	}
	cr_assert(!error && event.type == type && event.status == -status, "%s %d, not %s %d",
		  dpv_cm_event_type_str(event.type), -event.status, dpv_cm_event_type_str(type),
		  status);
	return event.id;
}

void expect_quiet(void)
{
	struct dpv_cm_event event = { 0 };

	net_run(300);
	for (int host = 0; host < HOSTS; host++)
		cr_assert_eq(dpv_cm_get_event(net.hosts[host].channel, &event, 0), -EAGAIN,
			     "host %d has %s", host, dpv_cm_event_type_str(event.type));
}

struct side dial(enum dpv_cm_port_space space, const struct dpv_cm_param *param)
{
	struct side side = side_open(client, new_id(client, space), 0);

	assert_ok(dpv_cm_connect(side.id, addr(LISTENER), param));
	return side;
}

struct side answer(void)
{
	struct side side = side_open(server, expect(server, CONNECT_REQUEST, 0), 0);

	assert_ok(dpv_cm_accept(side.id, NULL));
	expect(client, ESTABLISHED, 0);
	expect(server, ESTABLISHED, 0);
	return side;
}

struct dpv_wc await_wc(struct host *host, const struct host *peer)
{
	double limit = seconds() + PATIENCE_SECONDS;
	struct dpv_wc wc = { .status = DPV_WC_WR_FLUSH_ERR };

	while (!dpv_poll_cq(host->cq, 1, &wc) && seconds() < limit) {
		if (net.now)
			net_run(1);
		else if (!dpv_progress(peer->device))
			sched_yield();
	}
	return wc;
}

static struct dpv_wc await_success(struct side *side, const struct side *other)
{
	struct dpv_wc wc = await_wc(side->host, other->host);

	cr_assert_eq(wc.status, DPV_WC_SUCCESS, "%s", dpv_wc_status_str(wc.status));
	return wc;
}

void send_word(struct side *from, struct side *to, const struct dpv_send_wr *how)
{
	static uint64_t word;
	struct dpv_mr *source = from->host->mr, *sink = to->host->mr;
	struct dpv_sge out = { dpv_mr_iova(source), sizeof(word), dpv_mr_lkey(source) };
	struct dpv_sge in = { dpv_mr_iova(sink) + HALF, HALF, dpv_mr_lkey(sink) };
	struct dpv_send_wr wr = how ? *how : (struct dpv_send_wr){ 0 };
	struct dpv_recv_wr receive = { .sg_list = &in, .num_sge = 1 };
	size_t header;

	wr.opcode = DPV_WR_SEND;
	wr.send_flags = DPV_SEND_SIGNALED;
	wr.sg_list = &out;
	wr.num_sge = 1;
	*(uint64_t *)dpv_mr_addr(source) = ++word;
	assert_ok(to->srq ? dpv_post_srq_recv(to->srq, &receive, NULL)
			  : dpv_post_recv(to->qp, &receive, NULL));
	assert_ok(dpv_post_send(from->qp, &wr, NULL));
	header = await_success(to, from).wc_flags & DPV_WC_GRH ? GRH : 0;
	await_success(from, to);
	cr_assert(!memcmp((char *)dpv_mr_addr(sink) + HALF + header, &word, sizeof(word)));
}
