/* SPDX-License-Identifier: BSD-3-Clause */
#include "fixture.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "util/prng.h"

void check_failure(int result, int code, const char *words, const char *call)
{
	cr_assert_eq(result, -code, "%s gave %d, not %d: %s", call, result, -code,
		     dpv_last_error());
	cr_assert(strstr(dpv_last_error(), words), "%s: '%s' lacks '%s'", call, dpv_last_error(),
		  words);
}

const char *own_host_link(void)
{
	static char port[32];

	if (!*port)
		snprintf(port, sizeof(port), "host,name=test-%d", (int)getpid());
	return port;
}

struct dpv_device *open_device(const struct setup *setup)
{
	struct dpv_device_config attr = setup->device;
	struct dpv_device *device;

	if (!attr.port || !strcmp(attr.port, "host"))
		attr.port = own_host_link();
	if (!attr.progress)
		attr.progress = DPV_PROGRESS_CALLER;
	device = dpv_open_device(&attr);
	cr_assert(device, "%s", dpv_last_error());
	return device;
}

struct dpv_ah *handle_for(struct dpv_pd *pd, const char *ip)
{
	struct dpv_ah_attr attr = { 0 };
	struct dpv_ah *ah;

	assert_ok(dpv_parse_gid(ip, &attr.grh.dgid));
	ah = dpv_create_ah(pd, &attr);
	cr_assert(ah, "%s", dpv_last_error());
	return ah;
}

static struct dpv_ah *handle_for_self(const struct end *end)
{
	struct dpv_port_attr port;
	char ip[DPV_GID_STRLEN];

	assert_ok(dpv_query_port(end->device, &port));
	return handle_for(end->pd, dpv_format_gid(&port.gid, ip));
}

static bool is_raw(enum dpv_qp_type type)
{
	return type == DPV_QPT_RAW_IPV6 || type == DPV_QPT_RAW_ETHERTYPE;
}

static uint32_t protocol_of(const struct dpv_qp_init_attr *init)
{
	if (init->raw_protocol || !is_raw(init->qp_type))
		return init->raw_protocol;
	return init->qp_type == DPV_QPT_RAW_IPV6 ? NEXT_HEADER : ETHERTYPE;
}

static void open_domain(struct end *end, struct dpv_qp_init_attr *init)
{
	if (end->type == DPV_QPT_RD && !init->rdd) {
		end->rdd = init->rdd = dpv_alloc_rdd(end->device);
		end->eec = dpv_create_eec(end->rdd);
		cr_assert(end->eec, "%s", dpv_last_error());
	}
	if (end->type != DPV_QPT_XRC_RECV)
		return;
	if (!init->xrcd)
		end->xrcd = init->xrcd = dpv_open_xrcd(end->device, -1);
	end->srq = dpv_create_srq(end->pd,
				  &(struct dpv_srq_init_attr){ .xrcd = init->xrcd, .cq = end->cq });
	cr_assert(end->srq, "%s", dpv_last_error());
}

static void close_domain(struct end *end)
{
	if (end->rdd && end->eec)
		assert_ok(dpv_destroy_eec(end->eec));
	if (end->rdd)
		assert_ok(dpv_dealloc_rdd(end->rdd));
	if (end->srq)
		assert_ok(dpv_destroy_srq(end->srq));
	if (end->xrcd)
		assert_ok(dpv_close_xrcd(end->xrcd));
}

void end_open(struct end *end, struct dpv_device *device, const struct setup *setup)
{
	struct dpv_qp_init_attr init = setup->qp;

	*end = (struct end){ .device = device, .type = init.qp_type };
	end->pd = dpv_alloc_pd(device);
	end->cq = init.send_cq = dpv_create_cq(device, &setup->cq);
	init.raw_protocol = protocol_of(&init);
	open_domain(end, &init);
	end->qp = dpv_create_qp(end->pd, &init);
	cr_assert(end->qp, "%s", dpv_last_error());
	end->mr = dpv_alloc_mr(end->pd, setup->bytes ? setup->bytes : 65536,
			       ALL_ACCESS | setup->access);
	cr_assert(end->mr, "%s", dpv_last_error());
	end->bytes = dpv_mr_addr(end->mr);
	if (end->type == DPV_QPT_UD || end->type == DPV_QPT_SRD || end->type == DPV_QPT_RAW_IPV6)
		end->ah = handle_for_self(end);
}

void destroy_qp(struct end *end)
{
	assert_ok(dpv_destroy_qp(end->qp));
	end->qp = NULL;
}

/* A test may have destroyed any of the first few, and set it to NULL. */
void end_close(struct end *end)
{
	if (end->qp)
		assert_ok(dpv_destroy_qp(end->qp));
	if (end->ah)
		assert_ok(dpv_destroy_ah(end->ah));
	if (end->mr)
		assert_ok(dpv_dereg_mr(end->mr));
	close_domain(end);
	assert_ok(dpv_destroy_cq(end->cq));
	assert_ok(dpv_dealloc_pd(end->pd));
}

void end_start(struct end *end, const struct setup *setup)
{
	struct dpv_qp_attr attr = setup->attr;
	unsigned int mask = end->type == DPV_QPT_SRD ? setup->mask : 0;

	attr.qkey = QKEY;
	assert_ok(dpv_connect_qp(end->qp, NULL, &attr, is_raw(end->type) ? 0 : mask | DPV_QP_QKEY));
}

void contexts_connect(struct dpv_eec *a, struct dpv_eec *b, const struct setup *setup)
{
	struct dpv_endpoint of_a, of_b;

	assert_ok(dpv_query_eec_endpoint(a, &of_a));
	assert_ok(dpv_query_eec_endpoint(b, &of_b));
	if (setup->mask & DPV_QP_SQ_PSN)
		of_a.psn = of_b.psn = setup->attr.sq_psn;
	assert_ok(dpv_connect_eec(a, &of_b, &setup->attr, setup->mask));
	assert_ok(dpv_connect_eec(b, &of_a, &setup->attr, setup->mask));
}

void ends_connect(struct end *a, struct end *b, const struct setup *setup)
{
	struct dpv_endpoint of_a, of_b;

	if (a->rdd)
		contexts_connect(a->eec, b->eec, setup);
	if (a->type == DPV_QPT_UD || a->type == DPV_QPT_SRD || a->type == DPV_QPT_RD ||
	    is_raw(a->type)) {
		end_start(a, setup);
		end_start(b, setup);
		return;
	}
	assert_ok(dpv_query_endpoint(a->qp, &of_a));
	assert_ok(dpv_query_endpoint(b->qp, &of_b));
	if (setup->mask & DPV_QP_SQ_PSN)
		of_a.psn = of_b.psn = setup->attr.sq_psn;
	assert_ok(dpv_connect_qp(a->qp, &of_b, &setup->attr, setup->mask));
	assert_ok(dpv_connect_qp(b->qp, &of_a, &setup->attr, setup->mask));
}

struct pair pair_open(struct setup setup)
{
	struct dpv_device *device = open_device(&setup);
	struct pair pair;

	end_open(&pair.a, device, &setup);
	if (pair.a.type == DPV_QPT_XRC_SEND || pair.a.type == DPV_QPT_XRC_RECV)
		setup.qp.qp_type = pair.a.srq ? DPV_QPT_XRC_SEND : DPV_QPT_XRC_RECV;
	if (is_raw(pair.a.type))
		setup.qp.raw_protocol = protocol_of(&setup.qp) + 1;
	end_open(&pair.b, device, &setup);
	if (!setup.unconnected)
		ends_connect(&pair.a, &pair.b, &setup);
	return pair;
}

void pair_reconnect(struct pair *pair, const struct setup *setup)
{
	assert_ok(set_state(pair->a.qp, DPV_QPS_RESET));
	assert_ok(set_state(pair->b.qp, DPV_QPS_RESET));
	ends_connect(&pair->a, &pair->b, setup);
}

void pair_close(struct pair *pair)
{
	end_close(&pair->a);
	end_close(&pair->b);
	assert_ok(dpv_close_device(pair->a.device));
	if (pair->b.device != pair->a.device)
		assert_ok(dpv_close_device(pair->b.device));
}

struct dpv_sge sge_of(const struct end *end, size_t offset, uint32_t length)
{
	return (struct dpv_sge){ (uintptr_t)end->bytes + offset, length, dpv_mr_lkey(end->mr) };
}

void aim(struct work *work, uint64_t remote_addr, uint32_t rkey)
{
	struct dpv_send_wr *wr = &work->wr;

	switch (wr->opcode) {
	case DPV_WR_ATOMIC_CMP_AND_SWP:
	case DPV_WR_ATOMIC_FETCH_AND_ADD:
	case DPV_WR_ATOMIC_WRITE:
		wr->wr.atomic.remote_addr = remote_addr;
		wr->wr.atomic.rkey = rkey;
		wr->wr.atomic.compare_add = 1;
		wr->wr.atomic.swap = 2;
		break;
	case DPV_WR_FLUSH:
		wr->wr.flush.remote_addr = remote_addr;
		wr->wr.flush.rkey = rkey;
		wr->wr.flush.length = work->sge.length;
		wr->wr.flush.type = DPV_FLUSH_GLOBAL;
		break;
	default:
		wr->wr.rdma.remote_addr = remote_addr;
		wr->wr.rdma.rkey = rkey;
	}
}

static void write_ether_header(uint8_t *frame, const struct end *to)
{
	struct dpv_qp_init_attr init;
	struct dpv_port_attr port;

	assert_ok(dpv_query_port(to->device, &port));
	assert_ok(dpv_query_qp_init_attr(to->qp, &init));
	memcpy(frame, port.mac, sizeof(port.mac));
	memcpy(frame + sizeof(port.mac), port.mac, sizeof(port.mac));
	frame[ETHER_HEADER - 2] = init.raw_protocol >> 8;
	frame[ETHER_HEADER - 1] = init.raw_protocol;
}

static void address(struct dpv_send_wr *wr, const struct end *from, const struct end *to)
{
	if (from->ah) {
		wr->wr.ud.ah = from->ah;
		wr->wr.ud.remote_qpn = dpv_qp_num(to->qp);
		wr->wr.ud.remote_qkey = QKEY;
	} else if (from->type == DPV_QPT_RD) {
		wr->wr.rd.eec_num = dpv_eec_num(from->eec);
		wr->wr.rd.remote_qpn = dpv_qp_num(to->qp);
		wr->wr.rd.remote_qkey = QKEY;
	} else if (from->type == DPV_QPT_XRC_SEND) {
		wr->wr.xrc.remote_srqn = dpv_srq_num(to->srq);
	} else if (from->type == DPV_QPT_RAW_ETHERTYPE) {
		write_ether_header(from->bytes + wr->wr_id, to);
	}
}

void prepare(struct work *work, const struct end *from, const struct end *to,
	     enum dpv_wr_opcode opcode, size_t offset, uint32_t length)
{
	work->sge = sge_of(from, offset, length);
	work->wr = (struct dpv_send_wr){
		.wr_id = offset,
		.sg_list = &work->sge,
		.num_sge = opcode != DPV_WR_FLUSH && opcode != DPV_WR_ATOMIC_WRITE,
		.opcode = opcode,
		.send_flags = DPV_SEND_SIGNALED,
	};
	address(&work->wr, from, to);
	aim(work, (uintptr_t)to->bytes + offset, dpv_mr_rkey(to->mr));
}

int submit(struct end *from, struct work *work)
{
	return dpv_post_send(from->qp, &work->wr, NULL);
}

int post(struct end *from, const struct end *to, enum dpv_wr_opcode opcode, size_t offset,
	 uint32_t length)
{
	struct work work;

	prepare(&work, from, to, opcode, offset, length);
	return submit(from, &work);
}

int post_receive(struct end *end, size_t offset, uint32_t length)
{
	struct dpv_sge sge = sge_of(end, offset, length);
	struct dpv_recv_wr wr = { .wr_id = offset, .sg_list = &sge, .num_sge = 1 };

	return end->srq ? dpv_post_srq_recv(end->srq, &wr, NULL)
			: dpv_post_recv(end->qp, &wr, NULL);
}

double seconds_on(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double seconds(void)
{
	return seconds_on(CLOCK_MONOTONIC);
}

struct dpv_wc next_wc(struct end *end)
{
	double limit = seconds() + PATIENCE_SECONDS;
	struct dpv_wc wc;
	int count;

	while (!(count = dpv_poll_cq(end->cq, 1, &wc)) && seconds() < limit)
		sched_yield();
	cr_assert_eq(count, 1, "no completion came: %s", dpv_last_error());
	return wc;
}

void expect_status(struct end *end, enum dpv_wc_status status)
{
	struct dpv_wc wc = next_wc(end);
	const char *why = dpv_qp_error(end->qp);

	cr_assert_eq(wc.status, status, "%s, not %s: %s", dpv_wc_status_str(wc.status),
		     dpv_wc_status_str(status), why ? why : "");
}

void check_mixed_traffic(struct end *a, struct end *b, uint64_t seed)
{
	fill_pattern(a->bytes, MIXED_BYTES, seed);
	fill_pattern(b->bytes, MIXED_BYTES, ~seed);
	assert_ok(post_receive(b, 0, 100001));
	assert_ok(post(a, b, DPV_WR_SEND, 0, 100001));
	assert_ok(post(a, b, DPV_WR_RDMA_WRITE, 100001, 400000));
	assert_ok(post(a, b, DPV_WR_RDMA_READ, 500001, MIXED_BYTES - 500001));
	for (int i = 0; i < 3; i++)
		expect_status(a, DPV_WC_SUCCESS);
	expect_status(b, DPV_WC_SUCCESS);
	cr_assert(memcmp(a->bytes, b->bytes, MIXED_BYTES) == 0);
}

void settle(struct dpv_device *device)
{
	while (dpv_progress(device))
		;
}

void expect_no_wc(struct end *end)
{
	struct dpv_wc wc = { 0 };
	int count;

	settle(end->device);
	count = dpv_poll_cq(end->cq, 1, &wc);
	cr_assert_eq(count, 0, "request %llu completed with %s", (unsigned long long)wc.wr_id,
		     dpv_wc_status_str(wc.status));
}

void expect_events(struct dpv_device *device, const void *element, unsigned int types)
{
	struct dpv_async_event event;
	int error;

	settle(device);
	while (!(error = dpv_get_async_event(device, &event, 0))) {
		cr_assert(event.event_type < DPV_EVENT_EEC_FATAL &&
				  types & 1U << event.event_type && event.element.qp == element,
			  "unexpected %s", dpv_event_type_str(event.event_type));
		types &= ~(1U << event.event_type);
	}
	cr_assert_eq(error, -EAGAIN);
	cr_assert_eq(types, 0, "no %s came", dpv_event_type_str(__builtin_ctz(types)));
}

int set_state(struct dpv_qp *qp, enum dpv_qp_state state)
{
	return dpv_modify_qp(qp, &(struct dpv_qp_attr){ .qp_state = state }, DPV_QP_STATE);
}

enum dpv_qp_state state_of(struct dpv_qp *qp)
{
	struct dpv_qp_attr attr;

	assert_ok(dpv_query_qp(qp, &attr));
	return attr.qp_state;
}

uint64_t counter_among(const struct dpv_counter *counters, int count, const char *name)
{
	cr_assert(count >= 0 && count <= MAX_COUNTERS, "%d counters: %s", count, dpv_last_error());
	for (int i = 0; i < count; i++)
		if (strcmp(counters[i].name, name) == 0)
			return counters[i].value;
	cr_assert_fail("there is no counter %s", name);
	return 0;
}

uint64_t counter(struct dpv_device *device, const char *name)
{
	struct dpv_counter counters[MAX_COUNTERS];

	return counter_among(counters, dpv_query_counters(device, counters, MAX_COUNTERS), name);
}

void await_counter(struct dpv_device *device, const char *name, uint64_t least)
{
	double limit = seconds() + PATIENCE_SECONDS;

	while (counter(device, name) < least) {
		cr_assert_lt(seconds(), limit, "%s never reached %lu", name, (unsigned long)least);
		if (!dpv_progress(device))
			sched_yield();
	}
}

uint64_t drops(struct dpv_device *device)
{
	struct dpv_counter counters[MAX_COUNTERS];
	int count = dpv_query_counters(device, counters, MAX_COUNTERS);
	uint64_t sum = 0;

	for (int i = 0; i < count; i++)
		if (strstr(counters[i].description, "dropped"))
			sum += counters[i].value;
	return sum;
}

bool is_all(const uint8_t *bytes, size_t length, uint8_t value)
{
	for (size_t i = 0; i < length; i++)
		if (bytes[i] != value)
			return false;
	return true;
}

void fill_pattern(uint8_t *bytes, size_t length, uint64_t seed)
{
	struct prng prng = { seed };
	uint64_t word;
	size_t done = 0;

	for (; done + sizeof(word) <= length; done += sizeof(word)) {
		word = prng_next(&prng);
		memcpy(bytes + done, &word, sizeof(word));
	}
	word = prng_next(&prng);
	memcpy(bytes + done, &word, length - done);
}

void await_byte(const uint8_t *byte, uint8_t value)
{
	double limit = seconds() + PATIENCE_SECONDS;

	while (__atomic_load_n(byte, __ATOMIC_ACQUIRE) != value) {
		if (seconds() > limit)
			cr_assert_fail("the byte never became %u", value);
		sched_yield();
	}
}
