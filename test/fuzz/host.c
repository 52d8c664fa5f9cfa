/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The real host link, under a name of this process's own. The device's peer is another member, who
 * sends its frames back, and writes anything into the rings between them.
 */
#include <stdio.h>
#include <unistd.h>

#include "drivers.h"
#include "host/host.h"
#include "service.h"

WRAPPED(host_open);

static struct {
	struct realm realm;
	struct link *link;
	struct link_ops ops;
	const struct link_ops *real_ops;
	uint32_t slot; /* The device's. */
	struct exchange exchange;
	struct fabric news;
	uint32_t scribbles; /* Due in frames that the device has taken and is yet to parse. */
} peer;

/* The name of the far slot must be ours, whichever slot a hello claims. */
static void join(void)
{
	const struct name name = name_in(&peer.realm, "%u", peer.slot ^ FAR_SLOT);

	MUST(!exchange_open(&peer.exchange, &peer.realm, &(struct uplink){ 0 }, &peer.news));
	socket_close(peer.exchange.listener);
	peer.exchange.listener = socket_bound(SOCK_SEQPACKET, &name);
	peer.exchange.hello.slot = peer.slot ^ FAR_SLOT;
}

static void take_sent(void)
{
	struct arrival arrivals[LINK_BURST];
	unsigned int count;

	if (!peer.exchange.in_count) {
		/* So that it tries the listener, which its epoll does not know. */
		peer.exchange.listener_is_paused = true;
		exchange_look(&peer.exchange);
	}
	count = exchange_take(&peer.exchange, arrivals, LINK_BURST);
	for (const struct arrival *arrival = arrivals; arrival < arrivals + count; arrival++) {
		wire_put(&(struct frame){ .data = (uint8_t *)arrival->bytes, .len = arrival->len });
		exchange_done(arrival->from, arrival->bytes);
	}
}

static void send_back(unsigned int max)
{
	struct parcel *parcel;

	for (; max && (parcel = wire_take()); max--) {
		struct frame frame = parcel_frame(parcel);

		frame.len = RTE_MIN(frame.len, (uint32_t)FRAME_ROOM);
		exchange_put(&peer.exchange, peer.slot, &frame);
	}
	exchange_kick(&peer.exchange);
}

static unsigned int receive(struct link *link, struct frame *frames, unsigned int max)
{
	unsigned int count;

	take_sent();
	send_back(max);
	count = peer.real_ops->receive(link, frames, max);
	for (unsigned int i = 0; i < count; i++)
		for (; frames[i].shared && peer.scribbles; peer.scribbles--)
			scribble((uint8_t *)frames[i].shared, frames[i].len);
	return count;
}

static void scribble_when_taken(void)
{
	peer.scribbles = 1 + pick(4);
}

/* Cells keep the frames that were there, so a stamp alone can bring one back. */
static void write_to_own_ring(void)
{
	struct outbound *out = &peer.exchange.out[peer.slot];
	uint32_t position = out->head, choice = pick(4);
	struct cell *cell;

	if (!out->ring)
		return;
	if (choice == 0) {
		for (uint32_t count = rarely() ? RING_CELLS : 1 + pick(4),
			      length = vary(FRAME_ROOM);
		     count; count--, out->head++)
			ring_cell(out->ring, out->head)->stamp = (out->head + 1ULL) << 32 | length;
		return;
	}
	cell = ring_cell(out->ring, position - pick(4));
	if (choice == 1)
		cell->stamp = vary(cell->stamp);
	else if (choice == 2)
		scribble(cell->bytes, FRAME_ROOM);
	else
		scribble((uint8_t *)out->ring, offsetof(struct ring, cells));
}

static void write_to_devices_ring(void)
{
	struct ring *ring = peer.exchange.in_count ? peer.exchange.in[0]->ring : NULL;

	if (!ring)
		return;
	ring->tail = vary(ring->tail);
	ring->wants_wake = take(1);
}

static void greet_again(void)
{
	struct hello *hello = &peer.exchange.hello;
	uint32_t choice = pick(8);

	exchange_hang_up(&peer.exchange, peer.slot);
	if (choice >= 4)
		*hello = (struct hello){ HOST_VERSION, SHARE_SLOT, { 1500, OWN_ADDRESSES, "" } };
	if (choice % 4 == 3)
		scribble((uint8_t *)hello,
			 offsetof(struct hello, uplink.ip) + sizeof(OWN_ADDRESSES));
	if (choice == 2) {
		exchange_close(&peer.exchange);
		join();
	}
	exchange_dial(&peer.exchange, peer.slot);
	peer.exchange.hello.slot = peer.slot ^ FAR_SLOT;
	link_doze(peer.link);
}

struct link *__wrap_host_open(const char *port, unsigned int workers)
{
	MUST(!realm_parse(&peer.realm, port, false));
	peer.link = __real_host_open(port, workers);
	MUST(peer.link);
	peer.slot = link_slot(&peer.link->info);
	peer.real_ops = peer.link->ops;
	peer.ops = *peer.real_ops;
	peer.ops.receive = receive;
	peer.link->ops = &peer.ops;
	peer.scribbles = 0;
	wire_begin(peer.slot);
	join();
	exchange_dial(&peer.exchange, peer.slot);
	return peer.link;
}

void fuzz_host(void)
{
	static const enum dpv_qp_type types[] = { DPV_QPT_RC, DPV_QPT_UD, DPV_QPT_SRD,
						  DPV_QPT_XRC_SEND, DPV_QPT_RAW_ETHERTYPE };
	static action *const actions[] = { service_post_send, service_post_recv,
					   service_post_send, service_forge,
					   service_control,   scribble_when_taken,
					   write_to_own_ring, write_to_devices_ring,
					   write_to_own_ring, greet_again };
	static const struct role role = { actions, RTE_DIM(actions), service_attend };
	char port[64];

	snprintf(port, sizeof(port), "host,name=fuzz-%d", getpid());
	rig_open_host(port, &role);
	service_open(PICK(types), far_number(0));
	rig_play();
	service_close();
	rig_close();
	exchange_close(&peer.exchange);
}
