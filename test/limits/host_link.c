/* SPDX-License-Identifier: BSD-3-Clause */
/* A mock process that connects to a member of our own host link, and never says hello. */
#include "../unit/fixture.h"
#include "holdings.h"
#include "host/realm.h"
#include "wire/slot.h"

enum { RINGS = 192, BEYOND = 50, BYTES = 65536 };

static struct dpv_device *devices[3];

static void move_all(void)
{
	for (size_t i = 0; i < COUNT(devices); i++)
		dpv_progress(devices[i]);
}

static struct pair connect_devices(struct dpv_device *a, struct dpv_device *b)
{
	const struct setup setup = { 0 };
	struct pair pair;

	end_open(&pair.a, a, &setup);
	end_open(&pair.b, b, &setup);
	ends_connect(&pair.a, &pair.b, &setup);
	return pair;
}

static void check_write(struct pair *pair)
{
	static uint64_t seed;
	double limit = seconds() + PATIENCE_SECONDS;
	struct dpv_wc wc = { .status = DPV_WC_WR_FLUSH_ERR };

	fill_pattern(pair->a.bytes, BYTES, ++seed);
	assert_ok(post(&pair->a, &pair->b, DPV_WR_RDMA_WRITE, 0, BYTES));
	while (!dpv_poll_cq(pair->a.cq, 1, &wc) && seconds() < limit)
		move_all();
	cr_assert_eq(wc.status, DPV_WC_SUCCESS);
	cr_assert(!memcmp(pair->a.bytes, pair->b.bytes, BYTES));
}

Test(host_link, callers_are_bounded_and_their_places_are_freed)
{
	int callers[RINGS + BEYOND], descriptors;
	struct pair old, late;
	struct realm realm;
	struct name name;

	for (size_t i = 0; i < COUNT(devices); i++)
		devices[i] = open_device(&(struct setup){ .device.log = "error" });
	old = connect_devices(devices[1], devices[0]);
	late = connect_devices(devices[2], devices[0]);
	check_write(&old);
	assert_ok(realm_parse(&realm, own_host_link(), false));
	name = name_in(&realm, "%u", dpv_qp_num(old.b.qp) >> QP_SLOT_SHIFT);

	descriptors = open_descriptors();
	for (size_t i = 0; i < COUNT(callers); i++) {
		cr_assert_geq(callers[i] = socket_connected(&name), 0);
		check_write(&old);
	}
	/* The first peer has one of the places. */
	await_counter(devices[0], "rx_no_room", BEYOND + 1);
	cr_assert_eq(open_descriptors() - descriptors, (int)COUNT(callers) + RINGS - 1);

	for (size_t i = 0; i < COUNT(callers); i++)
		socket_close(callers[i]);
	check_write(&late);
	/* Each end of the new pair has two. */
	cr_assert_eq(open_descriptors() - descriptors, 4);
	end_close(&late.a);
	end_close(&late.b);
	assert_ok(dpv_close_device(devices[2]));
	pair_close(&old);
}
