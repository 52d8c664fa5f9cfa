/* SPDX-License-Identifier: BSD-3-Clause */
/* Several workers: which has a QP, and what passes between them. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#include "fixture.h"
#include "verbs/objects.h"
#include "worker/cpus.h"
#include "worker/internal.h"

enum { LENGTH = MIXED_BYTES, WORKERS = 3, MANY = 8000 };

static const enum dpv_progress_mode modes[] = { DPV_PROGRESS_AUTO, DPV_PROGRESS_DEDICATED };

static struct setup crew_setup(const char *port, enum dpv_progress_mode mode)
{
	/* With no timer, nothing hides a frame or a wake-up that was lost. */
	return (struct setup){ .device = { .port = port,
					   .ip = "192.0.2.1",
					   .progress = mode,
					   .workers = WORKERS,
					   .log = "error" },
			       .bytes = LENGTH,
			       .access = DPV_ACCESS_MW_BIND,
			       .mask = DPV_QP_TIMEOUT };
}

/* The QPs are on different workers, so each frame comes in at the wrong one. */
static void check_hand_over(const char *port, uint16_t queues)
{
	for (size_t i = 0; i < COUNT(modes); i++) {
		struct pair pair = pair_open(crew_setup(port, modes[i]));
		struct rte_eth_dev_info info;
		uint64_t received;
		uint16_t id;

		if (queues) {
			assert_ok(rte_eth_dev_get_port_by_name(port, &id));
			assert_ok(rte_eth_dev_info_get(id, &info));
			cr_assert(info.nb_rx_queues == queues && info.nb_tx_queues == queues);
		}
		cr_assert_neq(dpv_qp_worker(pair.a.qp), dpv_qp_worker(pair.b.qp));
		for (uint64_t round = 0; round < 6; round++) {
			usleep(round % 2 * 3000);
			check_mixed_traffic(&pair.a, &pair.b, round);
		}
		/* In this order, since a probe's answer may come between the two. */
		received = counter(pair.a.device, "rx_frames");
		cr_assert(received && counter(pair.a.device, "rx_handed_over") >= received);
		cr_assert_eq(drops(pair.a.device), 0);
		pair_close(&pair);
	}
}

Test(workers, hand_over_on_the_host_port)
{
	check_hand_over("host", 0);
}

Test(workers, hand_over_between_the_queues_of_a_port)
{
	check_hand_over("net_ring0", WORKERS);
	check_hand_over("net_null0", WORKERS);
}

/* The last worker must ask for the peer's MAC, and the first, which alone receives, learn it. */
Test(workers, share_a_port_of_one_queue)
{
	static const char *const roles[] = { "server", "client" };
	struct dpv_device *devices[2];
	struct end ends[2][WORKERS];
	struct setup setup;
	char port[96];

	for (int side = 0; side < 2; side++) {
		snprintf(port, sizeof(port), "net_memif%d,role=%s,socket=dpverbs-workers-%d", side,
			 roles[side], (int)getpid());
		setup = crew_setup(port, DPV_PROGRESS_AUTO);
		setup.device.ip = side ? "192.0.2.2" : "192.0.2.1";
		/* A link that is still coming up loses frames. */
		setup.attr.timeout = 16;
		devices[side] = open_device(&setup);
		for (int i = 0; i < WORKERS; i++)
			end_open(&ends[side][i], devices[side], &setup);
	}
	for (int i = WORKERS - 1; i >= 0; i--) {
		cr_assert_eq(dpv_qp_worker(ends[0][i].qp), (unsigned int)i);
		ends_connect(&ends[0][i], &ends[1][i], &setup);
		check_mixed_traffic(&ends[0][i], &ends[1][i], i);
	}
	for (int side = 0; side < 2; side++) {
		cr_assert_gt(counter(devices[side], "rx_handed_over"), 0);
		for (int i = 0; i < WORKERS; i++)
			end_close(&ends[side][i]);
	}
	assert_ok(dpv_close_device(devices[1]));
	assert_ok(dpv_close_device(devices[0]));
}

static struct dpv_qp *qp_on(struct dpv_pd *pd, struct dpv_qp_init_attr attr)
{
	struct dpv_qp *qp = dpv_create_qp(pd, &attr);

	cr_assert(qp, "%s", dpv_last_error());
	return qp;
}

Test(workers, qps_that_share_a_queue_share_a_worker)
{
	enum { CQS = 5, QPS = 7 };
	struct setup setup = crew_setup("host", DPV_PROGRESS_AUTO);
	struct dpv_device *device = open_device(&setup);
	struct dpv_pd *pd = dpv_alloc_pd(device);
	struct dpv_srq *srq = dpv_create_srq(pd, NULL);
	struct dpv_cq *cq[CQS];
	struct dpv_qp *qp[QPS];

	for (size_t i = 0; i < CQS; i++)
		cq[i] = dpv_create_cq(device, NULL);
	qp[0] = qp_on(pd, (struct dpv_qp_init_attr){ .send_cq = cq[0] });
	qp[1] = qp_on(pd, (struct dpv_qp_init_attr){ .send_cq = cq[1], .srq = srq });
	qp[2] = qp_on(pd, (struct dpv_qp_init_attr){ .send_cq = cq[2], .srq = srq });
	qp[3] = qp_on(pd, (struct dpv_qp_init_attr){ .send_cq = cq[3], .recv_cq = cq[2] });
	qp[4] = qp_on(pd, (struct dpv_qp_init_attr){ .send_cq = cq[4] });
	for (int i = 0; i < 5; i++)
		cr_assert_eq(dpv_qp_worker(qp[i]), ((unsigned int[]){ 0, 1, 1, 1, 2 })[i]);
	/* It is tied to qp[3], that to qp[2], and that to qp[1]. */
	qp[5] = qp_on(pd, (struct dpv_qp_init_attr){ .send_cq = cq[3], .recv_cq = cq[0] });
	qp[6] = qp_on(pd, (struct dpv_qp_init_attr){ .send_cq = cq[1] });
	for (size_t i = 0; i < QPS; i++) {
		cr_assert_eq(dpv_qp_worker(qp[i]), i == 4 ? 2 : 0);
		assert_ok(dpv_destroy_qp(qp[i]));
	}
	for (size_t i = 0; i < CQS; i++)
		assert_ok(dpv_destroy_cq(cq[i]));
	assert_ok(dpv_destroy_srq(srq));
	assert_ok(dpv_dealloc_pd(pd));
	assert_ok(dpv_close_device(device));
}

static void check_move(struct setup setup, bool sender_moves)
{
	struct pair pair = pair_open(setup);
	struct end *stays = sender_moves ? &pair.b : &pair.a,
		   *moves = sender_moves ? &pair.a : &pair.b;
	struct dpv_qp *bridge;

	fill_pattern(pair.a.bytes, LENGTH, 1);
	for (int i = 0; i < 8; i++)
		assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, i * LENGTH / 8, LENGTH / 8));
	bridge = qp_on(pair.a.pd,
		       (struct dpv_qp_init_attr){ .send_cq = moves->cq, .recv_cq = stays->cq });
	cr_assert_eq(dpv_qp_worker(pair.a.qp), dpv_qp_worker(pair.b.qp));
	for (int i = 0; i < 8; i++)
		expect_status(&pair.a, DPV_WC_SUCCESS);
	cr_assert(memcmp(pair.a.bytes, pair.b.bytes, LENGTH) == 0);
	assert_ok(dpv_destroy_qp(bridge));
	pair_close(&pair);
}

/* The losses make a moved QP need its timer. */
Test(workers, a_qp_moves_under_traffic)
{
	for (int round = 0; round < 16; round++) {
		struct setup setup = crew_setup("host", modes[round % 2]);

		setup.attr.timeout = 13;
		setup.device.faults = round & 4 ? "drop=0.02" : NULL;
		check_move(setup, round & 2);
	}
}

static void post_many(struct end *from, struct end *to, int count, uint32_t length)
{
	struct work work;

	for (int i = 0; i < count; i++)
		assert_ok(post_receive(to, 0, GRH + length));
	prepare(&work, from, to, DPV_WR_SEND_WITH_IMM, 20000, length);
	work.wr.send_flags = 0;
	for (int i = 0; i < count; i++) {
		work.wr.imm_data = i;
		assert_ok(submit(from, &work));
	}
}

static void expect_many(struct end *at, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct dpv_wc wc = next_wc(at);

		cr_assert(wc.status == DPV_WC_SUCCESS && wc.imm_data == i,
			  "message %u came for %u: %s", wc.imm_data, i,
			  dpv_wc_status_str(wc.status));
	}
}

static struct setup deep_setup(const char *port, enum dpv_qp_type type)
{
	struct setup setup = crew_setup(port, DPV_PROGRESS_DEDICATED);

	setup.mask = 0;
	setup.cq.cqe = MANY;
	setup.qp = (struct dpv_qp_init_attr){ .qp_type = type,
					      .cap = { .max_send_wr = MANY, .max_recv_wr = MANY } };
	return setup;
}

Test(workers, a_move_keeps_unreliable_messages_in_order)
{
	for (int round = 0; round < 8; round++) {
		struct pair pair =
			pair_open(deep_setup(round % 2 ? "net_ring0" : "host", DPV_QPT_UC));

		post_many(&pair.a, &pair.b, MANY, 12288);
		assert_ok(dpv_destroy_qp(
			qp_on(pair.a.pd, (struct dpv_qp_init_attr){ .send_cq = pair.a.cq,
								    .recv_cq = pair.b.cq })));
		expect_many(&pair.b, MANY);
		pair_close(&pair);
	}
}

/* Holding its role is as good as taking its CPU. */
Test(workers, a_port_that_loops_back_waits_for_a_worker_that_is_away)
{
	for (int round = 0; round < 2; round++) {
		struct pair pair = pair_open(deep_setup(round ? "net_ring0" : "host", DPV_QPT_UC));
		struct worker *receiver = worker_of(&pair.b.qp->wqp);

		cr_assert_neq(dpv_qp_worker(pair.a.qp), dpv_qp_worker(pair.b.qp));
		worker_lock(receiver);
		post_many(&pair.a, &pair.b, MANY, 8);
		usleep(150000);
		worker_unlock(receiver);
		cr_assert_eq(counter(pair.a.device, "tx_link_stalled"), 0);
		expect_many(&pair.b, MANY);
		pair_close(&pair);
	}
}

Test(workers, a_port_that_takes_nothing_is_given_up_on_while_other_workers_sleep)
{
	static const uint8_t mac[6] = { 2, 0, 0, 0, 0, 2 };
	struct setup setup = crew_setup("net_null0", DPV_PROGRESS_AUTO);
	struct dpv_endpoint peer = { .qp_num = 2 };
	struct rte_ring *in, *out;
	struct end end;

	/* That starts EAL. */
	assert_ok(dpv_close_device(open_device(&setup)));
	in = rte_ring_create("in", 2, SOCKET_ID_ANY, 0);
	out = rte_ring_create("out", 2, SOCKET_ID_ANY, 0);
	cr_assert_geq(rte_eth_from_rings("full", &in, 1, &out, 1, 0), 0);
	setup.device.port = "net_ring_full";
	end_open(&end, open_device(&setup), &setup);
	assert_ok(dpv_parse_gid("192.0.2.2", &peer.gid));
	assert_ok(dpv_set_neighbour(end.device, &peer.gid, mac));
	assert_ok(dpv_connect_qp(end.qp, &peer, &(struct dpv_qp_attr){ .timeout = 8 },
				 DPV_QP_TIMEOUT));
	assert_ok(post(&end, &end, DPV_WR_RDMA_WRITE, 0, LENGTH));
	await_counter(end.device, "tx_link_stalled", 1);
	expect_status(&end, DPV_WC_RETRY_EXC_ERR);
	end_close(&end);
	assert_ok(dpv_close_device(end.device));
}

Test(workers, a_sender_to_a_group_waits_for_other_workers)
{
	struct pair pair = pair_open(deep_setup("host", DPV_QPT_UD));
	union dpv_gid group;
	struct work work;

	assert_ok(dpv_parse_gid("239.1.2.3", &group));
	assert_ok(dpv_attach_mcast(pair.b.qp, &group));
	assert_ok(dpv_destroy_ah(pair.a.ah));
	pair.a.ah = handle_for(pair.a.pd, "239.1.2.3");
	for (int i = 0; i < MANY; i++)
		assert_ok(post_receive(&pair.b, 0, GRH));
	prepare(&work, &pair.a, &pair.a, DPV_WR_SEND_WITH_IMM, 0, 0);
	work.wr.send_flags = 0;
	work.wr.wr.ud.remote_qpn = DPV_MULTICAST_QPN;
	/* Held back, so that they all start at once. */
	assert_ok(set_state(pair.a.qp, DPV_QPS_SQD));
	for (work.wr.imm_data = 0; work.wr.imm_data < MANY; work.wr.imm_data++)
		assert_ok(submit(&pair.a, &work));
	assert_ok(set_state(pair.a.qp, DPV_QPS_RTS));
	expect_many(&pair.b, MANY);
	assert_ok(dpv_detach_mcast(pair.b.qp, &group));
	pair_close(&pair);
}

Test(workers, a_group_has_members_on_every_worker)
{
	struct setup setup = crew_setup("host", DPV_PROGRESS_AUTO);
	struct end ends[WORKERS + 2], *from = &ends[1];
	struct dpv_device *device = open_device(&setup);
	union dpv_gid group;
	struct work work;

	setup.qp.qp_type = DPV_QPT_UD;
	assert_ok(dpv_parse_gid("239.1.2.3", &group));
	for (struct end *end = ends; end < ends + COUNT(ends); end++) {
		end_open(end, device, &setup);
		assert_ok(dpv_connect_qp(end->qp, NULL, &(struct dpv_qp_attr){ .qkey = QKEY },
					 DPV_QP_QKEY));
		assert_ok(dpv_attach_mcast(end->qp, &group));
		for (size_t i = 0; i < 3; i++)
			assert_ok(post_receive(end, i * 1000, 1000));
	}
	assert_ok(dpv_destroy_ah(from->ah));
	from->ah = handle_for(from->pd, "239.1.2.3");
	fill_pattern(from->bytes + 5000, 500, 7);
	/* A second copy of the first would arrive in place of the second. */
	for (uint32_t length = 499; length <= 500; length++) {
		prepare(&work, from, from, DPV_WR_SEND, 5000, length);
		work.wr.send_flags = 0;
		work.wr.wr.ud.remote_qpn = DPV_MULTICAST_QPN;
		assert_ok(submit(from, &work));
		for (struct end *end = ends; end < ends + COUNT(ends); end++) {
			struct dpv_wc wc = next_wc(end);

			cr_assert(wc.status == DPV_WC_SUCCESS && wc.byte_len == GRH + length);
			cr_assert_arr_eq(end->bytes + wc.wr_id + GRH, from->bytes + 5000, length);
		}
	}
	cr_assert_eq(counter(device, "rx_handed_over"), 2 * (WORKERS - 1));
	for (struct end *end = ends; end < ends + COUNT(ends); end++) {
		assert_ok(dpv_detach_mcast(end->qp, &group));
		end_close(end);
	}
	assert_ok(dpv_close_device(device));
}

/* Each worker sends one of the two frames. */
Test(workers, all_write_to_one_capture)
{
	char path[] = "/tmp/dpverbs-workers-XXXXXX";
	struct setup setup = crew_setup("host", DPV_PROGRESS_AUTO);
	off_t sizes[2];
	struct stat file;

	close(mkstemp(path));
	setup.device.capture = path;
	/* With a timeout, a slow answer would draw a probe. */
	setup.attr.timeout = 0;
	setup.mask |= DPV_QP_TIMEOUT;
	for (int i = 0; i < 2; i++) {
		struct pair pair;

		setup.device.workers = i ? WORKERS : 1;
		pair = pair_open(setup);
		assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_READ, 0, 4000));
		expect_status(&pair.a, DPV_WC_SUCCESS);
		pair_close(&pair);
		assert_ok(stat(path, &file));
		sizes[i] = file.st_size;
	}
	unlink(path);
	cr_assert(sizes[0] > 4000 && sizes[0] == sizes[1]);
}

Test(workers, cpus_near_the_port_come_first)
{
	static const int expected[] = { 3, 2, 9, 0, 3, 2 };
	cpu_set_t allowed = { 0 }, near = { 0 };
	int cpus[COUNT(expected)];

	for (size_t i = 0; i < COUNT(expected); i++)
		CPU_SET(expected[i], &allowed);
	for (int cpu = 1; cpu <= 4; cpu++)
		CPU_SET(cpu, &near);
	cpus_deal(&allowed, &near, cpus, COUNT(cpus));
	cr_assert_arr_eq(cpus, expected, sizeof(expected));
}

Test(workers, the_count_may_come_from_the_environment)
{
	struct dpv_device_attr attr;
	struct dpv_device *device;

	setenv("DPV_WORKERS", "2x", 1);
	assert_refused(dpv_open_device(NULL), EINVAL, "DPV_WORKERS is '2x'");
	setenv("DPV_WORKERS", "16", 1);
	device = dpv_open_device(&(struct dpv_device_config){ .port = "net_ring0" });
	assert_ok(dpv_query_device(device, &attr));
	cr_assert_eq(attr.workers, 16);
	assert_ok(dpv_close_device(device));
}
