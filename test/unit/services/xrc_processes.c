/* SPDX-License-Identifier: BSD-3-Clause */
/* One XRC connection, to a target whose domain has SRQs in three processes. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "remote.h"
#include "util/prng.h"
#include "verbs/device.h"
#include "verbs/objects.h"

enum { PROCESSES = 3, BATCH = 60, SLICE = 8 * MTU, NO_TIMER = 0, SHORT_TIMER = 11 };

static struct end ours;
static struct remote *remotes[PROCESSES];

#define owner (remotes[0])
#define other (remotes[1])
#define third (remotes[2])

static void connect_with(uint8_t timeout)
{
	remote_connect(owner, &ours,
		       &(struct setup){ .attr.timeout = timeout, .mask = DPV_QP_TIMEOUT });
}

static void start_all(struct dpv_device_config config, uint8_t timeout)
{
	struct setup setup = { .device = config, .qp.qp_type = DPV_QPT_XRC_RECV, .bytes = LONG };
	FILE *domain = tmpfile();

	for (int i = 0; i < PROCESSES; i++)
		remotes[i] = remote_start(setup, fileno(domain));
	fclose(domain);
	setup.qp.qp_type = DPV_QPT_XRC_SEND;
	setup.device.progress = DPV_PROGRESS_AUTO;
	setup.device.log = "error";
	end_open(&ours, open_device(&setup), &setup);
	connect_with(timeout);
}

static void start(uint8_t timeout)
{
	start_all((struct dpv_device_config){ 0 }, timeout);
}

static void stop(void)
{
	for (int i = 0; i < PROCESSES; i++)
		remote_kill(remotes[i]);
	end_close(&ours);
	assert_ok(dpv_close_device(ours.device));
}

TestSuite(xrc_processes, .fini = stop);

/* Each has a slice of memory to itself, but all additions go to a process's first word. */
struct request {
	struct remote *to;
	enum dpv_wr_opcode opcode;
	size_t offset;
	uint32_t length;
	uint64_t sum; /* What an addition must find. */
};

static bool takes_receive(enum dpv_wr_opcode opcode)
{
	return opcode >= DPV_WR_RDMA_WRITE_WITH_IMM && opcode <= DPV_WR_SEND_WITH_IMM;
}

static struct request choose(struct prng *prng, size_t offset, uint64_t sums[PROCESSES])
{
	unsigned int process = prng_below(prng, PROCESSES);
	struct request it = { remotes[process], prng_below(prng, DPV_WR_ATOMIC_FETCH_AND_ADD + 1),
			      offset, prng_below(prng, prng_chance(prng, 0.5) ? SLICE : 100), 0 };

	fill_pattern(ours.bytes + offset, SLICE, prng_next(prng));
	fill_pattern(it.to->bytes + offset, SLICE, prng_next(prng));
	if (it.opcode > DPV_WR_RDMA_READ)
		it.length = 8;
	if (it.opcode == DPV_WR_ATOMIC_FETCH_AND_ADD)
		it.sum = sums[process]++;
	if (it.opcode == DPV_WR_ATOMIC_CMP_AND_SWP)
		it.sum = *(uint64_t *)(it.to->bytes + offset) = 1;
	if (takes_receive(it.opcode))
		remote_receive(it.to, offset, it.length);
	return it;
}

static void check_request(const struct request *it)
{
	uint8_t *here = ours.bytes + it->offset, *there = it->to->bytes + it->offset;

	expect_wc(&ours, it->offset, DPV_WC_SUCCESS);
	if (it->opcode <= DPV_WR_RDMA_READ)
		cr_assert(!memcmp(here, there, it->length), "opcode %d", it->opcode);
	else
		cr_assert_eq(*(uint64_t *)here, it->sum);
	if (it->opcode == DPV_WR_ATOMIC_CMP_AND_SWP)
		cr_assert_eq(*(uint64_t *)there, 2);
	if (takes_receive(it->opcode)) {
		struct dpv_wc wc = remote_next_wc(it->to);

		cr_assert(!wc.status && wc.wr_id == it->offset && wc.byte_len == it->length);
		cr_assert(wc.qp_num == owner->qp_num && wc.srq_num == it->to->srq_num);
		cr_assert(it->opcode == DPV_WR_SEND || wc.imm_data == it->offset);
	}
}

static void interleave(int batches)
{
	struct request requests[BATCH];
	uint64_t sums[PROCESSES] = { 0 };
	struct prng prng = { 1 };
	struct work work;

	while (batches--) {
		for (size_t i = 0; i < BATCH; i++)
			requests[i] = choose(&prng, (i + 1) * SLICE, sums);
		for (struct request *it = requests; it < requests + BATCH; it++) {
			prepare_remote(&work, &ours, it->to, it->opcode, it->offset, it->length);
			work.wr.imm_data = it->offset;
			if (it->opcode == DPV_WR_ATOMIC_FETCH_AND_ADD)
				aim(&work, (uintptr_t)it->to->bytes, it->to->rkey);
			assert_ok(submit(&ours, &work));
		}
		for (size_t i = 0; i < BATCH; i++)
			check_request(&requests[i]);
	}
	for (int i = 0; i < PROCESSES; i++) {
		cr_assert_eq(*(uint64_t *)remotes[i]->bytes, sums[i]);
		remote_expect_no_wc(remotes[i]);
	}
}

/* With no timer, a packet or an answer that was lost on the way would hang the test. */
Test(xrc_processes, all_operations_interleave)
{
	start(NO_TIMER);
	interleave(10);
}

Test(xrc_processes, all_operations_interleave_with_several_workers)
{
	start_all((struct dpv_device_config){ .workers = 3 }, NO_TIMER);
	interleave(4);
}

Test(xrc_processes, all_operations_interleave_under_faults)
{
	start_all(
		(struct dpv_device_config){
			.faults = "drop=0.01,dup=0.02,reorder=0.01,corrupt=0.005" },
		14);
	interleave(3);
	cr_assert_gt(counter(ours.device, "retransmits"), 0);
}

Test(xrc_processes, long_messages_follow_one_another_to_different_processes)
{
	start(14);
	fill_pattern(ours.bytes, LONG, 1);
	for (int i = 0; i < PROCESSES; i++) {
		remote_receive(remotes[i], 0, LONG);
		post_remote(&ours, remotes[i], DPV_WR_SEND, 0, LONG);
		post_remote(&ours, remotes[i], DPV_WR_FLUSH, 0, LONG);
	}
	for (int i = 0; i < PROCESSES; i++) {
		expect_status(&ours, DPV_WC_SUCCESS);
		expect_status(&ours, DPV_WC_SUCCESS);
		cr_assert(!memcmp(remotes[i]->bytes, ours.bytes, LONG));
	}
}

Test(xrc_processes, each_of_two_targets_reaches_the_srq_of_the_others_process)
{
	const struct setup setup = { .qp.qp_type = DPV_QPT_XRC_SEND, .bytes = LONG };
	struct end second;

	start(16);
	end_open(&second, ours.device, &setup);
	remote_connect(other, &second,
		       &(struct setup){ .attr.timeout = 16, .mask = DPV_QP_TIMEOUT });
	fill_pattern(ours.bytes, LONG, 1);
	fill_pattern(second.bytes, LONG, 2);
	post_remote(&ours, other, DPV_WR_RDMA_WRITE, 0, LONG);
	post_remote(&second, owner, DPV_WR_RDMA_WRITE, 0, LONG);
	post_remote(&ours, third, DPV_WR_RDMA_WRITE, 0, LONG / 2);
	post_remote(&second, third, DPV_WR_RDMA_WRITE, LONG / 2, LONG / 2);
	for (int i = 0; i < 4; i++)
		expect_status(i % 2 ? &ours : &second, DPV_WC_SUCCESS);
	cr_assert(!memcmp(other->bytes, ours.bytes, LONG) &&
		  !memcmp(owner->bytes, second.bytes, LONG));
	cr_assert(!memcmp(third->bytes, ours.bytes, LONG / 2) &&
		  !memcmp(third->bytes + LONG / 2, second.bytes + LONG / 2, LONG / 2));
	end_close(&second);
}

Test(xrc_processes, another_process_may_be_not_ready)
{
	start(NO_TIMER);
	remote_receive(third, 1, 1);
	post_remote(&ours, other, DPV_WR_SEND, 0, 3 * MTU);
	post_remote(&ours, third, DPV_WR_SEND, 1, 1);
	await_counter(ours.device, "rx_rnr_naks", 10);
	expect_no_wc(&ours);
	remote_expect_no_wc(third);
	remote_receive(other, 0, 3 * MTU);
	expect_wc(&ours, 0, DPV_WC_SUCCESS);
	expect_wc(&ours, 1, DPV_WC_SUCCESS);
	cr_assert(remote_next_wc(other).byte_len == 3 * MTU && remote_next_wc(third).byte_len == 1);

	remote_connect(
		owner, &ours,
		&(struct setup){ .attr.rnr_retry = 2, .mask = DPV_QP_RNR_RETRY | DPV_QP_TIMEOUT });
	post_remote(&ours, other, DPV_WR_SEND, 0, 1);
	expect_status(&ours, DPV_WC_RNR_RETRY_EXC_ERR);
}

static int count_frames(struct end *end, struct remote *remote)
{
	(void)remote;
	return (int)counter(end->device, "rx_frames");
}

Test(xrc_processes, nothing_is_answered_for_a_process_that_is_stopped)
{
	static const enum dpv_wr_opcode opcodes[] = { DPV_WR_SEND, DPV_WR_RDMA_WRITE,
						      DPV_WR_RDMA_READ,
						      DPV_WR_ATOMIC_FETCH_AND_ADD };

	start(NO_TIMER);
	remote_receive(other, 0, 8);
	for (size_t i = 0; i < COUNT(opcodes); i++) {
		int frames = remote_call(owner, count_frames);

		memset(ours.bytes + 8, 1, 8);
		memset(owner->bytes + 8, 0, 8);
		remote_stop(other);
		post_remote(&ours, other, opcodes[i], 0, 8);
		post_remote(&ours, owner, DPV_WR_RDMA_WRITE, 8, 8);
		while (remote_call(owner, count_frames) < frames + 2)
			usleep(100);
		/* Time for a wrong answer to show itself. A right one does not depend on it. */
		usleep(10000);
		expect_no_wc(&ours);
		cr_assert(is_all(owner->bytes + 8, 8, 0));
		assert_ok(kill(other->pid, SIGCONT));
		expect_wc(&ours, 0, DPV_WC_SUCCESS);
		expect_wc(&ours, 8, DPV_WC_SUCCESS);
	}
	connect_with(SHORT_TIMER);
	remote_stop(other);
	post_remote(&ours, other, DPV_WR_RDMA_WRITE, 0, 8);
	expect_status(&ours, DPV_WC_RETRY_EXC_ERR);
}

static int take_event(struct end *end, struct remote *remote)
{
	struct dpv_async_event event;

	(void)remote;
	return dpv_get_async_event(end->device, &event, 1000 * PATIENCE_SECONDS)
		       ? -1
		       : (int)event.event_type;
}

static int destroy_srq(struct end *end, struct remote *remote)
{
	(void)remote;
	return dpv_destroy_srq(end->srq);
}

static void expect_no_srq(void)
{
	expect_status(&ours, DPV_WC_REM_INV_RD_REQ_ERR);
	cr_assert_eq(remote_call(owner, take_event), DPV_EVENT_QP_REQ_ERR);
	connect_with(16);
}

Test(xrc_processes, an_srq_that_is_gone_or_of_another_domain_is_refused)
{
	const struct setup setup = { .qp.qp_type = DPV_QPT_XRC_RECV };
	FILE *file = tmpfile();

	start(16);
	for (int i = 0; i < 2; i++) {
		struct remote *stranger = remote_start(setup, i ? fileno(file) : -1);

		memset(ours.bytes, 1, 8);
		post_remote(&ours, stranger, DPV_WR_RDMA_WRITE, 0, 8);
		expect_no_srq();
		cr_assert(is_all(stranger->bytes, 8, 0));
		remote_kill(stranger);
	}
	fclose(file);
	assert_ok(remote_call(other, destroy_srq));
	post_remote(&ours, other, DPV_WR_RDMA_READ, 0, 8);
	expect_no_srq();
}

Test(xrc_processes, a_fault_in_another_process_has_its_own_status)
{
	struct work work;

	start(NO_TIMER);
	prepare_remote(&work, &ours, other, DPV_WR_RDMA_READ, 0, 8);
	aim(&work, (uintptr_t)other->bytes + LONG, other->rkey);
	assert_ok(submit(&ours, &work));
	expect_status(&ours, DPV_WC_REM_ACCESS_ERR);
	connect_with(NO_TIMER);
	remote_receive(other, 0, 7);
	post_remote(&ours, other, DPV_WR_SEND, 0, 8);
	expect_status(&ours, DPV_WC_REM_INV_REQ_ERR);
	cr_assert_eq(remote_next_wc(other).status, DPV_WC_LOC_LEN_ERR);
	connect_with(NO_TIMER);
	remote_receive(other, 0, 8);
	post_remote(&ours, other, DPV_WR_SEND_WITH_INV, 0, 8);
	expect_status(&ours, DPV_WC_REM_OP_ERR);
	cr_assert_eq(remote_next_wc(other).status, DPV_WC_MW_BIND_ERR);
}

Test(xrc_processes, the_death_of_an_srqs_process_is_an_error)
{
	start(16);
	post_remote(&ours, other, DPV_WR_RDMA_WRITE, 0, 8);
	expect_status(&ours, DPV_WC_SUCCESS);
	remote_kill(other);
	post_remote(&ours, other, DPV_WR_RDMA_WRITE, 0, 8);
	expect_no_srq();

	/* This one dies with a request in hand. */
	remote_stop(third);
	post_remote(&ours, owner, DPV_WR_RDMA_WRITE, 0, 8);
	post_remote(&ours, third, DPV_WR_RDMA_READ, 0, LONG);
	expect_status(&ours, DPV_WC_SUCCESS);
	remote_kill(third);
	expect_no_srq();
}

/* While its process is stopped, no more than a window of a long message can be on its way. */
static void start_long_send(void)
{
	int frames = remote_call(owner, count_frames);

	memset(ours.bytes, 1, LONG);
	remote_receive(other, 0, LONG);
	post_remote(&ours, other, DPV_WR_RDMA_WRITE, 0, 0);
	expect_status(&ours, DPV_WC_SUCCESS);
	remote_stop(other);
	post_remote(&ours, other, DPV_WR_SEND, 0, LONG);
	while (remote_call(owner, count_frames) < frames + 10)
		usleep(100);
}

static void expect_abandoned_receive(void)
{
	assert_ok(kill(other->pid, SIGCONT));
	cr_assert_eq(remote_next_wc(other).status, DPV_WC_WR_FLUSH_ERR);
}

Test(xrc_processes, the_death_of_the_targets_process_is_an_error_and_ends_the_receive)
{
	start(13);
	start_long_send();
	remote_kill(owner);
	expect_abandoned_receive();
	expect_status(&ours, DPV_WC_RETRY_EXC_ERR);
}

static int fail_target(struct end *end, struct remote *remote)
{
	(void)remote;
	return set_state(end->qp, DPV_QPS_ERR);
}

Test(xrc_processes, a_target_that_fails_ends_the_receive)
{
	start(NO_TIMER);
	start_long_send();
	assert_ok(remote_call(owner, fail_target));
	expect_abandoned_receive();
}

static int count_stand_ins(struct end *end, struct remote *remote)
{
	(void)remote;
	return (int)end->device->crew.stand_ins;
}

static int replace_srq(struct end *end, struct remote *remote)
{
	struct dpv_srq *old = end->srq;

	(void)remote;
	end->srq = dpv_create_srq(end->pd,
				  &(struct dpv_srq_init_attr){ .xrcd = end->xrcd, .cq = end->cq });
	return !end->srq || dpv_destroy_srq(old);
}

Test(xrc_processes, a_stand_in_is_freed_though_the_srq_that_it_served_has_gone)
{
	start(16);
	for (int i = 1; i < PROCESSES; i++) {
		post_remote(&ours, remotes[i], DPV_WR_RDMA_WRITE, 0, 8);
		expect_status(&ours, DPV_WC_SUCCESS);
		cr_assert_eq(remote_call(remotes[i], count_stand_ins), 1);
	}
	assert_ok(remote_call(other, destroy_srq));
	assert_ok(remote_call(third, replace_srq));
	assert_ok(remote_call(owner, fail_target));
	for (int naps = 0;
	     remote_call(other, count_stand_ins) || remote_call(third, count_stand_ins); naps++) {
		cr_assert_lt(naps, 100 * PATIENCE_SECONDS);
		usleep(10000);
	}
}

static int connection_number(struct end *end, struct remote *remote)
{
	(void)remote;
	return (int)end->qp->wqp.qp.relay.connection;
}

/* A stand-in would take a number that came twice for its own connection's, and repeat an ACK. */
Test(xrc_processes, a_target_counts_its_connections)
{
	uint32_t first;

	start(16);
	first = remote_call(owner, connection_number);
	for (uint32_t i = 1; i < 4; i++) {
		if (i % 2)
			assert_ok(remote_call(owner, fail_target));
		connect_with(16);
		cr_assert_eq((uint32_t)remote_call(owner, connection_number), first + i);
		ours.bytes[0] = i;
		post_remote(&ours, other, DPV_WR_RDMA_WRITE, 0, 1);
		expect_status(&ours, DPV_WC_SUCCESS);
		cr_assert_eq(other->bytes[0], i);
	}
}

Test(xrc_processes, a_new_connection_ends_the_old_ones_receive)
{
	start(NO_TIMER);
	start_long_send();
	connect_with(14);
	expect_abandoned_receive();
	remote_receive(other, 1, 1);
	post_remote(&ours, other, DPV_WR_SEND, 1, 1);
	expect_wc(&ours, 1, DPV_WC_SUCCESS);
	cr_assert_eq(remote_next_wc(other).wr_id, 1);
}
