/* SPDX-License-Identifier: BSD-3-Clause */
/* RC over the DPDK ports that need no privileges. The tools' tests cover tap and af_packet. */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#include "fixture.h"

enum { LENGTH = MIXED_BYTES };

static void exchange_between(const char *port_a, const char *port_b, enum dpv_progress_mode mode_a)
{
	struct setup a = { .device = { .port = port_a, .ip = "192.0.2.1", .progress = mode_a },
			   .bytes = LENGTH };
	struct setup b = {
		.device = { .port = port_b, .ip = "192.0.2.2", .progress = DPV_PROGRESS_AUTO },
		.bytes = LENGTH
	};
	struct pair pair;

	end_open(&pair.a, open_device(&a), &a);
	end_open(&pair.b, open_device(&b), &b);
	ends_connect(&pair.a, &pair.b, &a);
	check_mixed_traffic(&pair.a, &pair.b, 1);
	cr_assert_gt(counter(pair.a.device, "tx_arp_requests") +
			     counter(pair.b.device, "tx_arp_requests"),
		     0);
	pair_close(&pair);
}

static void name_memif(char *port, size_t size, const char *role, pid_t owner)
{
	snprintf(port, size, "net_memif_%s,role=%s,socket=dpverbs-test-%d", role, role, (int)owner);
}

Test(ports, a_devices_qps_reach_each_other_on_any_port)
{
	char lone_memif[96];
	const char *const ports[] = { "net_ring0", "net_null0", lone_memif };

	name_memif(lone_memif, sizeof(lone_memif), "server", getpid());
	for (int i = 0; i < 3; i++) {
		for (enum dpv_progress_mode mode = DPV_PROGRESS_AUTO;
		     mode <= DPV_PROGRESS_DEDICATED; mode++) {
			struct pair pair = pair_open((struct setup){
				.device = { .port = ports[i], .ip = "192.0.2.1", .progress = mode },
				.bytes = LENGTH });

			check_mixed_traffic(&pair.a, &pair.b, 1);
			pair_close(&pair);
		}
	}
}

Test(ports, memif_joins_two_devices)
{
	char server[96], client[96];

	name_memif(server, sizeof(server), "server", getpid());
	name_memif(client, sizeof(client), "client", getpid());
	for (enum dpv_progress_mode mode = DPV_PROGRESS_AUTO; mode <= DPV_PROGRESS_DEDICATED;
	     mode++)
		exchange_between(server, client, mode);
}

Test(ports, an_application_hands_over_ports_of_its_own_eal)
{
	char text[] = "test --no-pci --no-huge -m 128 --no-shconf --no-telemetry --log-level=3";
	struct rte_ring *there, *back;
	struct rte_eth_stats stats;
	char *argv[16];
	int argc = 0, a, b;

	for (char *word = strtok(text, " "); word; word = strtok(NULL, " "))
		argv[argc++] = word;
	cr_assert_geq(rte_eal_init(argc, argv), 0);
	there = rte_ring_create("there", 256, SOCKET_ID_ANY, 0);
	back = rte_ring_create("back", 256, SOCKET_ID_ANY, 0);
	a = rte_eth_from_rings("a", &back, 1, &there, 1, 0);
	b = rte_eth_from_rings("b", &there, 1, &back, 1, 0);
	cr_assert(a >= 0 && b >= 0);
	exchange_between("net_ring_a", "net_ring_b", DPV_PROGRESS_CALLER);
	cr_assert(rte_eth_stats_get(b, &stats) == 0 && stats.ipackets > 100);
}

Test(ports, nobody_answers_on_net_null)
{
	static const uint8_t mac[6] = { 2, 0, 0, 0, 0, 2 };
	const struct setup setup = { .device = { .port = "net_null0", .ip = "192.0.2.1" } };
	struct dpv_endpoint peer = { .qp_num = 2 };

	assert_ok(dpv_parse_gid("192.0.2.2", &peer.gid));
	for (int is_static = 0; is_static <= 1; is_static++) {
		struct end end;

		end_open(&end, open_device(&setup), &setup);
		if (is_static)
			assert_ok(dpv_set_neighbour(end.device, &peer.gid, mac));
		assert_ok(dpv_connect_qp(end.qp, &peer, &(struct dpv_qp_attr){ .timeout = 8 },
					 DPV_QP_TIMEOUT));
		assert_ok(post(&end, &end, DPV_WR_RDMA_WRITE, 0, 1));
		expect_status(&end, DPV_WC_RETRY_EXC_ERR);
		cr_assert(strstr(dpv_qp_error(end.qp), is_static ? "did not acknowledge" : "ARP"));
		cr_assert_eq(counter(end.device, "tx_arp_requests") == 0, is_static);
		cr_assert_eq(counter(end.device, "retransmits"), is_static ? 7 : 0);
		end_close(&end);
		assert_ok(dpv_close_device(end.device));
	}
}

struct greeting {
	struct dpv_endpoint endpoint;
	uint64_t addr;
	uint32_t rkey;
};

/* The forked peer, which must not call into the test framework. It serves until it is killed. */
static void serve(const char *port, int in, int out)
{
	struct dpv_device *device =
		dpv_open_device(&(struct dpv_device_config){ .port = port, .ip = "192.0.2.2" });
	struct dpv_pd *pd = dpv_alloc_pd(device);
	struct dpv_qp *qp = dpv_create_qp(
		pd, &(struct dpv_qp_init_attr){ .send_cq = dpv_create_cq(device, NULL) });
	struct dpv_mr *mr = dpv_alloc_mr(pd, LENGTH, ALL_ACCESS);
	struct greeting ours = { .addr = (uintptr_t)dpv_mr_addr(mr), .rkey = dpv_mr_rkey(mr) };
	struct dpv_endpoint peer;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (read(in, &peer, sizeof(peer)) == sizeof(peer) && !dpv_connect_qp(qp, &peer, NULL, 0) &&
	    !dpv_query_endpoint(qp, &ours.endpoint) && write(out, &ours, sizeof(ours)) > 0)
		pause();
	_exit(1);
}

static void outlive_peer(const char *our_role, const char *its_role, enum dpv_progress_mode mode)
{
	char port[96];
	const struct setup setup = {
		.device = { .port = port, .ip = "192.0.2.1", .progress = mode }, .bytes = LENGTH
	};
	int down[2], up[2], sent = 0;
	struct greeting theirs;
	struct dpv_endpoint ours;
	struct dpv_wc wc;
	struct end end;
	pid_t peer;

	cr_assert(pipe(down) == 0 && pipe(up) == 0);
	name_memif(port, sizeof(port), its_role, getpid());
	peer = fork();
	if (peer == 0)
		serve(port, down[0], up[1]);
	close(up[1]);
	name_memif(port, sizeof(port), our_role, getpid());
	end_open(&end, open_device(&setup), &setup);
	assert_ok(dpv_query_endpoint(end.qp, &ours));
	cr_assert(write(down[1], &ours, sizeof(ours)) > 0 &&
		  read(up[0], &theirs, sizeof(theirs)) > 0);
	assert_ok(dpv_connect_qp(end.qp, &theirs.endpoint, NULL, 0));
	do {
		struct dpv_sge sge = sge_of(&end, 0, LENGTH);
		struct dpv_send_wr wr = { .sg_list = &sge,
					  .num_sge = 1,
					  .send_flags = DPV_SEND_SIGNALED,
					  .wr.rdma = { theirs.addr, theirs.rkey } };

		assert_ok(dpv_post_send(end.qp, &wr, NULL));
		if (++sent == 10)
			kill(peer, SIGKILL);
		wc = next_wc(&end);
	} while (wc.status == DPV_WC_SUCCESS);
	cr_assert(sent >= 10 && wc.status == DPV_WC_RETRY_EXC_ERR, "%s",
		  dpv_wc_status_str(wc.status));
	cr_assert_eq(waitpid(peer, NULL, 0), peer);
	end_close(&end);
	assert_ok(dpv_close_device(end.device));
}

Test(ports, a_killed_memif_client_gives_retry_exc_err)
{
	outlive_peer("server", "client", DPV_PROGRESS_CALLER);
}

Test(ports, a_killed_memif_server_gives_retry_exc_err)
{
	outlive_peer("client", "server", DPV_PROGRESS_DEDICATED);
}
