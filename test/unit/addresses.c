/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's addresses and P_Keys, and traffic among them. */
#include <stdio.h>

#include "fixture.h"

enum { TABLE = 16, LENGTH = 3 * 4096 + 1, TRAFFIC_CLASS = 0xb8, HOP_LIMIT = 9 };

static const enum dpv_qp_type types[] = { DPV_QPT_RC, DPV_QPT_UC, DPV_QPT_UD };

static struct dpv_device *try_open(struct dpv_device_config config)
{
	config.progress = DPV_PROGRESS_CALLER;
	return dpv_open_device(&config);
}

static bool is_gid(const union dpv_gid *gid, const char *expected)
{
	char text[DPV_GID_STRLEN];

	return strcmp(dpv_format_gid(gid, text), expected) == 0;
}

static union dpv_gid gid_at(struct dpv_device *device, unsigned int index)
{
	struct dpv_gid_entry entry;

	assert_ok(dpv_query_gid(device, index, &entry));
	return entry.gid;
}

Test(addresses, bad_settings_are_refused_with_the_reason)
{
	static const struct {
		struct dpv_device_config config;
		const char *words;
	} cases[] = {
		{ { .ip = "192.0.2" }, "not an IPv4 address" },
		{ { .ip = "192.0.2.1," }, "not an IPv4 address" },
		{ { .ip = "2001:db8:::1" }, "not an IPv4 address" },
		{ { .ip = "::ffff:192.0.2.1" }, "not an IPv4 address" },
		{ { .ip = "192.0.2.1/33" }, "from 0 to 32" },
		{ { .ip = "192.0.2.1/" }, "from 0 to 32" },
		{ { .ip = "192.0.2.1/+8" }, "from 0 to 32" },
		{ { .ip = "2001:db8::1/129" }, "from 0 to 128" },
		{ { .ip = "192.0.2.1@0" }, "from 1 to 4094" },
		{ { .ip = "192.0.2.1@4095" }, "from 1 to 4094" },
		{ { .ip = "192.0.2.1@5/24" }, "from 1 to 4094" },
		{ { .ip = "0.0.0.0" }, "a host can have" },
		{ { .ip = "192.0.2.255" }, "a host can have" },
		{ { .ip = "239.1.1.1" }, "a host can have" },
		{ { .ip = "::" }, "a host can have" },
		{ { .ip = "ff02::1" }, "a host can have" },
		{ { .ip = "192.0.2.1,192.0.2.1@7" }, "given twice" },
		{ { .ip = "192.0.2.1", .gateway = "router" }, "not an IPv4 or IPv6" },
		{ { .ip = "192.0.2.1", .gateway = "192.0.2.1" }, "not another host" },
		{ { .ip = "192.0.2.1,192.0.2.2", .gateway = "192.0.2.2" }, "not another host" },
		{ { .ip = "192.0.2.1", .gateway = "192.0.2.255" }, "not another host" },
		{ { .ip = "192.0.2.1/25", .gateway = "192.0.2.129" }, "not another host" },
		{ { .ip = "192.0.2.1", .gateway = "fe80::1" }, "not another host" },
		{ { .ip = "2001:db8::1/65", .gateway = "2001:db8:0:0:8000::1" },
		  "not another host" },
		{ { .ip = "192.0.2.1", .gateway = "192.0.2.8,192.0.2.9" }, "a gateway already" },
		{ { .pkeys = "default" }, "not a list" },
		{ { .pkeys = "0xffff," }, "not a list" },
		{ { .pkeys = "-1" }, "not a list" },
		{ { .pkeys = "0x10001" }, "not a list" },
		{ { .pkeys = "0" }, "no partition" },
		{ { .pkeys = "0xffff,0x8000" }, "no partition" },
	};

	for (size_t i = 0; i < COUNT(cases); i++)
		assert_refused(try_open(cases[i].config), EINVAL, cases[i].words);
}

Test(addresses, the_tables_hold_sixteen_and_no_more)
{
	char ips[256] = "192.0.2.1", pkeys[256] = "0x1";
	struct dpv_port_attr port;
	struct dpv_device *device;
	uint16_t pkey;

	for (int i = 2; i <= TABLE; i++) {
		snprintf(ips + strlen(ips), sizeof(ips) - strlen(ips), ",192.0.2.%d", i);
		snprintf(pkeys + strlen(pkeys), sizeof(pkeys) - strlen(pkeys), ",%#x", i);
	}
	device = open_device(&(struct setup){ .device = { .ip = ips, .pkeys = pkeys } });
	assert_ok(dpv_query_port(device, &port));
	cr_assert(port.gid_tbl_len == TABLE && port.pkey_tbl_len == TABLE);
	cr_assert_eq(gid_at(device, TABLE - 1).raw[15], TABLE);
	assert_ok(dpv_query_pkey(device, TABLE - 1, &pkey));
	cr_assert_eq(pkey, TABLE);
	assert_ok(dpv_close_device(device));

	snprintf(ips + strlen(ips), sizeof(ips) - strlen(ips), ",192.0.2.99");
	snprintf(pkeys + strlen(pkeys), sizeof(pkeys) - strlen(pkeys), ",0x99");
	assert_refused(try_open((struct dpv_device_config){ .ip = ips }), EINVAL, "at most 16");
	assert_refused(try_open((struct dpv_device_config){ .pkeys = pkeys }), EINVAL,
		       "at most 16");
}

Test(addresses, queries_give_back_the_settings)
{
	static const struct {
		const char *gid;
		const char *gateway;
		uint16_t vlan_id;
		uint8_t prefix_len;
	} expected[] = {
		{ "192.0.2.1", "192.0.2.254", 0, 24 }, { "2001:db8::1", "2001:db8::fe", 0, 64 },
		{ "198.51.100.255", "::", 4094, 31 },  { "2001:db8:1::1", "::", 1, 128 },
		{ "192.0.2.2", "192.0.2.254", 0, 24 },
	};
	struct dpv_device *device = open_device(
		&(struct setup){ .device = { .ip = "192.0.2.1,2001:db8::1,198.51.100.255/31@4094,"
						   "2001:db8:1::1/128@1,192.0.2.2",
					     .gateway = "2001:db8::fe,192.0.2.254",
					     .pkeys = "0x8001,7fff" } });
	struct dpv_gid_entry entry;
	uint16_t pkey;

	for (unsigned int i = 0; i < COUNT(expected); i++) {
		memset(&entry, 0xee, sizeof(entry));
		assert_ok(dpv_query_gid(device, i, &entry));
		cr_assert(is_gid(&entry.gid, expected[i].gid), "GID %u", i);
		cr_assert(is_gid(&entry.gateway, expected[i].gateway), "GID %u", i);
		cr_assert_eq(entry.vlan_id, expected[i].vlan_id);
		cr_assert_eq(entry.prefix_len, expected[i].prefix_len);
		cr_assert(is_all(entry.reserved, sizeof(entry.reserved), 0));
	}
	assert_fails(dpv_query_gid(device, COUNT(expected), &entry), EINVAL, "from 0 to 4");
	assert_fails(dpv_query_gid(device, 0, NULL), EINVAL, "entry");
	assert_fails(dpv_query_gid(NULL, 0, &entry), EINVAL, "device");
	cr_assert(dpv_query_pkey(device, 0, &pkey) == 0 && pkey == 0x8001);
	cr_assert(dpv_query_pkey(device, 1, &pkey) == 0 && pkey == 0x7fff);
	assert_fails(dpv_query_pkey(device, 2, &pkey), EINVAL, "from 0 to 1");
	assert_fails(dpv_query_pkey(device, 0, NULL), EINVAL, "pkey");
	assert_fails(dpv_query_pkey(NULL, 0, &pkey), EINVAL, "device");
	assert_ok(dpv_close_device(device));
}

/* Where an end stands in the device's two tables. */
struct place {
	uint8_t gid;
	uint16_t pkey;
};

static void join(struct end *end, const struct end *to, struct place ours, struct place theirs)
{
	const struct dpv_qp_attr attr = {
		.ah_attr = { .grh = { .dgid = gid_at(end->device, theirs.gid),
				      .sgid_index = ours.gid,
				      .hop_limit = HOP_LIMIT,
				      .traffic_class = TRAFFIC_CLASS },
			     .sl = ours.gid % 2 * 5 },
		.pkey_index = ours.pkey,
		.qkey = QKEY,
	};
	struct dpv_endpoint peer;

	if (end->ah) {
		assert_ok(dpv_destroy_ah(end->ah));
		end->ah = dpv_create_ah(end->pd, &attr.ah_attr);
		cr_assert(end->ah, "%s", dpv_last_error());
		assert_ok(dpv_connect_qp(end->qp, NULL, &attr, DPV_QP_QKEY | DPV_QP_PKEY_INDEX));
		return;
	}
	assert_ok(dpv_query_endpoint(to->qp, &peer));
	assert_ok(dpv_connect_qp(end->qp, &peer, &attr, DPV_QP_AV | DPV_QP_PKEY_INDEX));
	assert_ok(dpv_query_endpoint(end->qp, &peer));
	cr_assert_arr_eq(peer.gid.raw, gid_at(end->device, ours.gid).raw, sizeof(peer.gid));
}

static struct pair open_between(struct dpv_device_config config, enum dpv_qp_type type,
				struct place a, struct place b)
{
	struct pair pair = pair_open(
		(struct setup){ .device = config, .qp.qp_type = type, .unconnected = true });

	join(&pair.a, &pair.b, a, b);
	join(&pair.b, &pair.a, b, a);
	return pair;
}

static void check_way_back(struct pair *pair, const struct dpv_wc *wc, uint8_t from, uint8_t to)
{
	const uint8_t *header = pair->b.bytes;
	const union dpv_gid sender = gid_at(pair->a.device, from);
	struct dpv_ah_attr back;

	cr_assert_eq(sender.raw[0] ? header[7] : header[28], HOP_LIMIT);
	assert_ok(dpv_init_ah_from_wc(pair->b.device, wc, (const struct dpv_grh *)header, &back));
	cr_assert_arr_eq(back.grh.dgid.raw, sender.raw, sizeof(sender));
	cr_assert_eq(back.grh.sgid_index, to);
	cr_assert_eq(back.grh.traffic_class, TRAFFIC_CLASS);
}

/* A WRITE with immediate of one full packet is the longest frame that there is. */
static void exchange(struct pair *pair, enum dpv_qp_type type, uint8_t from, uint8_t to)
{
	uint32_t skip = type == DPV_QPT_UD ? GRH : 0, mtu;
	struct dpv_port_attr port;
	struct dpv_wc wc;

	assert_ok(dpv_query_port(pair->a.device, &port));
	cr_assert_eq(port.active_mtu, DPV_MTU_4096);
	mtu = DPV_MTU_BYTES(port.active_mtu);
	for (int i = 0; i < 3; i++) {
		uint32_t length = (uint32_t[]){ 1, mtu, skip ? mtu - 1 : LENGTH }[i];

		fill_pattern(pair->a.bytes, length, length);
		memset(pair->b.bytes, 0xee, skip + length + 1);
		assert_ok(post_receive(&pair->b, 0, skip + length));
		assert_ok(post(&pair->a, &pair->b,
			       skip ? DPV_WR_SEND_WITH_IMM : DPV_WR_RDMA_WRITE_WITH_IMM, 0,
			       length));
		expect_status(&pair->a, DPV_WC_SUCCESS);
		wc = next_wc(&pair->b);
		cr_assert(wc.status == DPV_WC_SUCCESS && wc.byte_len == skip + length);
		cr_assert_arr_eq(pair->b.bytes + skip, pair->a.bytes, length);
		cr_assert_eq(pair->b.bytes[skip + length], 0xee);
		if (skip)
			check_way_back(pair, &wc, from, to);
	}
	if (type != DPV_QPT_RC)
		return;
	fill_pattern(pair->b.bytes, LENGTH, 0);
	assert_ok(post(&pair->a, &pair->b, DPV_WR_RDMA_READ, 0, LENGTH));
	expect_status(&pair->a, DPV_WC_SUCCESS);
	cr_assert_arr_eq(pair->a.bytes, pair->b.bytes, LENGTH);
}

Test(addresses, every_service_runs_over_ipv6_and_vlans)
{
	static const uint8_t routes[][2] = { { 0, 1 }, { 1, 1 }, { 2, 3 }, { 3, 4 }, { 2, 2 } };
	const struct dpv_device_config config = {
		.ip = "192.0.2.1,198.51.100.1@100,2001:db8::1,2001:db8:1::1@200,2001:db8:1::2@200",
	};

	for (size_t i = 0; i < COUNT(routes) * COUNT(types); i++) {
		const uint8_t *route = routes[i / COUNT(types)];
		enum dpv_qp_type type = types[i % COUNT(types)];
		struct pair pair = open_between(config, type, (struct place){ .gid = route[0] },
						(struct place){ .gid = route[1] });

		exchange(&pair, type, route[0], route[1]);
		pair_close(&pair);
	}
}

Test(addresses, a_bad_source_is_refused_and_changes_nothing)
{
	static const struct {
		const char *dest;
		uint8_t sgid_index;
		int code;
		const char *words;
	} cases[] = {
		{ "192.0.2.9", 2, EINVAL, "sgid_index" },
		{ "192.0.2.9", 255, EINVAL, "sgid_index" },
		{ "192.0.2.9", 1, EINVAL, "not both IPv4" },
		{ "2001:db8::9", 0, EINVAL, "not both IPv4" },
		{ "2001:db8:1::9", 1, ENETUNREACH, "no gateway" },
	};
	struct pair pair = pair_open(
		(struct setup){ .device.ip = "192.0.2.1,2001:db8::1", .unconnected = true });
	struct dpv_endpoint peer;

	assert_ok(dpv_query_endpoint(pair.b.qp, &peer));
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct dpv_qp_attr attr = { .ah_attr.grh.sgid_index = cases[i].sgid_index };

		assert_ok(dpv_parse_gid(cases[i].dest, &attr.ah_attr.grh.dgid));
		assert_refused(dpv_create_ah(pair.a.pd, &attr.ah_attr), cases[i].code,
			       cases[i].words);
		assert_fails(dpv_connect_qp(pair.a.qp, &peer, &attr, DPV_QP_AV), cases[i].code,
			     cases[i].words);
		assert_ok(dpv_query_qp(pair.a.qp, &attr));
		cr_assert(attr.qp_state == DPV_QPS_RESET && attr.ah_attr.grh.sgid_index == 0);
	}
	assert_fails(dpv_connect_qp(pair.a.qp, &peer, &(struct dpv_qp_attr){ .pkey_index = 1 },
				    DPV_QP_PKEY_INDEX),
		     EINVAL, "pkey_index");
	pair_close(&pair);
}

Test(addresses, a_connection_takes_nothing_from_another_address)
{
	struct pair pair = pair_open((struct setup){ .device.ip = "2001:db8::1,2001:db9::1",
						     .qp.qp_type = DPV_QPT_UC,
						     .unconnected = true });
	const struct place first = { 0 }, second = { .gid = 1 };

	join(&pair.a, &pair.b, second, first);
	join(&pair.b, &pair.a, first, first);
	assert_ok(post_receive(&pair.b, 0, 1));
	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 1));
	expect_no_wc(&pair.b);
	cr_assert_eq(counter(pair.a.device, "rx_wrong_source"), 1);
	pair_close(&pair);
}

Test(addresses, pkeys_match_in_one_partition_with_a_full_member)
{
	static const struct {
		uint16_t from;
		uint16_t to;
		bool arrives;
	} cases[] = { { 1, 1, true },  { 1, 2, true },  { 2, 1, true },
		      { 2, 2, false }, { 0, 1, false }, { 1, 3, false } };
	const struct dpv_device_config config = { .pkeys = "0xffff,0x8001,0x0001,0x8101" };

	for (size_t i = 0; i < COUNT(cases) * COUNT(types); i++) {
		size_t row = i / COUNT(types);
		struct pair pair = open_between(config, types[i % COUNT(types)],
						(struct place){ .pkey = cases[row].from },
						(struct place){ .pkey = cases[row].to });

		assert_ok(post_receive(&pair.b, 0, GRH + 1));
		assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 1));
		if (cases[row].arrives) {
			expect_status(&pair.b, DPV_WC_SUCCESS);
			expect_status(&pair.a, DPV_WC_SUCCESS);
		} else {
			expect_no_wc(&pair.b);
		}
		cr_assert_eq(counter(pair.a.device, "rx_bad_pkey") == 0, cases[row].arrives);
		pair_close(&pair);
	}
}
