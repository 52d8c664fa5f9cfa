/* SPDX-License-Identifier: BSD-3-Clause */
/* Raw QPs within a device, and between processes on the host link. */
#include "remote.h"

enum { MAC = 6, INBOX = 20000, ROOM = 20000, UDP = 17 };

static const uint8_t broadcast[MAC] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };
static struct pair pair;
static struct dpv_port_attr port;

static void open_pair(enum dpv_qp_type type, struct setup setup)
{
	setup.bytes = 65536;
	pair = service_open(type, setup);
	assert_ok(dpv_query_port(pair.a.device, &port));
}

static void close_pair(void)
{
	pair_close(&pair);
}

TestSuite(raw, .fini = close_pair);

static struct dpv_qp *create(const struct end *end, enum dpv_qp_type type, uint32_t protocol)
{
	return dpv_create_qp(end->pd, &(struct dpv_qp_init_attr){ .send_cq = end->cq,
								  .qp_type = type,
								  .raw_protocol = protocol });
}

/* Send from a to a MAC, with these bytes from the Ethertype on. */
static void send_frame(const uint8_t mac[MAC], const uint8_t *rest, size_t count, uint32_t length)
{
	struct work work;

	fill_pattern(pair.a.bytes, length, length);
	prepare(&work, &pair.a, &pair.b, DPV_WR_SEND, 0, length);
	memcpy(pair.a.bytes, mac, MAC);
	if (rest)
		memcpy(pair.a.bytes + 2 * MAC, rest, count);
	assert_ok(submit(&pair.a, &work));
	expect_wc(&pair.a, 0, DPV_WC_SUCCESS);
}

static void expect_frame(uint32_t length)
{
	cr_assert_eq(expect_wc(&pair.b, 0, DPV_WC_SUCCESS).byte_len, length);
	cr_assert_arr_eq(pair.b.bytes, pair.a.bytes, length);
	expect_no_wc(&pair.b);
}

Test(raw, a_protocol_must_be_free_and_none_of_the_devices_own)
{
	static const uint32_t ethertypes[] = { 1, 0x05ff, 0x0806, 0x8100, 0x10000 };
	static const uint32_t next_headers[] = { 0, 58, 256 };

	open_pair(DPV_QPT_RAW_IPV6, (struct setup){ 0 });
	for (size_t i = 0; i < COUNT(ethertypes); i++)
		assert_refused(create(&pair.a, DPV_QPT_RAW_ETHERTYPE, ethertypes[i]), EINVAL,
			       "raw_protocol");
	for (size_t i = 0; i < COUNT(next_headers); i++)
		assert_refused(create(&pair.a, DPV_QPT_RAW_IPV6, next_headers[i]), EINVAL,
			       "raw_protocol");
	for (int last = 0; last < 2; last++) {
		assert_ok(dpv_destroy_qp(
			create(&pair.a, DPV_QPT_RAW_ETHERTYPE, last ? 0xffff : 0x0600)));
		assert_ok(dpv_destroy_qp(create(&pair.a, DPV_QPT_RAW_IPV6, last ? 255 : 1)));
	}
	assert_refused(create(&pair.b, DPV_QPT_RAW_IPV6, NEXT_HEADER), EADDRINUSE, "next header");
	destroy_qp(&pair.a);
	assert_ok(dpv_destroy_qp(create(&pair.b, DPV_QPT_RAW_IPV6, NEXT_HEADER)));
}

Test(raw, an_ethertype_can_be_given_up_and_taken_by_another_qp)
{
	struct dpv_qp_init_attr attr;
	struct dpv_qp *other;

	open_pair(DPV_QPT_RAW_ETHERTYPE, (struct setup){ 0 });
	assert_ok(dpv_query_qp_init_attr(pair.b.qp, &attr));
	other = create(&pair.a, DPV_QPT_RAW_ETHERTYPE, 0);
	assert_fails(dpv_set_ethertype(other, attr.raw_protocol), EADDRINUSE, "Ethertype");
	assert_fails(dpv_set_ethertype(pair.b.qp, 0x0806), EINVAL, "ARP");
	assert_ok(dpv_set_ethertype(pair.b.qp, 0));
	assert_ok(dpv_set_ethertype(other, attr.raw_protocol));
	assert_ok(post_receive(&pair.b, 0, ROOM));
	send_frame(port.mac, (uint8_t[]){ 0, 0 }, 2, 60);
	send_frame(port.mac, (uint8_t[]){ 0xb1, 0x23 }, 2, 61);
	expect_no_wc(&pair.b);
	assert_ok(dpv_set_ethertype(pair.b.qp, 0xb123));
	send_frame(port.mac, (uint8_t[]){ 0xb1, 0x23 }, 2, 62);
	expect_frame(62);
	assert_ok(dpv_destroy_qp(other));
}

Test(raw, a_frame_of_any_length_that_fits_arrives_whole)
{
	open_pair(DPV_QPT_RAW_ETHERTYPE, (struct setup){ 0 });
	for (uint32_t length = ETHER_HEADER; length < 70; length++)
		check_operation(&pair.a, &pair.b, DPV_WR_SEND, length);
	check_operation(&pair.a, &pair.b, DPV_WR_SEND, port.link_mtu + ETHER_HEADER);
	assert_fails(post(&pair.a, &pair.b, DPV_WR_SEND, 0, ETHER_HEADER - 1), EINVAL, "header");
	assert_fails(post(&pair.a, &pair.b, DPV_WR_SEND, 0, port.link_mtu + ETHER_HEADER + 1),
		     EINVAL, "MTU");
}

Test(raw, frames_are_chosen_by_mac_and_ethertype_behind_any_vlan_tag)
{
	static const uint8_t multicast[MAC] = { 1, 2, 3, 4, 5, 6 }, foreign[MAC] = { 2, 9 };
	static const uint8_t tagged[] = { 0x81, 0, 0, 7, 0x88, 0xb6 }, other[] = { 0x88, 0xb7 };
	const uint8_t *const ours[] = { port.mac, broadcast, multicast };

	open_pair(DPV_QPT_RAW_ETHERTYPE, (struct setup){ 0 });
	for (size_t i = 0; i < 2 * COUNT(ours); i++) {
		assert_ok(post_receive(&pair.b, 0, ROOM));
		send_frame(foreign, NULL, 0, 70);
		send_frame(ours[i / 2], other, sizeof(other), 80);
		send_frame(ours[i / 2], i % 2 ? tagged : NULL, sizeof(tagged), 90);
		expect_frame(90);
	}
}

Test(raw, a_frame_with_no_receive_or_too_short_a_one_is_dropped_and_counted)
{
	open_pair(DPV_QPT_RAW_ETHERTYPE, (struct setup){ 0 });
	send_frame(port.mac, NULL, 0, 100);
	await_counter(pair.a.device, "rx_no_receive", 1);
	assert_ok(post_receive(&pair.b, 0, 99));
	send_frame(port.mac, NULL, 0, 100);
	await_counter(pair.a.device, "rx_refused", 1);
	send_frame(port.mac, NULL, 0, 99);
	expect_frame(99);
	cr_assert_eq(drops(pair.a.device), 2);
}

Test(raw, faults_drop_a_frame_in_place_of_corrupting_it)
{
	enum { SENT = 100, CHECKED = 30, SHORTEST = 100 };
	uint32_t length = 0;

	open_pair(DPV_QPT_RAW_ETHERTYPE, (struct setup){ .device.faults = "corrupt=0.5" });
	fill_pattern(pair.a.bytes, SHORTEST + SENT, 1);
	for (int i = 0; i < SENT; i++) {
		assert_ok(post_receive(&pair.b, i * (SHORTEST + SENT), SHORTEST + SENT));
		assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, SHORTEST + i));
	}
	for (int i = 0; i < CHECKED; i++) {
		struct dpv_wc wc = next_wc(&pair.b);

		length = wc.byte_len;
		cr_assert_arr_eq(pair.b.bytes + wc.wr_id, pair.a.bytes, length);
	}
	cr_assert_geq(length, SHORTEST + CHECKED, "none was dropped");
}

/* An IPv6 QP sends its own next header, so on one device it hears itself. */
static void hear_self(uint32_t length)
{
	uint8_t *header = pair.a.bytes + INBOX;

	fill_pattern(pair.a.bytes, length, length);
	assert_ok(post_receive(&pair.a, INBOX, GRH + length));
	assert_ok(post(&pair.a, &pair.a, DPV_WR_SEND, 0, length));
	expect_wc(&pair.a, 0, DPV_WC_SUCCESS);
	cr_assert_eq(expect_wc(&pair.a, INBOX, DPV_WC_SUCCESS).byte_len, GRH + length);
	cr_assert_eq((uint32_t)(header[4] << 8 | header[5]), length);
	cr_assert(!memcmp(header + 8, &port.gid, 16) && !memcmp(header + 24, &port.gid, 16));
	cr_assert_arr_eq(header + GRH, pair.a.bytes, length);
}

Test(raw, a_vlan_tag_counts_against_the_longest_ipv6_payload)
{
	enum { TAG = 4 };

	open_pair(DPV_QPT_RAW_IPV6, (struct setup){ .device.ip = IPV6 "@5" });
	hear_self(port.link_mtu - GRH - TAG);
	assert_fails(post(&pair.a, &pair.a, DPV_WR_SEND, 0, port.link_mtu - GRH - TAG + 1), EINVAL,
		     "MTU allows 4156");
}

/* It might yet be sent, if another thread brought the QP back meanwhile. */
Test(raw, a_failed_qp_takes_no_frame_that_is_too_long)
{
	open_pair(DPV_QPT_RAW_ETHERTYPE, (struct setup){ 0 });
	assert_ok(set_state(pair.a.qp, DPV_QPS_ERR));
	assert_fails(post(&pair.a, &pair.a, DPV_WR_SEND, 0, ROOM), EINVAL, "MTU");
}

Test(raw, an_ipv6_qp_gets_its_header_from_the_handle)
{
	static const uint8_t first_word[] = { 0x6b, 0x81, 0x23, 0x45 };
	struct dpv_ah_attr way = {
		.grh = { .flow_label = 0x12345, .hop_limit = 9, .traffic_class = 0xb8 }
	};
	uint8_t *header;

	open_pair(DPV_QPT_RAW_IPV6, (struct setup){ .device.ip = IPV6 ",192.0.2.1" });
	header = pair.a.bytes + INBOX;
	assert_ok(post_receive(&pair.b, 0, ROOM));
	hear_self(0);
	cr_assert(header[6] == NEXT_HEADER && header[7] == 64);
	way.grh.dgid = port.gid;
	assert_ok(dpv_destroy_ah(pair.a.ah));
	pair.a.ah = dpv_create_ah(pair.a.pd, &way);
	hear_self(port.link_mtu - GRH);
	cr_assert(!memcmp(header, first_word, sizeof(first_word)) && header[7] == 9);
	assert_fails(post(&pair.a, &pair.a, DPV_WR_SEND, 0, port.link_mtu - GRH + 1), EINVAL,
		     "MTU");
	expect_no_wc(&pair.b);

	assert_ok(dpv_destroy_ah(pair.a.ah));
	assert_ok(dpv_parse_gid("192.0.2.1", &way.grh.dgid));
	way.grh.sgid_index = 1;
	pair.a.ah = dpv_create_ah(pair.a.pd, &way);
	assert_fails(post(&pair.a, &pair.a, DPV_WR_SEND, 0, 1), EINVAL, "IPv6");
}

static void run_rc(void)
{
	const struct setup setup = { 0 };
	struct end a, b;

	end_open(&a, pair.a.device, &setup);
	end_open(&b, pair.a.device, &setup);
	ends_connect(&a, &b, &setup);
	check_operation(&a, &b, DPV_WR_SEND, 3 * MTU);
	end_close(&a);
	end_close(&b);
}

Test(raw, roce_goes_on_beside_a_qp_for_udp_or_for_all_of_ipv4)
{
	open_pair(DPV_QPT_RAW_IPV6, (struct setup){ .qp.raw_protocol = UDP });
	assert_ok(post_receive(&pair.a, INBOX, GRH + 100));
	run_rc();
	expect_no_wc(&pair.a);
	hear_self(100);
	close_pair();

	open_pair(DPV_QPT_RAW_ETHERTYPE, (struct setup){ .qp.raw_protocol = 0x0800 - 1 });
	assert_ok(post_receive(&pair.b, 0, ROOM));
	run_rc();
	expect_no_wc(&pair.b);
}

/* An IPv6 packet of 8 bytes, by way of an Ethertype QP. */
static void send_ipv6(const char *to, uint8_t next_header)
{
	uint8_t rest[2 + GRH] = { 0x86, 0xdd, 0x60, 0, 0, 0, 0, 8, next_header, 64 };
	union dpv_gid gid;

	assert_ok(dpv_parse_gid(to, &gid));
	memcpy(rest + 10, &port.gid, sizeof(gid));
	memcpy(rest + 26, &gid, sizeof(gid));
	/* The frame has two bytes of padding. */
	send_frame(port.mac, rest, sizeof(rest), ETHER_HEADER + GRH + 8 + 2);
}

Test(raw, an_ipv6_qp_in_another_process_gets_what_is_for_our_address)
{
	struct remote *remote = remote_start(
		(struct setup){ .device.ip = IPV6, .qp.qp_type = DPV_QPT_RAW_IPV6 }, -1);

	open_pair(DPV_QPT_RAW_ETHERTYPE, (struct setup){ .device.ip = IPV6 });
	remote_receive(remote, 0, ROOM);
	send_ipv6("2001:db8::2", NEXT_HEADER);
	send_ipv6(IPV6, NEXT_HEADER + 1);
	send_ipv6(IPV6, NEXT_HEADER);
	cr_assert_eq(remote_next_wc(remote).byte_len, GRH + 8);
	cr_assert_arr_eq(remote->bytes, pair.a.bytes + ETHER_HEADER, GRH + 8);
	remote_kill(remote);
}

static int is_from_own_mac(struct end *end, struct remote *remote)
{
	return !dpv_query_port(end->device, &port) && !memcmp(remote->bytes + MAC, port.mac, MAC);
}

Test(raw, a_protocol_belongs_to_one_process_of_the_link_at_a_time)
{
	static const uint8_t theirs[] = { 0x90, 0x00 };
	const struct setup setup = { .qp = { .qp_type = DPV_QPT_RAW_ETHERTYPE,
					     .raw_protocol = 0x9000 } };

	open_pair(DPV_QPT_RAW_ETHERTYPE, (struct setup){ .device.progress = DPV_PROGRESS_AUTO });
	for (uint32_t life = 0; life < 2; life++) {
		struct remote *remote = remote_start(setup, -1);

		assert_refused(create(&pair.a, DPV_QPT_RAW_ETHERTYPE, 0x9000), EADDRINUSE,
			       "Ethertype");
		for (uint32_t length = 100; length < 102; length++) {
			remote_receive(remote, 0, ROOM);
			send_frame(length % 2 ? broadcast : port.mac, theirs, sizeof(theirs),
				   length);
			cr_assert_eq(remote_next_wc(remote).byte_len, length);
			cr_assert_arr_eq(remote->bytes + 2 * MAC, pair.a.bytes + 2 * MAC,
					 length - 2 * MAC);
			/* An answer to the source must stay on the host. */
			cr_assert(remote_call(remote, is_from_own_mac));
		}
		remote_kill(remote);
		assert_ok(dpv_destroy_qp(create(&pair.a, DPV_QPT_RAW_ETHERTYPE, 0x9000)));
	}
}

Test(raw, a_forked_child_does_not_keep_its_parents_protocol)
{
	struct remote *child;

	open_pair(DPV_QPT_RAW_ETHERTYPE, (struct setup){ 0 });
	child = remote_start((struct setup){ .qp.qp_type = DPV_QPT_UD }, -1);
	destroy_qp(&pair.a);
	assert_ok(dpv_destroy_qp(create(&pair.a, DPV_QPT_RAW_ETHERTYPE, ETHERTYPE)));
	remote_kill(child);
}
