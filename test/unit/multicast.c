/* SPDX-License-Identifier: BSD-3-Clause */
/* UD QPs in multicast groups. */
#include "fixture.h"

enum { MTU = 4096, SLOT = GRH + MTU, SOURCE = 4 * SLOT };

static const char addresses[] = "192.0.2.1,2001:db8::1,198.51.100.1@100,2001:db8:1::1@200";
/* One for each address. */
static const char *const groups[] = { "239.1.2.3", "ff05::1:3", "239.129.2.3", "ff15::1:3" };

static union dpv_gid gid_of(const char *text)
{
	union dpv_gid gid;

	assert_ok(dpv_parse_gid(text, &gid));
	return gid;
}

static struct pair open_on(const char *port)
{
	return pair_open((struct setup){ .device = { .port = port, .ip = addresses },
					 .qp.qp_type = DPV_QPT_UD });
}

static void send_to_group(struct end *from, uint8_t index, uint32_t length)
{
	const struct dpv_ah_attr attr = { .grh = { .dgid = gid_of(groups[index]),
						   .sgid_index = index } };
	struct dpv_ah *ah = dpv_create_ah(from->pd, &attr);
	struct work work;

	cr_assert(ah, "%s", dpv_last_error());
	fill_pattern(from->bytes + SOURCE, length, length + index);
	prepare(&work, from, from, DPV_WR_SEND, SOURCE, length);
	work.wr.send_flags = 0;
	work.wr.wr.ud.ah = ah;
	assert_fails(submit(from, &work), EINVAL, "DPV_MULTICAST_QPN");
	work.wr.wr.ud.remote_qpn = DPV_MULTICAST_QPN;
	assert_ok(submit(from, &work));
	settle(from->device);
	assert_ok(dpv_destroy_ah(ah));
}

static void expect_one_copy(struct end *at, const struct end *from, uint8_t index, uint32_t length)
{
	struct dpv_wc wc = next_wc(at);
	const uint8_t *buffer = at->bytes + wc.wr_id;
	struct dpv_ah_attr back;

	cr_assert(wc.status == DPV_WC_SUCCESS && wc.opcode == DPV_WC_RECV);
	cr_assert(wc.byte_len == GRH + length && wc.src_qp == dpv_qp_num(from->qp));
	cr_assert_arr_eq(buffer + GRH, from->bytes + SOURCE, length);
	assert_ok(dpv_init_ah_from_wc(at->device, &wc, (const struct dpv_grh *)buffer, &back));
	cr_assert_eq(back.grh.sgid_index, index);
	assert_ok(post_receive(at, wc.wr_id, SLOT));
	expect_no_wc(at);
}

/* Two, so that a copy too many would find one. */
static void post_receives(struct pair *pair)
{
	for (size_t offset = 0; offset <= SLOT; offset += SLOT) {
		assert_ok(post_receive(&pair->a, offset, SLOT));
		assert_ok(post_receive(&pair->b, offset, SLOT));
	}
}

static void check_copies(const char *port)
{
	struct pair pair = open_on(port);
	struct dpv_port_attr attr;

	assert_ok(dpv_query_port(pair.a.device, &attr));
	post_receives(&pair);
	for (size_t i = 0; i < 2 * COUNT(groups); i++) {
		uint32_t length = i % 2 ? DPV_MTU_BYTES(attr.active_mtu) : 5;
		uint8_t index = (uint8_t)(i / 2);
		const union dpv_gid gid = gid_of(groups[index]);

		assert_ok(dpv_attach_mcast(pair.a.qp, &gid));
		assert_ok(dpv_attach_mcast(pair.b.qp, &gid));
		send_to_group(&pair.a, index, length);
		expect_one_copy(&pair.a, &pair.a, index, length);
		expect_one_copy(&pair.b, &pair.a, index, length);
		assert_ok(dpv_detach_mcast(pair.a.qp, &gid));
		assert_ok(dpv_detach_mcast(pair.b.qp, &gid));
	}
	pair_close(&pair);
}

Test(multicast, each_member_gets_one_copy_the_sender_too)
{
	check_copies(NULL);
}

Test(multicast, a_link_that_echoes_brings_no_second_copy)
{
	check_copies("net_ring0");
}

Test(multicast, only_members_receive_and_attaching_twice_is_once)
{
	struct pair pair = open_on(NULL);

	post_receives(&pair);
	for (uint8_t index = 0; index < 2; index++) {
		const union dpv_gid gid = gid_of(groups[index]);

		assert_ok(dpv_attach_mcast(pair.b.qp, &gid));
		assert_ok(dpv_attach_mcast(pair.b.qp, &gid));
		send_to_group(&pair.a, index, 100);
		expect_one_copy(&pair.b, &pair.a, index, 100);
		/* Another group, with the same MAC. */
		send_to_group(&pair.a, index + 2, 100);
		expect_no_wc(&pair.b);
		assert_fails(dpv_destroy_qp(pair.b.qp), EBUSY, "multicast");
		assert_fails(dpv_detach_mcast(pair.a.qp, &gid), EINVAL, "not attached");
		assert_ok(dpv_detach_mcast(pair.b.qp, &gid));
		assert_fails(dpv_detach_mcast(pair.b.qp, &gid), EINVAL, "not attached");
		send_to_group(&pair.a, index, 100);
		expect_no_wc(&pair.b);
		expect_no_wc(&pair.a);
	}
	pair_close(&pair);
}

Test(multicast, a_member_that_refuses_its_copy_costs_the_others_nothing)
{
	const union dpv_gid gid = gid_of(groups[0]);
	struct pair pair = open_on(NULL);
	struct end *ends[] = { &pair.a, &pair.b };

	post_receives(&pair);
	assert_ok(dpv_attach_mcast(pair.a.qp, &gid));
	assert_ok(dpv_attach_mcast(pair.b.qp, &gid));
	for (size_t i = 0; i < 2; i++) {
		assert_ok(dpv_modify_qp(ends[i]->qp, &(struct dpv_qp_attr){ .qkey = QKEY + 1 },
					DPV_QP_QKEY));
		send_to_group(&pair.a, 0, 100);
		expect_no_wc(ends[i]);
		expect_one_copy(ends[!i], &pair.a, 0, 100);
		cr_assert_eq(counter(pair.a.device, "rx_bad_qkey"), i + 1);
		assert_ok(dpv_modify_qp(ends[i]->qp, &(struct dpv_qp_attr){ .qkey = QKEY },
					DPV_QP_QKEY));
	}
	assert_ok(dpv_detach_mcast(pair.a.qp, &gid));
	assert_ok(dpv_detach_mcast(pair.b.qp, &gid));
	pair_close(&pair);
}

static const union dpv_gid *numbered(uint32_t number)
{
	static union dpv_gid gid = { .raw = { 0xff, 0x05 } };

	memcpy(gid.raw + 12, &number, sizeof(number));
	return &gid;
}

Test(multicast, the_limit_counts_groups_and_not_members)
{
	struct pair pair = open_on(NULL);
	struct dpv_device_attr attr;

	assert_ok(dpv_query_device(pair.a.device, &attr));
	for (uint32_t i = 0; i < attr.max_mcast_grp; i++)
		assert_ok(dpv_attach_mcast(pair.a.qp, numbered(i)));
	assert_fails(dpv_attach_mcast(pair.b.qp, numbered(attr.max_mcast_grp)), ENOSPC, "limit");
	assert_ok(dpv_attach_mcast(pair.b.qp, numbered(0)));
	assert_ok(dpv_detach_mcast(pair.a.qp, numbered(0)));
	assert_fails(dpv_attach_mcast(pair.a.qp, numbered(attr.max_mcast_grp)), ENOSPC, "limit");
	assert_ok(dpv_detach_mcast(pair.b.qp, numbered(0)));
	assert_ok(dpv_attach_mcast(pair.a.qp, numbered(attr.max_mcast_grp)));
	for (uint32_t i = 1; i <= attr.max_mcast_grp; i++)
		assert_ok(dpv_detach_mcast(pair.a.qp, numbered(i)));
	pair_close(&pair);
}

Test(multicast, bad_arguments_are_refused)
{
	const union dpv_gid group = gid_of(groups[0]), host = gid_of("192.0.2.9");
	struct pair datagrams = pair_open((struct setup){ .qp.qp_type = DPV_QPT_UD });
	struct pair connected = pair_open((struct setup){ .qp.qp_type = DPV_QPT_UC });
	int (*const calls[])(struct dpv_qp *, const union dpv_gid *) = { dpv_attach_mcast,
									 dpv_detach_mcast };

	for (size_t i = 0; i < COUNT(calls); i++) {
		assert_fails(calls[i](NULL, &group), EINVAL, "qp");
		assert_fails(calls[i](datagrams.a.qp, NULL), EINVAL, "gid");
		assert_fails(calls[i](datagrams.a.qp, &host), EINVAL, "not a multicast");
		assert_fails(calls[i](connected.a.qp, &group), EINVAL, "only a UD QP");
	}
	assert_fails(dpv_attach_mcast(datagrams.a.qp, numbered(1)), EADDRNOTAVAIL, "IP version");
	pair_close(&connected);
	pair_close(&datagrams);
}

Test(multicast, groups_that_were_never_reported_leave_no_trace)
{
	struct pair pair = open_on(NULL);
	union dpv_gid gid = gid_of("239.1.0.0");

	for (unsigned int i = 0; i < 5000; i++) {
		gid.raw[14] = i >> 8;
		gid.raw[15] = i & 0xff;
		assert_ok(dpv_attach_mcast(pair.a.qp, &gid));
		assert_ok(dpv_detach_mcast(pair.a.qp, &gid));
	}
	pair_close(&pair);
}
