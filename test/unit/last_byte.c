/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A message's last byte lands last. A spinning thread would seldom see that broken, so here the
 * byte has a read-only page to itself, and the fault shows what had landed before it.
 */
#include <signal.h>
#include <sys/mman.h>

#include "services/service.h"

enum { ROOM = 1 << 17, LAST = ROOM / 2, MARK = 0x5a };

static uint8_t *memory;
static volatile size_t before; /* How many bytes come before the last. */
static volatile sig_atomic_t had_landed;

static void look(int number)
{
	(void)number;
	had_landed = is_all(memory + LAST - before, before, MARK);
	mprotect(memory + LAST, ROOM - LAST, PROT_READ | PROT_WRITE);
}

static void check(enum dpv_qp_type type, enum dpv_wr_opcode opcode, uint32_t length)
{
	const struct sigaction once = { .sa_handler = look, .sa_flags = SA_RESETHAND };
	struct pair pair = pair_open((struct setup){ .qp.qp_type = type, .bytes = ROOM });
	bool is_read = opcode == DPV_WR_RDMA_READ;
	struct end *sink = is_read ? &pair.a : &pair.b, own = *sink;
	size_t offset = LAST + 1 - length;
	uint32_t room = header_room(sink);

	sink->bytes = memory =
		mmap(NULL, ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	sink->mr = dpv_reg_mr(sink->pd, memory, ROOM, ALL_ACCESS);
	cr_assert(sink->mr, "%s", dpv_last_error());
	memset((is_read ? pair.b : pair.a).bytes + offset, MARK, length);
	before = length - 1;
	had_landed = false;
	cr_assert(!sigaction(SIGSEGV, &once, NULL) &&
		  !mprotect(memory + LAST, ROOM - LAST, PROT_READ));
	if (opcode == DPV_WR_SEND)
		assert_ok(post_receive(sink, offset - room, room + length));
	assert_ok(post(&pair.a, &pair.b, opcode, offset, length));
	expect_status(&pair.a, DPV_WC_SUCCESS);
	settle(pair.b.device);
	cr_assert(had_landed && memory[LAST] == MARK, "type %d, opcode %d, %u bytes", type, opcode,
		  length);
	assert_ok(dpv_dereg_mr(sink->mr));
	munmap(memory, ROOM);
	*sink = own;
	pair_close(&pair);
}

Test(last_byte, lands_after_all_the_others)
{
	static const uint32_t lengths[] = { 2, 64, MTU, 3 * MTU };

	for (size_t i = 0; i < COUNT(lengths); i++) {
		check(DPV_QPT_RC, DPV_WR_RDMA_WRITE, lengths[i]);
		check(DPV_QPT_RC, DPV_WR_RDMA_READ, lengths[i]);
		check(DPV_QPT_RC, DPV_WR_SEND, lengths[i]);
		if (lengths[i] <= MTU)
			check(DPV_QPT_UD, DPV_WR_SEND, lengths[i]);
	}
}
