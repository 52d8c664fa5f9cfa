/* SPDX-License-Identifier: BSD-3-Clause */
/* Many connections, one after another and all at once. */
#include <sys/resource.h>

#include "holdings.h"
#include "side.h"

enum { DESCRIPTORS = 1024 };

/* It ends once the closed ids have stopped lingering. */
static void cycle(int times)
{
	for (int i = 0; i < times; i++) {
		struct side a = dial(0, NULL), b = answer();

		send_word(&a, &b, NULL);
		assert_ok(dpv_cm_disconnect(i % 2 ? a.id : b.id));
		expect(client, DISCONNECTED, 0);
		expect(server, DISCONNECTED, 0);
		side_close(&a);
		side_close(&b);
	}
	net_run(11000);
}

TestSuite(scale, .init = net_open, .fini = net_close);

Test(scale, ten_thousand_cycles_leak_nothing)
{
	enum { CYCLES = 10000 };
	struct dpv_cm_id *listener = new_listener(server, 0, 0);
	int descriptors = open_descriptors();
	size_t bytes;
	long buffers;

	cycle(100);
	bytes = heap_bytes();
	buffers = net.buffers;
	cycle(CYCLES);
	/* Each device keeps a varying number of empty buffers in hand. */
	cr_assert_leq(net.buffers, buffers + 128);
	bytes += (net.buffers - buffers) * FRAME_ROOM;
	cr_assert_lt(heap_bytes(), bytes + 8UL * CYCLES, "%zu became %zu", bytes, heap_bytes());
	cr_assert_eq(open_descriptors(), descriptors);
	assert_ok(dpv_cm_destroy_id(listener));
}

Test(scale, a_listener_holds_more_connections_than_descriptors)
{
	enum { CONNECTIONS = 5000 };
	static struct side as[CONNECTIONS], bs[CONNECTIONS];
	struct dpv_cm_id *listener = new_listener(server, 0, 0);

	assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ DESCRIPTORS, DESCRIPTORS }));
	for (int i = 0; i < CONNECTIONS; i++) {
		as[i] = dial(0, NULL);
		bs[i] = answer();
	}
	for (int i = 0; i < CONNECTIONS; i++) {
		send_word(&as[i], &bs[i], NULL);
		side_close(&as[i]);
		cr_assert_eq(expect(server, DISCONNECTED, 0), bs[i].id);
		side_close(&bs[i]);
	}
	assert_ok(dpv_cm_destroy_id(listener));
}
