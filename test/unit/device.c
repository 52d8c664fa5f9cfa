/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's settings, its queries, and the lifetimes of its objects. */
#include <stdlib.h>

#include "fixture.h"

Test(device, bad_settings_name_their_cause)
{
	static const struct {
		struct dpv_device_config attr;
		int code;
		const char *words;
	} cases[] = {
		{ { .port = "host,mtu=1500" }, EINVAL, "takes name=NAME" },
		{ { .ip = "192.0.2" }, EINVAL, "not an IPv4 address" },
		{ { .ip = "192.168.100.2001/24" }, EINVAL, "not an IPv4 address" },
		{ { .ip = "192.0.2.1/33" }, EINVAL, "prefix length" },
		{ { .ip = "192.0.2.1/" }, EINVAL, "prefix length" },
		{ { .ip = "192.0.2.255/24" }, EINVAL, "a host can have" },
		{ { .ip = "224.0.0.1" }, EINVAL, "a host can have" },
		{ { .ip = "2001:db8::1/129" }, EINVAL, "prefix length" },
		{ { .ip = "192.0.2.1/24,192.0.2.1/25" }, EINVAL, "twice" },
		{ { .ip = "192.0.2.1/24", .gateway = "198.51.100.1" }, EINVAL, "subnet" },
		{ { .ip = "192.0.2.1/24", .gateway = "192.0.2.1" }, EINVAL, "another host" },
		{ { .gateway = "router" }, EINVAL, "'router'" },
		{ { .cpus = "0," }, EINVAL, "list of CPUs" },
		{ { .cpus = "1-0" }, EINVAL, "list of CPUs" },
		{ { .cpus = "0-99999" }, EINVAL, "no CPU 99999" },
		{ { .faults = "drop=2" }, EINVAL, "drop" },
		{ { .faults = "dorp=0.1" }, EINVAL, "seed; did you mean drop?" },
		{ { .log = "loud" }, EINVAL, "'loud'" },
		{ { .log = "warn" }, EINVAL, "did you mean warning?" },
		{ { .cpus = "0 1" }, EINVAL, "list of CPUs" },
		{ { .cpus = "18446744073709551616" }, EINVAL, "list of CPUs" },
		{ { .pkeys = "0x1ffff" }, EINVAL, "list of P_Keys" },
		{ { .capture = "/nonexistent/frames.pcapng" },
		  ENOENT,
		  "/nonexistent/frames.pcapng" },
		{ { .workers = 17 }, EINVAL, "the limit is 16" },
		{ { .workers = 2, .progress = DPV_PROGRESS_CALLER }, EINVAL, "auto or dedicated" },
		{ { .progress = 9 }, EINVAL, "progress is 9" },
		{ { .flags = 0x100 }, EINVAL, "flags 0x100" },
		{ { .reserved[23] = 1 }, EINVAL, "reserved" },
	};

	for (size_t i = 0; i < COUNT(cases); i++)
		assert_refused(dpv_open_device(&cases[i].attr), cases[i].code, cases[i].words);
}

static void expect_settings(const struct dpv_device_config *attr, const char *ip, int prefix_len,
			    enum dpv_progress_mode progress)
{
	struct dpv_device *device = dpv_open_device(attr);
	struct dpv_device_attr info;
	struct dpv_port_attr port;
	char text[DPV_GID_STRLEN];

	assert_ok(dpv_query_device(device, &info));
	assert_ok(dpv_query_port(device, &port));
	cr_assert_str_eq(dpv_format_gid(&port.gid, text), ip);
	cr_assert(port.prefix_len == prefix_len && info.progress == progress);
	cr_assert(port.state == DPV_PORT_ACTIVE && port.active_mtu == DPV_MTU_4096);
	cr_assert_str_eq(port.name, "host");
	cr_assert_eq(info.worker_cpu >= 0, progress == DPV_PROGRESS_DEDICATED);
	assert_ok(dpv_close_device(device));
}

Test(device, fields_outrank_variables_which_outrank_defaults)
{
	expect_settings(NULL, "127.0.0.1", 8, DPV_PROGRESS_AUTO);
	setenv("DPV_IP", "192.0.2.7", 1);
	setenv("DPV_PROGRESS", "Dedicated", 1);
	setenv("DPV_PORT", "HOST", 1);
	expect_settings(&(struct dpv_device_config){ .ip = "" }, "192.0.2.7", 24,
			DPV_PROGRESS_DEDICATED);
	expect_settings(&(struct dpv_device_config){ .ip = "198.51.100.0/31",
						     .progress = DPV_PROGRESS_CALLER },
			"198.51.100.0", 31, DPV_PROGRESS_CALLER);
	setenv("DPV_PROGRESS", "fast", 1);
	assert_refused(dpv_open_device(NULL), EINVAL, "DPV_PROGRESS is 'fast'");
}

Test(device, settings_may_have_spaces_and_any_letter_case)
{
	setenv("DPV_PROGRESS", " DEDICATED\r", 1);
	setenv("DPV_WORKERS", " 1e0 ", 1);
	setenv("DPV_CAPTURE", " ", 1);
	setenv("DPV_IP", " 192.0.2.7 / 25 , 2001:DB8::7/64 @ 100 ", 1);
	expect_settings(&(struct dpv_device_config){ .port = " Host ",
						     .ip = " ",
						     .gateway = "192.0.2.1, 2001:db8::1 ",
						     .pkeys = " 0XFFFF, 8001",
						     .cpus = " 0 - 0, 0 ",
						     .faults = " Drop = 0 , seed = 1e3, ",
						     .log = " Warning " },
			"192.0.2.7", 25, DPV_PROGRESS_DEDICATED);
}

Test(device, objects_in_use_are_not_destroyed)
{
	struct pair pair = pair_open((struct setup){ 0 });

	assert_fails(dpv_close_device(pair.a.device), EBUSY,
		     "4 protection domains, completion queues");
	assert_fails(dpv_dealloc_pd(pair.a.pd), EBUSY, "has 2 regions");
	assert_fails(dpv_destroy_cq(pair.a.cq), EBUSY, "still serves");
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 1));
	expect_status(&pair.a, DPV_WC_SUCCESS);
	pair_close(&pair);
}

Test(device, every_call_refuses_null)
{
	struct dpv_wc wc;

	assert_fails(dpv_close_device(NULL), EINVAL, "dpv_close_device: device is NULL");
	assert_fails(dpv_progress(NULL), EINVAL, "is NULL");
	assert_fails(dpv_query_device(NULL, NULL), EINVAL, "is NULL");
	assert_fails(dpv_query_port(NULL, NULL), EINVAL, "is NULL");
	assert_fails(dpv_query_counters(NULL, NULL, 0), EINVAL, "is NULL");
	assert_fails(dpv_set_neighbour(NULL, NULL, NULL), EINVAL, "is NULL");
	assert_fails(dpv_parse_gid(NULL, NULL), EINVAL, "is NULL");
	assert_refused(dpv_alloc_pd(NULL), EINVAL, "is NULL");
	assert_fails(dpv_dealloc_pd(NULL), EINVAL, "is NULL");
	assert_refused(dpv_alloc_mr(NULL, 1, 0), EINVAL, "is NULL");
	assert_refused(dpv_reg_mr(NULL, &wc, 1, 0), EINVAL, "is NULL");
	assert_fails(dpv_dereg_mr(NULL), EINVAL, "is NULL");
	assert_refused(dpv_create_cq(NULL, NULL), EINVAL, "is NULL");
	assert_fails(dpv_destroy_cq(NULL), EINVAL, "is NULL");
	assert_fails(dpv_poll_cq(NULL, 1, &wc), EINVAL, "is NULL");
	assert_refused(dpv_create_qp(NULL, NULL), EINVAL, "is NULL");
	assert_fails(dpv_destroy_qp(NULL), EINVAL, "is NULL");
	assert_fails(dpv_modify_qp(NULL, NULL, 0), EINVAL, "is NULL");
	assert_fails(dpv_query_qp(NULL, NULL), EINVAL, "is NULL");
	assert_fails(dpv_query_endpoint(NULL, NULL), EINVAL, "is NULL");
	assert_fails(dpv_connect_qp(NULL, NULL, NULL, 0), EINVAL, "is NULL");
	assert_fails(dpv_post_send(NULL, NULL, NULL), EINVAL, "is NULL");
	assert_fails(dpv_post_recv(NULL, NULL, NULL), EINVAL, "is NULL");
	assert_refused(dpv_reg_mr_iova(NULL, &wc, 1, 0, 0), EINVAL, "is NULL");
	assert_fails(dpv_rereg_mr(NULL, 0, NULL, NULL, 0, 0), EINVAL, "is NULL");
	assert_refused(dpv_alloc_mw(NULL, DPV_MW_TYPE_1), EINVAL, "is NULL");
	assert_fails(dpv_dealloc_mw(NULL), EINVAL, "is NULL");
	assert_fails(dpv_bind_mw(NULL, NULL, NULL), EINVAL, "is NULL");
	assert_refused(dpv_create_ah(NULL, NULL), EINVAL, "is NULL");
	assert_fails(dpv_destroy_ah(NULL), EINVAL, "is NULL");
	assert_fails(dpv_query_ah(NULL, NULL), EINVAL, "is NULL");
	assert_fails(dpv_init_ah_from_wc(NULL, NULL, NULL, NULL), EINVAL, "is NULL");
	assert_refused(dpv_create_ah_from_wc(NULL, NULL, NULL), EINVAL, "is NULL");
	assert_refused(dpv_create_srq(NULL, NULL), EINVAL, "is NULL");
	assert_fails(dpv_destroy_srq(NULL), EINVAL, "is NULL");
	assert_fails(dpv_modify_srq(NULL, NULL, 0), EINVAL, "is NULL");
	assert_fails(dpv_query_srq(NULL, NULL), EINVAL, "is NULL");
	assert_fails(dpv_post_srq_recv(NULL, NULL, NULL), EINVAL, "is NULL");
	assert_fails(dpv_query_qp_init_attr(NULL, NULL), EINVAL, "is NULL");
	assert_fails(dpv_get_async_event(NULL, NULL, 0), EINVAL, "is NULL");
	cr_assert(!dpv_mr_iova(NULL) && !dpv_mw_rkey(NULL) && !dpv_srq_context(NULL) &&
		  !dpv_qp_context(NULL));
	cr_assert(!dpv_mr_addr(NULL) && !dpv_mr_length(NULL) && !dpv_mr_lkey(NULL) &&
		  !dpv_mr_rkey(NULL) && !dpv_mr_on_hugepages(NULL) && !dpv_qp_num(NULL) &&
		  !dpv_qp_error(NULL));
}

Test(device, limits_are_those_reported)
{
	struct pair pair = pair_open((struct setup){ 0 }), other = pair_open((struct setup){ 0 });
	struct dpv_qp_init_attr init = { .send_cq = pair.a.cq };
	uint32_t *sizes[] = { &init.cap.max_send_wr, &init.cap.max_recv_wr, &init.cap.max_send_sge,
			      &init.cap.max_recv_sge, &init.cap.max_inline_data };
	struct dpv_device_attr info;

	assert_ok(dpv_query_device(pair.a.device, &info));
	init.cap = (struct dpv_qp_cap){ info.max_qp_wr, info.max_qp_wr,       info.max_sge,
					info.max_sge,   info.max_inline_data, { 0 } };
	assert_ok(dpv_destroy_qp(dpv_create_qp(pair.a.pd, &init)));
	for (int i = 0; i < 5; i++) {
		++*sizes[i];
		assert_refused(dpv_create_qp(pair.a.pd, &init), EINVAL, "and the limit is");
		--*sizes[i];
	}
	assert_ok(dpv_destroy_cq(
		dpv_create_cq(pair.a.device, &(struct dpv_cq_init_attr){ .cqe = info.max_cqe })));
	assert_refused(
		dpv_create_cq(pair.a.device, &(struct dpv_cq_init_attr){ .cqe = info.max_cqe + 1 }),
		EINVAL, "limit");
	assert_refused(dpv_create_qp(other.a.pd, &init), EINVAL, "same device");
	init.qp_type = 1;
	assert_refused(dpv_create_qp(pair.a.pd, &init), EOPNOTSUPP, "qp_type");
	pair_close(&pair);
	pair_close(&other);
}

Test(device, two_devices_with_one_address_cannot_connect)
{
	struct pair one = pair_open((struct setup){ .unconnected = true });
	struct pair other = pair_open(
		(struct setup){ .device.port = "host,name=test-other", .unconnected = true });
	struct dpv_endpoint peer;

	assert_ok(dpv_query_endpoint(other.a.qp, &peer));
	assert_fails(dpv_connect_qp(one.a.qp, &peer, NULL, 0), EADDRINUSE, "own ip");
	assert_ok(dpv_query_endpoint(one.b.qp, &peer));
	peer.reserved[0] = 1;
	assert_ok(dpv_connect_qp(one.a.qp, &peer, NULL, 0));
	pair_close(&one);
	pair_close(&other);
}

static int set_neighbour(struct dpv_device *device, const char *ip, const uint8_t *mac)
{
	union dpv_gid gid;

	assert_ok(dpv_parse_gid(ip, &gid));
	return dpv_set_neighbour(device, &gid, mac);
}

Test(device, static_neighbours_are_checked_and_bounded)
{
	static const uint8_t mac[6] = { 2, 0, 0, 0, 0, 9 }, multicast[6] = { 1 };
	struct dpv_device *device = open_device(&(struct setup){ .device.ip = "198.18.0.1/15" });
	struct dpv_device_attr info;
	union dpv_gid gid;

	assert_fails(set_neighbour(device, "198.18.0.2", multicast), EINVAL, "unicast");
	assert_fails(set_neighbour(device, "198.18.0.1", mac), EINVAL, "another host");
	assert_fails(set_neighbour(device, "192.0.2.1", mac), EINVAL, "subnet");
	assert_fails(set_neighbour(device, "2001:db8::1", mac), EINVAL, "subnet");
	assert_fails(set_neighbour(device, "198.18.0.2", NULL), ENOENT, "no static");
	assert_ok(dpv_query_device(device, &info));
	assert_ok(dpv_parse_gid("198.19.0.0", &gid));
	for (uint32_t i = 0; i < info.max_neighbours; i++) {
		gid.raw[14] = i >> 8;
		gid.raw[15] = i & 0xff;
		assert_ok(dpv_set_neighbour(device, &gid, mac));
	}
	assert_fails(set_neighbour(device, "198.18.0.2", mac), ENOSPC, "limit");
	assert_ok(set_neighbour(device, "198.19.0.0", NULL));
	assert_ok(set_neighbour(device, "198.18.0.2", mac));
	assert_ok(dpv_close_device(device));
}

/* Programs built against one release hand these to the next. */
Test(device, public_structs_keep_their_sizes)
{
	if (sizeof(void *) != 8)
		cr_skip_test("the sizes are those of 64-bit machines");
	cr_expect_eq(sizeof(struct dpv_device_config), 192);
	cr_expect_eq(sizeof(struct dpv_device_attr), 200);
	cr_expect_eq(sizeof(struct dpv_port_attr), 280);
	cr_expect_eq(sizeof(struct dpv_gid_entry), 64);
	cr_expect_eq(sizeof(struct dpv_counter), 32);
	cr_expect_eq(sizeof(struct dpv_wc), 64);
	cr_expect_eq(sizeof(struct dpv_cq_init_attr), 96);
	cr_expect_eq(sizeof(struct dpv_qp_init_attr), 160);
	cr_expect_eq(sizeof(struct dpv_qp_attr), 256);
	cr_expect_eq(sizeof(struct dpv_endpoint), 64);
	cr_expect_eq(sizeof(struct dpv_send_wr), 128);
	cr_expect_eq(sizeof(struct dpv_recv_wr), 32);
	cr_expect_eq(sizeof(struct dpv_mw_bind_info), 32);
	cr_expect_eq(sizeof(struct dpv_mw_bind), 64);
	cr_expect_eq(sizeof(struct dpv_ah_attr), 48);
	cr_expect_eq(sizeof(struct dpv_grh), 40);
	cr_expect_eq(sizeof(struct dpv_srq_attr), 32);
	cr_expect_eq(sizeof(struct dpv_srq_init_attr), 128);
	cr_expect_eq(sizeof(struct dpv_async_event), 64);
}
