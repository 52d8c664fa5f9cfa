/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * netbench ADDRESS SIZE SECONDS: the frames a second that one host gets from another through the
 * controller at ADDRESS. Both are on the device that the DPV_ variables describe.
 */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <dpverbs/net.h>

#include "timing.h"

enum {
	/* Frames on their way. Few enough that no ring fills, so that none is lost. */
	WINDOW = 256,
	BURST = 32,
	OPEN_ATTEMPTS = 5,
	PATIENCE_SECONDS = 10,
};

static const uint8_t header[] = { 2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1, 0x88, 0xb5 };

static struct {
	struct dpv_net *sender;
	uint8_t source[FOOTPRINT + DPV_NET_MAX_FRAME(DPV_NET_MAX_MTU)];
	size_t size, offset;
	uint64_t sent;
	_Atomic uint64_t received, wrong;
} bench;

static void fill_window(void)
{
	struct iovec frames[BURST];
	int taken = BURST;

	while (taken == BURST && bench.sent + BURST <= bench.received + WINDOW) {
		for (int i = 0; i < BURST; i++) {
			frames[i] = (struct iovec){ bench.source + bench.offset, bench.size };
			bench.offset = bench.offset < FOOTPRINT - bench.size
					       ? bench.offset + bench.size
					       : 0;
		}
		taken = dpv_net_send(bench.sender, frames, BURST);
		bench.sent += taken > 0 ? taken : 0;
	}
}

/* Each arrival makes room for more, so one thread does the work of both hosts. */
static void receive(struct dpv_net *net, void *context, const struct iovec *frames, uint32_t count)
{
	(void)net;
	(void)context;
	for (uint32_t i = 0; i < count; i++)
		if (frames[i].iov_len != bench.size ||
		    memcmp(frames[i].iov_base, header, sizeof(header)) != 0)
			bench.wrong++;
	bench.received += count;
	fill_window();
}

/* A memif link takes a moment to come up. */
static struct dpv_net *attach(struct dpv_device *device, const struct dpv_cm_addr *controller,
			      const uint8_t *mac, dpv_net_receiver *receiver)
{
	struct dpv_net_attr attr = { .receive = receiver };
	struct dpv_net *net = NULL;

	memcpy(attr.mac, mac, sizeof(attr.mac));
	for (int i = 0; i < OPEN_ATTEMPTS && !net; i++)
		net = dpv_net_open(device, controller, &attr);
	CHECK(net);
	return net;
}

static double measure(double seconds)
{
	uint64_t before;
	double start;

	for (size_t offset = 0; offset < FOOTPRINT; offset += bench.size)
		memcpy(bench.source + offset, header, sizeof(header));
	bench.sent = 1;
	CHECK(dpv_net_send(bench.sender, &(struct iovec){ bench.source, bench.size }, 1) == 1);
	usleep((useconds_t)(seconds / 5 * 1e6));
	start = now();
	before = bench.received;
	/* On a slow machine a short turn may see nothing arrive. */
	do
		usleep((useconds_t)(seconds * 1e6));
	while (bench.received == before && now() < start + PATIENCE_SECONDS);
	return (double)(bench.received - before) / (now() - start);
}

int main(int argc, char **argv)
{
	struct dpv_cm_addr controller;
	struct dpv_device *device;
	struct dpv_net_info info;
	struct dpv_net *receiver;
	double rate;

	bench.size = argc == 4 ? strtoul(argv[2], NULL, 10) : 0;
	if (bench.size < DPV_NET_MIN_FRAME || bench.size > DPV_NET_MAX_FRAME(DPV_NET_MAX_MTU))
		errx(2, "usage: netbench ADDRESS SIZE SECONDS");
	device = dpv_open_device(NULL);
	CHECK(device && !dpv_cm_parse_addr(argv[1], DPV_NET_PORT, &controller));
	bench.sender = attach(device, &controller, header + sizeof(info.mac), NULL);
	receiver = attach(device, &controller, header, receive);
	rate = measure(strtod(argv[3], NULL));
	CHECK(!dpv_net_query(receiver, &info) && !dpv_net_close(receiver) &&
	      !dpv_net_close(bench.sender) && !dpv_close_device(device));
	printf("{\"frames_per_second\": %.0f, \"errors\": %" PRIu64 "}\n", rate,
	       bench.wrong + info.missed + info.reconnects);
	return 0;
}
