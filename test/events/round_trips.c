/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two threads play ping-pong. Each sends first and arms afterwards, so the answer races the arming,
 * and one lost wake-up stops the game for good.
 */
#include "rig.h"
#include "util/prng.h"

/* In each of the three progress modes. */
enum { ROUND_TRIPS = 200000 / 3 + 1 };

struct player {
	struct end end;
	struct player *peer;
	struct dpv_comp_channel *channel;
	struct prng prng;
	int received;
	int sent;
	int wake_ups;
	int error;
};

static struct player a, b;
static atomic_int callback_finished;

static void serve(struct player *player)
{
	if (player->sent++ < ROUND_TRIPS)
		player->error = send_empty(&player->end, &player->peer->end, 0, 0);
}

static bool answer(struct player *player)
{
	struct dpv_wc wc;
	int count = dpv_poll_cq(player->end.cq, 1, &wc);

	if (count < 0 || (count && wc.status))
		player->error = -EIO;
	if (!count || player->error)
		return false;
	player->received++;
	serve(player);
	return true;
}

/* Delays of every magnitude up to that of a wake-up sweep the arming across the arrival. */
static void dither(struct prng *prng)
{
	uint64_t random = prng_next(prng);

	for (volatile unsigned int spins = random % 16384 >> (random >> 61); spins; spins--)
		;
}

static void play_until_armed(struct player *player)
{
	do {
		dither(&player->prng);
		dpv_req_notify_cq(player->end.cq, 0);
	} while (answer(player));
}

static void *play(void *arg)
{
	struct player *player = arg;
	struct dpv_cq *cq;

	play_until_armed(player);
	while (player->received < ROUND_TRIPS && !player->error) {
		player->error = dpv_get_cq_event(player->channel, &cq, PATIENCE_MS);
		player->wake_ups++;
		answer(player);
		play_until_armed(player);
	}
	return NULL;
}

static void play_on_call(struct dpv_cq *cq, void *context)
{
	struct player *player = context;

	(void)cq;
	player->wake_ups++;
	answer(player);
	play_until_armed(player);
	callback_finished = player->received == ROUND_TRIPS;
}

static void seat(struct player *player, struct player *peer, struct dpv_device *device,
		 dpv_cq_callback *callback)
{
	struct setup setup = { .cq = { .callback = callback, .cq_context = player } };

	if (!callback)
		setup.cq.channel = player->channel = dpv_create_comp_channel(device);
	player->peer = peer;
	end_open(&player->end, device, &setup);
	assert_ok(dpv_req_notify_cq(player->end.cq, 0));
}

static void leave(struct player *player)
{
	end_close(&player->end);
	if (player->channel)
		assert_ok(dpv_destroy_comp_channel(player->channel));
}

static void play_game(enum dpv_progress_mode mode, dpv_cq_callback *callback)
{
	/* No timeout, so no timer hides a worker that has missed its own wake-up. */
	const struct setup setup = { .device.progress = mode, .mask = DPV_QP_TIMEOUT };
	struct dpv_device *device = open_device(&setup);
	pthread_t thread = 0;

	seat(&a, &b, device, NULL);
	seat(&b, &a, device, callback);
	ends_connect(&a.end, &b.end, &setup);
	if (!callback)
		thread = spawn(play, &b);
	serve(&a);
	play(&a);
	cr_assert(!a.error, "%s after %d round trips", strerror(-a.error), a.received);
	if (callback)
		await_count(&callback_finished, 1);
	else
		pthread_join(thread, NULL);
	leave(&b);
	leave(&a);
	assert_ok(dpv_close_device(device));
	cr_assert(!b.error && b.received == ROUND_TRIPS);
	cr_assert(a.wake_ups && b.wake_ups);
}

TestInEachMode(round_trips, on_channels)
{
	play_game(mode, NULL);
}

TestInEachMode(round_trips, with_a_callback)
{
	play_game(mode, play_on_call);
}
