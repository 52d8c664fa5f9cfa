/* SPDX-License-Identifier: BSD-3-Clause */
/* A device must survive whatever is at the other end of the host link. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host/exchange.h"
#include "member.h"
#include "util/prng.h"
#include "verbs/device.h"
#include "wire/packet.h"

enum { NOBODY = 65534 };

static const struct setup setup = { .bytes = MEMBER_BYTES };
static struct pair pair;
static struct realm realm;
static unsigned int slot;

static void open_pair(void)
{
	pair = pair_open(setup);
	assert_ok(realm_parse(&realm, own_host_link(), false));
	slot = dpv_qp_num(pair.a.qp) >> QP_SLOT_SHIFT;
}

/* Whatever came before, the device still works. */
static void close_pair(void)
{
	fill_pattern(pair.a.bytes, 9000, 1);
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 9000));
	expect_status(&pair.a, DPV_WC_SUCCESS);
	cr_assert(!memcmp(pair.a.bytes, pair.b.bytes, 9000));
	pair_close(&pair);
}

TestSuite(distrust, .init = open_pair, .fini = close_pair);

/* Querying makes the device look at its sockets. */
static void let_it_look(void)
{
	struct dpv_port_attr port;

	assert_ok(dpv_query_port(pair.a.device, &port));
}

static bool is_hung_up(int fd)
{
	struct pollfd end = { .fd = fd, .events = POLLRDHUP };

	return poll(&end, 1, 0) == 1;
}

static bool is_let_in(struct hello hello, size_t size, int memfd)
{
	const struct name name = name_in(&realm, "%u", slot);
	int fd = socket_connected(&name);
	bool stays;

	cr_assert(fd >= 0 && socket_send(fd, &hello, size, memfd));
	close(memfd);
	let_it_look();
	stays = !is_hung_up(fd);
	socket_close(fd);
	return stays;
}

static int memfd_of(size_t size, int seals)
{
	int fd = memfd_create("test", MFD_ALLOW_SEALING);

	cr_assert(fd >= 0 && !ftruncate(fd, size) && !fcntl(fd, F_ADD_SEALS, seals));
	return fd;
}

Test(distrust, only_a_sealed_ring_with_a_sound_hello_is_let_in)
{
	enum { SEALED = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL, SIZE = sizeof(struct ring) };
	const struct hello hello = { .version = HOST_VERSION };

	cr_assert(is_let_in(hello, sizeof(hello), memfd_of(SIZE, SEALED)));
	cr_assert(!is_let_in(hello, sizeof(hello), memfd_of(SIZE, SEALED & ~F_SEAL_SHRINK)));
	cr_assert(!is_let_in(hello, sizeof(hello), memfd_of(SIZE, SEALED | F_SEAL_WRITE)));
	cr_assert(!is_let_in(hello, sizeof(hello), memfd_of(SIZE - 4096, SEALED)));
	cr_assert(!is_let_in(hello, sizeof(hello), open("/dev/zero", O_RDWR)));
	cr_assert(!is_let_in(hello, sizeof(hello) - 1, memfd_of(SIZE, SEALED)));
	cr_assert(!is_let_in((struct hello){ .version = HOST_VERSION, .slot = SHARE_SLOT + 1 },
			     sizeof(hello), memfd_of(SIZE, SEALED)));
	cr_assert(!is_let_in((struct hello){ .version = HOST_VERSION + 1 }, sizeof(hello),
			     memfd_of(SIZE, SEALED)));
}

Test(distrust, a_shared_ports_settings_are_checked)
{
	struct uplink uplink = { .mtu = 1500 };
	struct dpv_port_attr before, after;
	struct fabric news = { 0 };
	struct exchange share;

	memset(uplink.ip, '1', sizeof(uplink.ip));
	assert_ok(dpv_query_port(pair.a.device, &before));
	for (int i = 0; i < 2; i++) {
		assert_ok(exchange_open(&share, &realm, &uplink, &news));
		cr_assert(exchange_dial(&share, slot));
		assert_ok(dpv_query_port(pair.a.device, &after));
		cr_assert_arr_eq(&before, &after, sizeof(before));
		exchange_close(&share);
		uplink = (struct uplink){ .mtu = 100, .ip = "192.0.2.1" };
	}
	expect_events(pair.a.device, NULL, 0);
}

/* The packet that a QP expects next from its peer. */
static void build_for(struct dpv_qp *qp, struct frame *frame, struct packet packet)
{
	static uint8_t payload[DPV_MTU_BYTES(DPV_MTU_4096)];
	struct route route = { .dest_qp = dpv_qp_num(qp) };
	struct header_template headers;
	struct dpv_qp_attr attr;

	assert_ok(dpv_query_qp(qp, &attr));
	route.source_ip = route.dest_ip = attr.ah_attr.grh.dgid;
	template_init(&headers, &route);
	template_set_pkey(&headers, 0xffff);
	memset(payload, 0x77, sizeof(payload));
	packet.psn = attr.rq_psn;
	packet_build(frame, &headers, &packet, &(struct span){ payload, packet.length }, 1);
	frames_seal(frame, 1);
}

/* A WRITE of 2,000 bytes that b would execute. */
static void build_write(struct frame *frame)
{
	build_for(pair.b.qp, frame,
		  (struct packet){ .opcode = SERVICE_RC + WRITE_ONLY,
				   .length = 2000,
				   .va = (uintptr_t)pair.b.bytes + 4096,
				   .rkey = dpv_mr_rkey(pair.b.mr),
				   .dma_length = 2000 });
}

Test(distrust, headers_are_copied_out_before_they_are_checked)
{
	struct link *link = pair.a.device->links.each[0];
	uint8_t bytes[FRAME_ROOM];
	struct frame frame = { .data = bytes }, received;
	struct fabric news = { 0 };
	struct exchange rogue;
	struct packet packet;
	uint8_t *in_ring;

	build_write(&frame);
	assert_ok(exchange_open(&rogue, &realm, NULL, &news));
	cr_assert(exchange_put(&rogue, slot, &frame));
	let_it_look();
	cr_assert_eq(link_receive(link, &received, 1), 1);
	in_ring = rogue.out[slot].ring->cells[0].bytes;
	memset(in_ring, 0xff, 70);
	cr_assert_eq(packet_parse(&received, &packet), FRAME_ROCE);
	cr_assert(packet.length == 2000 && packet.va == (uintptr_t)pair.b.bytes + 4096);
	in_ring[1000] ^= 1;
	cr_assert_eq(packet_parse(&received, &packet), FRAME_BAD_ICRC);
	link_release(link, &received, 1);
	exchange_close(&rogue);
}

Test(distrust, a_ring_may_hold_anything)
{
	struct prng prng = { 1 };
	uint8_t bytes[FRAME_ROOM];
	struct frame frame = { .data = bytes };
	struct fabric news = { 0 };
	struct exchange rogue;
	struct ring *ring;

	build_write(&frame);
	assert_ok(exchange_open(&rogue, &realm, NULL, &news));
	cr_assert(exchange_dial(&rogue, slot));
	ring = rogue.out[slot].ring;
	let_it_look();
	for (uint32_t position = 0; position < 50000; position++) {
		struct cell *cell = ring_cell(ring, position);
		uint32_t lengths[] = { frame.len, prng_below(&prng, 2 * FRAME_ROOM),
				       prng_below(&prng, 200), UINT32_MAX };

		memcpy(cell->bytes, bytes, frame.len);
		cell->bytes[prng_below(&prng, 70)] = prng_below(&prng, 256);
		cell->bytes[100]++; /* So that none is sound by chance. */
		cell->stamp = (uint64_t)(position + 1) << 32 | lengths[position % COUNT(lengths)];
		ring->tail = prng_below(&prng, UINT32_MAX);
		dpv_progress(pair.a.device);
	}
	cr_assert_eq(counter(pair.a.device, "rx_frames"), 50000);
	cr_assert_eq(drops(pair.a.device), 50000);
	cr_assert(is_all(pair.b.bytes, MEMBER_BYTES, 0));
	exchange_close(&rogue);
}

/* Whether a target passes on a request that has a full payload and another process's SRQ. */
static bool is_relayed(struct exchange *rogue, struct dpv_qp *target, enum operation operation)
{
	struct dpv_device *device = pair.a.device;
	uint64_t before = counter(device, "xrc_relayed");
	uint8_t bytes[FRAME_ROOM];
	struct frame frame = { .data = bytes };
	struct dpv_endpoint peer;

	assert_ok(dpv_query_endpoint(pair.a.qp, &peer));
	assert_ok(set_state(target, DPV_QPS_RESET));
	assert_ok(dpv_connect_qp(target, &peer, NULL, 0));
	build_for(target, &frame,
		  (struct packet){ .opcode = SERVICE_XRC + operation,
				   .context = (slot ^ 1) << QP_SLOT_SHIFT | 2,
				   .length = DPV_MTU_BYTES(DPV_MTU_4096) });
	cr_assert(exchange_put(rogue, slot, &frame));
	let_it_look();
	settle(device);
	return counter(device, "xrc_relayed") > before;
}

/* With an atomic's headers and the relay's, it would be longer than any frame. */
Test(distrust, a_payload_is_relayed_only_if_its_opcode_has_one)
{
	FILE *file = tmpfile();
	struct dpv_qp_init_attr init = { .qp_type = DPV_QPT_XRC_RECV,
					 .xrcd = dpv_open_xrcd(pair.a.device, fileno(file)) };
	struct dpv_qp *target = dpv_create_qp(pair.a.pd, &init);
	struct fabric news = { 0 };
	struct exchange rogue;

	fclose(file);
	assert_ok(exchange_open(&rogue, &realm, NULL, &news));
	cr_assert(is_relayed(&rogue, target, WRITE_ONLY_IMM));
	cr_assert_not(is_relayed(&rogue, target, FETCH_ADD));
	cr_assert_not(is_relayed(&rogue, target, READ_REQUEST));
	cr_assert_not(is_relayed(&rogue, target, FLUSH));
	exchange_close(&rogue);
	assert_ok(dpv_destroy_qp(target));
	assert_ok(dpv_close_xrcd(init.xrcd));
}

Test(distrust, a_receiver_may_claim_any_tail)
{
	struct fabric news = { 0 };
	struct exchange rogue;
	struct dpv_endpoint peer;
	struct prng prng = { 2 };
	struct end sender;

	assert_ok(exchange_open(&rogue, &realm, NULL, &news));
	end_open(&sender, pair.a.device,
		 &(struct setup){ .bytes = MEMBER_BYTES, .qp.qp_type = DPV_QPT_UC });
	assert_ok(dpv_query_endpoint(sender.qp, &peer));
	peer.qp_num = rogue.hello.slot << QP_SLOT_SHIFT | 2;
	assert_ok(dpv_connect_qp(sender.qp, &peer, NULL, 0));
	for (int round = 0; round < 8; round++) {
		assert_ok(post(&sender, &sender, DPV_WR_SEND, 0, MEMBER_BYTES));
		expect_status(&sender, DPV_WC_SUCCESS);
		exchange_look(&rogue);
		cr_assert_eq(rogue.in_count, 1);
		rogue.in[0]->ring->tail =
			round % 2 ? prng_below(&prng, UINT32_MAX) : 256 * round + 250U;
	}
	end_close(&sender);
	exchange_close(&rogue);
}

/* It exits with 0 if the device turned it away, both when it called and when it was called. */
static _Noreturn void be_another_user(int pipe, unsigned int own_slot)
{
	const struct name theirs = name_in(&realm, "%u", slot),
			  own = name_in(&realm, "%u", own_slot);
	const struct hello hello = { .version = HOST_VERSION, .slot = own_slot };
	struct pollfd watched = { .events = POLLIN };
	int memfd, caller;
	char byte;

	if (setuid(NOBODY) || !ring_create(&memfd))
		_exit(2);
	watched.fd = socket_bound(SOCK_SEQPACKET, &own);
	caller = socket_connected(&theirs);
	/* It may be turned away before it has spoken. */
	socket_send(caller, &hello, sizeof(hello), memfd);
	if (caller < 0 || write(pipe, "", 1) != 1 ||
	    poll(&watched, 1, PATIENCE_SECONDS * 1000) != 1)
		_exit(3);
	watched.fd = socket_accepted(watched.fd);
	poll(&watched, 1, PATIENCE_SECONDS * 1000);
	_exit(recv(watched.fd, &byte, 1, 0) != 0 || !is_hung_up(caller));
}

Test(distrust, another_user_can_neither_send_nor_receive)
{
	unsigned int own_slot = (slot + 1) % SLOTS;
	struct work work;
	struct end sender;
	int fds[2];
	pid_t child;
	char ready;

	if (geteuid())
		cr_skip_test("only root can start a process of another user");
	assert_ok(pipe(fds));
	child = fork_child();
	if (!child)
		be_another_user(fds[1], own_slot);
	close(fds[1]);
	cr_assert_eq(read(fds[0], &ready, 1), 1);
	let_it_look();
	end_open(&sender, pair.a.device, &(struct setup){ .qp.qp_type = DPV_QPT_UD });
	assert_ok(dpv_connect_qp(sender.qp, NULL, NULL, 0));
	prepare(&work, &sender, &sender, DPV_WR_SEND, 0, 1);
	work.wr.wr.ud.remote_qpn = own_slot << QP_SLOT_SHIFT | 2;
	assert_ok(submit(&sender, &work));
	expect_status(&sender, DPV_WC_SUCCESS);
	cr_assert_eq(await_child(child), 0);
	cr_assert_eq(counter(pair.a.device, "tx_no_process"), 1);
	end_close(&sender);
}
