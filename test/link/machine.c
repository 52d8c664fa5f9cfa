/* SPDX-License-Identifier: BSD-3-Clause */
/* What the host link takes from its network namespace. */
#include <dpverbs/cm.h>

#include "../unit/fixture.h"
#include "ports.h"

TestSuite(machine, .init = need_namespace);

Test(machine, any_of_its_addresses_reaches_the_host_link)
{
	static const char *const names[] = { "127.0.0.1", "127.1.2.3", "::1", "198.51.100.7" };
	const struct setup both = { .device.progress = DPV_PROGRESS_AUTO };
	struct dpv_endpoint of_a, of_b;
	struct dpv_gid_entry first, second;
	struct pair pair;

	shell("ip link set lo up && ip address add 198.51.100.7/24 dev lo");
	end_open(&pair.a, open_device(&both), &both);
	end_open(&pair.b, open_device(&both), &both);
	assert_ok(dpv_query_gid(pair.a.device, 0, &first));
	assert_ok(dpv_query_gid(pair.a.device, 1, &second));
	cr_assert_arr_eq(&first, &second, sizeof(first));
	for (size_t i = 0; i < COUNT(names); i++) {
		assert_ok(dpv_query_endpoint(pair.a.qp, &of_a));
		assert_ok(dpv_query_endpoint(pair.b.qp, &of_b));
		assert_ok(dpv_parse_gid("203.0.113.1", &of_b.gid));
		assert_fails(dpv_connect_qp(pair.a.qp, &of_b, NULL, 0), ENETUNREACH, "no gateway");
		/* The two ends use different names. */
		assert_ok(dpv_parse_gid(names[i], &of_b.gid));
		assert_ok(dpv_connect_qp(pair.a.qp, &of_b, NULL, 0));
		assert_ok(dpv_connect_qp(pair.b.qp, &of_a, NULL, 0));
		assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_READ, 0, 1));
		expect_status(&pair.a, DPV_WC_SUCCESS);
		assert_ok(set_state(pair.a.qp, DPV_QPS_RESET));
		assert_ok(set_state(pair.b.qp, DPV_QPS_RESET));
	}
	pair_close(&pair);
}

Test(machine, another_network_namespace_is_another_host_link)
{
	const struct dpv_cm_addr addr = { .port = 7000 };
	struct dpv_cm_id *ids[3];
	struct dpv_device *devices[3];

	for (int i = 0; i < 3; i++) {
		if (i == 2)
			need_namespace();
		devices[i] = open_device(&(struct setup){ 0 });
		ids[i] = dpv_cm_create_id(devices[i], NULL);
		cr_assert_eq(dpv_cm_listen(ids[i], &addr, 0), i == 1 ? -EADDRINUSE : 0);
	}
	for (int i = 0; i < 3; i++) {
		assert_ok(dpv_cm_destroy_id(ids[i]));
		assert_ok(dpv_close_device(devices[i]));
	}
}
