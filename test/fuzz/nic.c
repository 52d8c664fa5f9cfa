/* SPDX-License-Identifier: BSD-3-Clause */
/* A link whose buffers are poisoned beyond their frames, and whenever they are not on loan. */
#include <sanitizer/asan_interface.h>

#include "guard.h"
#include "script.h"
#include "wire.h"

enum { BUFFERS = 8 * LINK_BURST };

static struct buffer {
	uint8_t gap[GUARD_GAP];
	uint8_t bytes[RTE_ALIGN_CEIL(PARCEL_ROOM, GUARD_GAP)];
} buffers[BUFFERS];

static struct {
	struct link link;
	struct fabric fabric;
	uint32_t send_limit, reserve_limit;
	bool is_down;
	uint32_t lent;
	bool is_lent[BUFFERS];
} nic;

static struct frame lend(uint32_t size)
{
	bool *is_lent = memchr(nic.is_lent, false, sizeof(nic.is_lent));
	uint8_t *bytes;

	EXPECT(is_lent, "the device hoards %d frame buffers", BUFFERS);
	*is_lent = true;
	nic.lent++;
	bytes = buffers[is_lent - nic.is_lent].bytes;
	__asan_unpoison_memory_region(bytes, size);
	return (struct frame){ .data = bytes, .handle = is_lent };
}

static unsigned int nic_receive(struct link *link, struct frame *frames, unsigned int max)
{
	const struct parcel *parcel;
	unsigned int count = 0;

	(void)link;
	for (; count < max && (parcel = wire_take()); count++) {
		frames[count] = lend(parcel->length);
		frames[count].len = parcel->length;
		memcpy(frames[count].data, parcel->bytes, parcel->length);
	}
	return count;
}

/* A byte that is sent without having been set would be of some earlier frame. */
static unsigned int nic_reserve(struct link *link, struct frame *frames, unsigned int count)
{
	(void)link;
	count = RTE_MIN(count, nic.reserve_limit - RTE_MIN(nic.reserve_limit, nic.lent));
	for (unsigned int i = 0; i < count; i++) {
		frames[i] = lend(FRAME_ROOM);
		secret_fill(frames[i].data, FRAME_ROOM);
	}
	return count;
}

static void nic_release(struct link *link, const struct frame *frames, unsigned int count)
{
	(void)link;
	for (const struct frame *frame = frames; frame < frames + count; frame++) {
		bool *is_lent = frame->handle;

		EXPECT(*is_lent, "the device gave back a buffer that it does not hold");
		*is_lent = false;
		nic.lent--;
		__asan_poison_memory_region(frame->data, sizeof(buffers->bytes));
	}
}

static unsigned int nic_send(struct link *link, const struct frame *frames, unsigned int count)
{
	count = RTE_MIN(count, nic.send_limit);
	for (unsigned int i = 0; i < count; i++)
		wire_put(&frames[i]);
	nic_release(link, frames, count);
	return count;
}

static bool nic_is_up(struct link *link)
{
	(void)link;
	return !nic.is_down;
}

static int nic_close(struct link *link)
{
	(void)link;
	EXPECT(!nic.lent, "the device has leaked %u frame buffers", nic.lent);
	return 0;
}

static const struct link_ops nic_ops = {
	.receive = nic_receive,
	.reserve = nic_reserve,
	.send = nic_send,
	.release = nic_release,
	.maintain = link_maintain_nothing,
	.is_up = nic_is_up,
	.close = nic_close,
};

static int claim_port(struct fabric *fabric __rte_unused, uint32_t service_id __rte_unused)
{
	return 0;
}

static void release_port(struct fabric *fabric __rte_unused, uint32_t service_id __rte_unused)
{
}

static int want_groups(struct fabric *fabric __rte_unused, bool wanted __rte_unused)
{
	return 0;
}

static void refresh(struct fabric *fabric __rte_unused)
{
}

static const struct fabric_ops fabric_ops = { claim_port, release_port, want_groups, refresh };

struct link *nic_open(bool has_siblings)
{
	if (!nic.link.ops)
		__asan_poison_memory_region(buffers, sizeof(buffers));
	nic.fabric = (struct fabric){ .ops = &fabric_ops, .id = 1 };
	nic.link.ops = &nic_ops;
	nic.link.info = (struct link_info){ .name = "fuzz",
					    .driver = "fuzz",
					    .mtu = MAX_LINK_MTU,
					    .numa_node = -1,
					    .wait_fd = LINK_POLL_ONLY,
					    .loops_back = true,
					    .fabric = has_siblings ? &nic.fabric : NULL };
	memcpy(nic.link.info.mac, own_mac, MAC_LEN);
	nic_recover();
	wire_begin(0);
	return &nic.link;
}

void nic_recover(void)
{
	nic.send_limit = nic.reserve_limit = BUFFERS;
	nic.is_down = false;
}

void nic_disturb(void)
{
	switch (pick(6)) {
	case 2:
		nic.send_limit = pick(3);
		break;
	case 3:
		nic.reserve_limit = pick(8);
		break;
	case 4:
		nic.is_down = true;
		break;
	case 5:
		nic.fabric.has_news = true;
		nic.fabric.gone |= UINT64_C(1) << pick(SLOTS);
		break;
	default:
		nic_recover();
	}
}
