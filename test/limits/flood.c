/* SPDX-License-Identifier: BSD-3-Clause */
#include "flood.h"

#include "link/fabric.h"
#include "util/clock.h"

enum { BYSTANDER_BYTES = 32 * KIB, FRAMES_PER_CHECK = 512 };

struct dpv_cm_id *listener;

static struct side sides[HOSTS];
static struct end ends[HOSTS];
static uint32_t unsettled;
static size_t heap_at_first;

/* Millions of frames pass through the heap. A smaller quarantine spares most page faults. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "quarantine_size_mb=16";
}

static int claim_port(struct fabric *fabric, uint32_t service_id)
{
	(void)fabric, (void)service_id;
	return 0;
}

static void release_port(struct fabric *fabric, uint32_t service_id)
{
	(void)fabric, (void)service_id;
}

static int want_groups(struct fabric *fabric, bool wanted)
{
	(void)fabric, (void)wanted;
	return 0;
}

static void refresh(struct fabric *fabric)
{
	(void)fabric;
}

static struct end end_of(const struct side *side)
{
	struct dpv_mr *mr = dpv_alloc_mr(side->host->pd, 2 * BYSTANDER_BYTES, ALL_ACCESS);

	cr_assert(mr, "%s", dpv_last_error());
	return (struct end){ .qp = side->qp, .mr = mr, .bytes = dpv_mr_addr(mr) };
}

/* It writes the first half of the server's memory, and reads the second. */
static void bystander_start(void)
{
	static uint64_t seed;

	fill_pattern(ends[CLIENT].bytes, BYSTANDER_BYTES, ++seed);
	fill_pattern(ends[SERVER].bytes + BYSTANDER_BYTES, BYSTANDER_BYTES, ++seed);
	assert_ok(post(&ends[CLIENT], &ends[SERVER], DPV_WR_RDMA_WRITE, 0, BYSTANDER_BYTES));
	assert_ok(post(&ends[CLIENT], &ends[SERVER], DPV_WR_RDMA_READ, BYSTANDER_BYTES,
		       BYSTANDER_BYTES));
}

void flood_settle(void)
{
	bystander_start();
	net_run(0);
	for (int i = 0; i < 2; i++)
		cr_assert_eq(await_wc(client, server).status, DPV_WC_SUCCESS);
	cr_assert(!memcmp(ends[CLIENT].bytes, ends[SERVER].bytes, 2 * BYSTANDER_BYTES));
	unsettled = 0;
}

void flood_open(void)
{
	static const struct fabric_ops ops = { claim_port, release_port, want_groups, refresh };
	static struct fabric fabric = { .ops = &ops, .id = 1 };

	net = (struct net){ .now = SEC, .fabric = &fabric };
	net_start(CLIENT, MAX_LINK_MTU);
	net_start(SERVER, MAX_LINK_MTU);
	listener = new_listener(server, 0, 0);
	sides[CLIENT] = dial(0, NULL);
	sides[SERVER] = answer();
	for (int host = 0; host < HOSTS; host++)
		ends[host] = end_of(&sides[host]);
	flood_settle();
	heap_at_first = heap_bytes();
}

void flood_close(void)
{
	flood_settle();
	for (int host = 0; host < HOSTS; host++) {
		side_close(&sides[host]);
		assert_ok(dpv_dereg_mr(ends[host].mr));
	}
	assert_ok(dpv_cm_destroy_id(listener));
	net_close();
}

void check_growth(size_t bytes, int line)
{
	size_t now = heap_bytes();

	cr_assert_leq(now, heap_at_first + bytes + HEAP_SLACK, "line %d: %zu bytes more, not %zu",
		      line, now - heap_at_first, bytes);
}

union dpv_gid mock_gid(uint32_t mock)
{
	return (union dpv_gid){ .raw = { 0x20, 0x01, 0x0d, 0xb8, [12] = 1, mock >> 16, mock >> 8,
					 mock } };
}

struct route mock_route(uint32_t mock)
{
	struct route route = { .source_mac = { 2, 1, 0, mock >> 16, mock >> 8, mock },
			       .source_ip = mock_gid(mock) };

	assert_ok(dpv_parse_gid("2001:db8::2", &route.dest_ip));
	return route;
}

void mock_send_frame(const struct frame *frame)
{
	net_inject(frame);
	if (++unsettled == FRAMES_PER_CHECK)
		flood_settle();
}

void mock_send(struct route route, struct packet packet)
{
	static const uint8_t server_mac[MAC_LEN] = { 2, 0, 0, 0, 0, SERVER + 1 };
	const struct span payload = { (uint8_t *)packet.payload, packet.length };
	uint8_t bytes[FRAME_ROOM];
	struct frame frame = { .data = bytes };
	struct header_template headers;

	route.dest_qp = packet.dest_qp;
	packet.pkey = 0xffff;
	template_init(&headers, &route);
	template_set_mac(&headers, mac_pack(server_mac));
	template_set_pkey(&headers, packet.pkey);
	packet_build(&frame, &headers, &packet, &payload, payload.len != 0);
	frames_seal(&frame, 1);
	mock_send_frame(&frame);
}

void connect_to_mock(struct dpv_qp *qp)
{
	const struct dpv_endpoint mock = { .gid = mock_gid(0), .qp_num = MOCK_QP, .psn = MOCK_PSN };
	const struct dpv_qp_attr attr = { .ah_attr.grh.sgid_index = 1 };

	cr_assert(qp, "%s", dpv_last_error());
	assert_ok(dpv_set_neighbour(server->device, &mock.gid, mock_route(0).source_mac));
	assert_ok(dpv_connect_qp(qp, &mock, &attr, DPV_QP_AV));
}

void expect_service(void)
{
	struct side a = dial(0, NULL), b = answer();

	send_word(&a, &b, NULL);
	assert_ok(dpv_cm_disconnect(a.id));
	expect(client, DISCONNECTED, 0);
	expect(server, DISCONNECTED, 0);
	side_close(&a);
	side_close(&b);
}
