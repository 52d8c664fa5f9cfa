/* SPDX-License-Identifier: BSD-3-Clause */
#include "rig.h"

#include <stdio.h>
#include <time.h>

enum { NUMBER_AT = DPV_NET_MIN_FRAME, PATTERN_AT = NUMBER_AT + sizeof(uint32_t) };

const uint8_t broadcast[MAC] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };
const uint8_t group[MAC] = { 0x01, 0x00, 0x5e, 0, 0, 1 };
const uint8_t other_group[MAC] = { 0x01, 0x00, 0x5e, 0, 0, 2 };
const uint8_t stranger[MAC] = { 0x02, 0, 0, 0, 0, 0x99 };

struct rig rig;

static pthread_mutex_t notices_lock = PTHREAD_MUTEX_INITIALIZER;
static char notices[1 << 16];

void check_failure(int result, int code, const char *words, const char *call)
{
	cr_assert_eq(result, -code, "%s gave %d, not %d: %s", call, result, -code,
		     dpv_last_error());
	cr_assert(strstr(dpv_last_error(), words), "%s: '%s' lacks '%s'", call, dpv_last_error(),
		  words);
}

double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void note(void *context, const char *sentence)
{
	size_t used;

	(void)context;
	pthread_mutex_lock(&notices_lock);
	used = strlen(notices);
	snprintf(notices + used, sizeof(notices) - used, "%s\n", sentence);
	pthread_mutex_unlock(&notices_lock);
}

bool noticed(const char *words)
{
	char *found;

	pthread_mutex_lock(&notices_lock);
	found = strstr(notices, words);
	if (found)
		memset(found, '_', strlen(words));
	pthread_mutex_unlock(&notices_lock);
	return found;
}

struct dpv_device *open_device(void)
{
	char port[32];
	const struct dpv_device_config config = { .port = port,
						  .progress = rig.progress,
						  .faults = rig.faults };
	struct dpv_device *device;

	snprintf(port, sizeof(port), "host,name=net-%d", (int)getpid());
	device = dpv_open_device(&config);
	cr_assert(device, "%s", dpv_last_error());
	return device;
}

void serve(struct dpv_net_controller_attr attr)
{
	if (!rig.device)
		rig.device = open_device();
	attr.address = rig.address;
	attr.notice = note;
	rig.controller = dpv_net_serve(rig.device, &attr);
	cr_assert(rig.controller, "%s", dpv_last_error());
	assert_ok(dpv_cm_parse_addr("127.0.0.1", controller_info().address.port, &rig.address));
}

void stop_serving(void)
{
	assert_ok(dpv_net_controller_close(rig.controller));
	rig.controller = NULL;
}

struct dpv_net_controller_info controller_info(void)
{
	struct dpv_net_controller_info info;

	assert_ok(dpv_net_controller_query(rig.controller, &info));
	return info;
}

static uint8_t pattern(uint32_t number, size_t length, size_t offset)
{
	return (uint8_t)(number * 7 + length * 3 + offset + (offset >> 8));
}

uint32_t make_frame(uint8_t *frame, const uint8_t *to, const uint8_t *from, size_t length)
{
	static uint32_t number;

	number++;
	memcpy(frame, to, MAC);
	memcpy(frame + MAC, from, MAC);
	frame[2 * MAC] = 0x88;
	frame[2 * MAC + 1] = 0xb5;
	memcpy(frame + NUMBER_AT, &number, sizeof(number));
	for (size_t i = PATTERN_AT; i < length; i++)
		frame[i] = pattern(number, length, i);
	return number;
}

uint32_t frame_number(const uint8_t *frame, size_t length)
{
	uint32_t number;

	if (length <= PATTERN_AT)
		return 0;
	memcpy(&number, frame + NUMBER_AT, sizeof(number));
	for (size_t i = PATTERN_AT; i < length; i++)
		if (frame[i] != pattern(number, length, i))
			return 0;
	return number;
}

static void receive(struct dpv_net *net, void *context, const struct iovec *frames, uint32_t count)
{
	struct station *station = context;

	(void)net;
	while (station->is_blocked)
		usleep(1000);
	for (uint32_t i = 0; i < count; i++) {
		uint32_t number = frame_number(frames[i].iov_base, frames[i].iov_len);

		station->damaged += !number;
		station->out_of_order += number <= station->latest;
		station->frames++;
		station->previous = station->latest;
		station->latest = number;
	}
}

static void watch(struct dpv_net *net, void *context, const struct dpv_net_info *info)
{
	(void)net;
	((struct station *)context)->has_carrier = info->carrier;
}

struct dpv_net_attr station_attr(struct station *station)
{
	if (!station->device)
		station->device = open_device();
	return (struct dpv_net_attr){
		.receive = receive, .changed = watch, .notice = note, .context = station
	};
}

void attach(struct station *station)
{
	const struct dpv_net_attr attr = station_attr(station);

	station->net = dpv_net_open(station->device, &rig.address, &attr);
	cr_assert(station->net, "%s", dpv_last_error());
	memcpy(station->mac, station_info(station).mac, MAC);
}

struct dpv_net_info station_info(const struct station *station)
{
	struct dpv_net_info info;

	assert_ok(dpv_net_query(station->net, &info));
	return info;
}

static void close_station(struct station *station)
{
	station->is_blocked = false;
	if (station->net)
		assert_ok(dpv_net_close(station->net));
	if (station->device)
		assert_ok(dpv_close_device(station->device));
	cr_assert_eq(station->damaged, 0);
}

void close_rig(void)
{
	close_station(&rig.a);
	close_station(&rig.b);
	close_station(&rig.c);
	if (rig.controller)
		stop_serving();
	if (rig.device)
		assert_ok(dpv_close_device(rig.device));
	memset(&rig, 0, sizeof(rig));
}

uint32_t send_frame(struct station *sender, const uint8_t *to, const uint8_t *from, size_t length)
{
	static uint8_t frame[JUMBO];
	uint32_t number = make_frame(frame, to, from, length);

	AWAIT(!dpv_net_wait_for_room(sender->net, PATIENCE_SECONDS * 1000) &&
	      dpv_net_send(sender->net, &(struct iovec){ frame, length }, 1) == 1);
	return number;
}

/* Whether the broadcast behind a frame has come soon. If not, a reconnection may have lost both. */
static bool try_path(struct station *sender, struct station *receiver, const uint8_t *to,
		     const uint8_t *from, uint32_t *number)
{
	uint32_t marker;

	*number = send_frame(sender, to, from, SHORT);
	marker = send_frame(sender, broadcast, sender->mac, SHORT);
	for (int i = 0; i < 500 && receiver->latest != marker; i++)
		usleep(1000);
	return receiver->latest == marker;
}

bool carries_from(struct station *sender, struct station *receiver, const uint8_t *to,
		  const uint8_t *from)
{
	uint32_t number;

	AWAIT(try_path(sender, receiver, to, from, &number));
	return receiver->previous == number;
}

bool carries(struct station *sender, struct station *receiver, const uint8_t *to)
{
	return carries_from(sender, receiver, to, sender->mac);
}
