/* SPDX-License-Identifier: BSD-3-Clause */
/* The small data structures and tables, each by itself. */
#include <stdlib.h>

#include "drivers.h"
#include "fixture.h"
#include "queue/completion_queue.h"
#include "queue/work_queue.h"
#include "transport/early.h"
#include "util/id_pool.h"
#include "util/map.h"
#include "util/prng.h"
#include "util/timers.h"
#include "wire/aeth.h"

Test(containers, timers_keep_the_earliest_first)
{
	enum { COUNT = 50 };
	struct timer all[COUNT];
	struct prng prng = { 1 };
	struct timers timers;

	assert_ok(timers_init(&timers, COUNT));
	for (int i = 0; i < COUNT; i++)
		all[i].when = NEVER;
	for (int round = 0; round < 20000; round++) {
		struct timer *timer = &all[prng_below(&prng, COUNT)];
		uint64_t earliest = NEVER;

		if (timers.count && prng_chance(&prng, 0.3))
			timer = timers_first(&timers);
		timer_set(&timers, timer, prng_chance(&prng, 0.4) ? NEVER : prng_below(&prng, 500));
		for (int i = 0; i < COUNT; i++)
			earliest = all[i].when < earliest ? all[i].when : earliest;
		cr_assert_eq(timers_next(&timers), earliest);
	}
	timers_fini(&timers);
}

Test(containers, numbers_are_reused_last_and_oldest_first)
{
	static const uint32_t expected[] = { 5, 4, 2, 0 };
	struct id_pool pool;

	assert_ok(id_pool_init(&pool, 2, 6));
	for (uint32_t id = 2; id <= 4; id++)
		cr_assert_eq(id_pool_take(&pool), id);
	id_pool_return(&pool, 4);
	id_pool_return(&pool, 2);
	for (int i = 0; i < 4; i++)
		cr_assert_eq(id_pool_take(&pool), expected[i]);
	id_pool_fini(&pool);
}

static void check_map(bool use_eal)
{
	enum { CAPACITY = 1024 };
	struct map *map = map_create(sizeof(uint32_t), CAPACITY, use_eal);

	cr_assert(map);
	/* Several times its capacity passes through it, so a slot that is never freed shows. */
	for (uint32_t key = 0; key < 5 * CAPACITY; key++) {
		uint32_t *value = malloc(sizeof(*value)), oldest = key - CAPACITY;

		*value = key;
		if (key >= CAPACITY) {
			uint32_t *old = map_find(map, &oldest);

			cr_assert_eq(map_add(map, &key, value), -ENOSPC);
			cr_assert(old && *old == oldest);
			map_remove(map, &oldest);
			cr_assert_null(map_find(map, &oldest));
			free(old);
		}
		assert_ok(map_add(map, &key, value));
	}
	map_destroy(map);
}

Test(containers, map_without_eal)
{
	check_map(false);
}

Test(containers, map_on_rte_hash)
{
	struct link *link = ethdev_open("net_null0", NULL, 1);

	cr_assert(link && link->info.uses_eal, "%s", dpv_last_error());
	check_map(true);
	assert_ok(link_close(link));
}

Test(containers, queues_keep_their_depth_as_indexes_wrap)
{
	struct completion_queue cq;
	struct work_queue wq;
	struct dpv_wc wc[4];

	cr_assert(cq_init(&cq, 3, false) == 0 && wq_init(&wq, &cq, 3, 8, false) == 0);
	wq.head = wq.tail = UINT32_MAX - 10;
	cq.head = cq.tail = UINT32_MAX - 10;
	for (int round = 0; round < 8; round++) {
		uint32_t first = wq_open(&wq), head = first;

		while (wq_has_room(&wq, head))
			head++;
		cr_assert(head == first + 3 && !wq_oldest(&wq));
		wq_close(&wq, head);
		for (uint32_t i = first; i != head; i++) {
			cr_assert_eq(wq_oldest(&wq), wq_slot(&wq, i));
			wq_complete(&wq, &(struct dpv_wc){ .wr_id = i }, false);
		}
		cr_assert_not(wq_has_room(&wq, head));
		cr_assert_eq(cq_take(&cq, 4, wc), 3);
		cr_assert(wc[0].wr_id == first && wc[2].wr_id == head - 1 && !cq_overflowed(&cq));
	}
	wq_fini(&wq);
	cq_fini(&cq);
}

Test(aeth, credit_and_rnr_codes_match_the_specification)
{
	static const uint32_t credits[31] = { 0,    1,    2,    3,     4,     6,     8,    12,
					      16,   24,   32,   48,    64,    96,    128,  192,
					      256,  384,  512,  768,   1024,  1536,  2048, 3072,
					      4096, 6144, 8192, 12288, 16384, 24576, 32768 };
	static const uint32_t rnr_us[32] = { 655360, 10,     20,     30,    40,    60,    80,
					     120,    160,    240,    320,   480,   640,   960,
					     1280,   1920,   2560,   3840,  5120,  7680,  10240,
					     15360,  20480,  30720,  40960, 61440, 81920, 122880,
					     163840, 245760, 327680, 491520 };

	for (uint8_t code = 0; code < 32; code++)
		cr_assert_eq(rnr_timer_ns(code), rnr_us[code] * UINT64_C(1000));
	for (uint8_t code = 0; code < 31; code++) {
		cr_assert_eq(credits_decode(code), credits[code]);
		cr_assert_eq(credits_encode(credits[code]), code);
		cr_assert_eq(credits_encode(code < 30 ? credits[code + 1] - 1 : UINT32_MAX), code);
	}
}

static bool hold(struct early_pool *pool, struct early *early, uint32_t missing, uint32_t ahead)
{
	const struct packet packet = { .payload = (uint8_t *)&ahead, .length = sizeof(ahead) };

	return early_add(pool, early, &packet, missing, ahead);
}

Test(early, packets_come_out_in_order_once_and_across_the_wrap)
{
	const uint32_t missing = UINT32_MAX - 2, aheads[] = { 5, 1, EARLY_REACH, 3, 2, 4 };
	struct early early = { 0 };
	struct early_pool pool;
	uint64_t evictions = 0;

	early_pool_init(&pool, &evictions);
	for (size_t i = 0; i < COUNT(aheads); i++)
		cr_assert(hold(&pool, &early, missing, aheads[i]) &&
			  !hold(&pool, &early, missing, aheads[i]));
	cr_assert(!hold(&pool, &early, missing, EARLY_REACH + 1));
	cr_assert_null(early_take(&pool, &early, missing));
	cr_assert_eq(early_drop_before(&pool, &early, missing + 2), 1);
	for (uint32_t ahead = 2; ahead <= 5; ahead++) {
		struct held_packet *held = early_take(&pool, &early, missing + ahead);

		cr_assert(held && !memcmp(held->packet.payload, &ahead, sizeof(ahead)));
		held_free(&pool.packets, held);
	}
	cr_assert_eq(early_first(&early)->psn, missing + EARLY_REACH);
	cr_assert_eq(early_clear(&pool, &early), 1);
	cr_assert(TAILQ_EMPTY(&pool.holders));
	early_pool_fini(&pool);
}

Test(early, a_full_pool_takes_from_whoever_has_waited_longest)
{
	enum { FULL = MAX_EARLY_PACKETS / EARLY_REACH };
	struct early earlies[FULL + 1] = { 0 };
	struct early_pool pool;
	uint64_t evictions = 0;

	early_pool_init(&pool, &evictions);
	for (int i = 0; i <= FULL; i++)
		for (uint32_t ahead = 1; ahead <= EARLY_REACH; ahead++)
			cr_assert(hold(&pool, &earlies[i], 0, ahead));
	cr_assert_eq(pool.packets.made, MAX_EARLY_PACKETS);
	cr_assert_eq(evictions, EARLY_REACH);
	for (int i = 0; i <= FULL; i++) {
		cr_assert_eq(!early_first(&earlies[i]), !i);
		early_clear(&pool, &earlies[i]);
	}
	early_pool_fini(&pool);
}
