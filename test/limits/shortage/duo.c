/* SPDX-License-Identifier: BSD-3-Clause */
#include "duo.h"

#include <unistd.h>

struct dpv_device *duo[2];

void duo_open(struct dpv_device_config config)
{
	config.port = own_host_link();
	config.log = "off";
	for (size_t i = 0; i < COUNT(duo); i++)
		TRY(duo[i] = dpv_open_device(&config));
}

void duo_open_spared(enum dpv_progress_mode progress, const char *faults)
{
	long countdown = atomic_exchange(&allocators.countdown, 0);

	allocators.spares_buffers = true;
	duo_open((struct dpv_device_config){ .progress = progress, .faults = faults });
	allocators.countdown = countdown;
}

void duo_close(void)
{
	for (size_t i = 0; i < COUNT(duo); i++)
		assert_ok(dpv_close_device(duo[i]));
}

void duo_run(void)
{
	if (!(dpv_progress(duo[0]) + dpv_progress(duo[1])))
		usleep(50);
}

struct dpv_qp_init_attr end_prepare(struct end *end, struct dpv_device *device,
				    enum dpv_qp_type type)
{
	*end = (struct end){ .device = device, .type = type };
	TRY(end->pd = dpv_alloc_pd(device));
	TRY(end->cq = dpv_create_cq(device, &(struct dpv_cq_init_attr){ .cqe = 16 }));
	TRY(end->mr = dpv_alloc_mr(end->pd, BYTES + GRH, ALL_ACCESS));
	end->bytes = dpv_mr_addr(end->mr);
	if (type == DPV_QPT_RD)
		TRY(end->rdd = dpv_alloc_rdd(device));
	return (struct dpv_qp_init_attr){ .send_cq = end->cq, .qp_type = type, .rdd = end->rdd };
}

static bool is_reliable(const struct end *end)
{
	return end->type == DPV_QPT_RC || end->type >= DPV_QPT_RD;
}

/* False if none came, and the shortage may have lost an unreliable message. */
static bool await(struct end *end, struct dpv_wc *wc, bool may_be_lost)
{
	enum { ROUNDS_TO_ARRIVE = 40 };
	double limit = seconds() + PATIENCE_SECONDS;

	for (int rounds = 0; !dpv_poll_cq(end->cq, 1, wc); rounds++) {
		if (may_be_lost && rounds > ROUNDS_TO_ARRIVE && shortage_excuses())
			return false;
		cr_assert_lt(seconds(), limit, "type %d stalled after %s failed", end->type,
			     allocators.victim);
		duo_run();
	}
	return true;
}

/* SRD ends a request for which it finds no memory, and goes on. */
static void complete(struct end *from, struct end *to, enum dpv_wr_opcode opcode, uint32_t length)
{
	struct dpv_wc wc;

	do {
		assert_ok(post(from, to, opcode, 0, length));
		await(from, &wc, false);
	} while (from->type == DPV_QPT_SRD && wc.status == DPV_WC_LOC_QP_OP_ERR &&
		 shortage_excuses());
	cr_assert_eq(wc.status, DPV_WC_SUCCESS, "type %d, opcode %d: %s after %s failed",
		     from->type, opcode, dpv_wc_status_str(wc.status), allocators.victim);
}

static void check_send(struct end *from, struct end *to)
{
	uint32_t length = 1000, header = from->ah ? GRH : 0;
	/* The host link puts the receiver's MAC in a raw frame. */
	uint32_t skip = from->type == DPV_QPT_RAW_ETHERTYPE ? ETHER_HEADER : 0;
	struct work work;
	struct dpv_wc wc;

	fill_pattern(from->bytes, length, 1);
	assert_ok(post_receive(to, 0, length + header));
	do {
		if (skip) {
			prepare(&work, from, from, DPV_WR_SEND, 0, length);
			from->bytes[ETHER_HEADER - 1]++;
			assert_ok(submit(from, &work));
			await(from, &wc, false);
		} else {
			complete(from, to, DPV_WR_SEND, length);
		}
	} while (!await(to, &wc, !is_reliable(from)));
	cr_assert(wc.status == DPV_WC_SUCCESS && wc.byte_len == length + header);
	cr_assert(!memcmp(from->bytes + skip, to->bytes + header + skip, length - skip));
}

void exchange(struct end *from, struct end *to)
{
	uint64_t *ours = (uint64_t *)from->bytes, *theirs = (uint64_t *)to->bytes;

	check_send(from, to);
	if (!is_reliable(from))
		return;
	fill_pattern(from->bytes, BYTES, 2);
	complete(from, to, DPV_WR_RDMA_WRITE, BYTES);
	cr_assert(!memcmp(from->bytes, to->bytes, BYTES));
	fill_pattern(to->bytes, BYTES, 3);
	complete(from, to, DPV_WR_RDMA_READ, BYTES);
	cr_assert(!memcmp(from->bytes, to->bytes, BYTES));
	if (from->type == DPV_QPT_SRD)
		return;
	*theirs = 41;
	complete(from, to, DPV_WR_ATOMIC_FETCH_AND_ADD, sizeof(*ours));
	cr_assert(*ours == 41 && *theirs == 42);
}
