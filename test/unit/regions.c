/* SPDX-License-Identifier: BSD-3-Clause */
/* Regions with a base address of their own, and re-registration. */
#include <sys/mman.h>

#include "fixture.h"

enum { AT = 1000, LENGTH = 9000 };

static struct pair pair;

static void open_pair(void)
{
	pair = pair_open((struct setup){ 0 });
}

static void close_pair(void)
{
	pair_close(&pair);
}

TestSuite(regions, .init = open_pair, .fini = close_pair);

static enum dpv_wc_status run(struct end *from, struct work *work)
{
	struct dpv_wc wc;

	assert_ok(submit(from, work));
	wc = next_wc(from);
	pair_reconnect(&pair, &(struct setup){ 0 });
	return wc.status;
}

static enum dpv_wc_status remote(enum dpv_wr_opcode opcode, uint64_t addr, uint32_t length,
				 uint32_t rkey)
{
	struct work work;

	prepare(&work, &pair.a, &pair.b, opcode, 0, length);
	aim(&work, addr, rkey);
	return run(&pair.a, &work);
}

/* b writes to the start of a's memory. */
static enum dpv_wc_status local(uint64_t addr, uint32_t length, uint32_t lkey)
{
	struct work work;

	prepare(&work, &pair.b, &pair.a, DPV_WR_RDMA_WRITE, 0, length);
	work.sge = (struct dpv_sge){ addr, length, lkey };
	return run(&pair.b, &work);
}

static void check_base(struct dpv_mr *mr, uint64_t base)
{
	const uint64_t outside[] = { base - 1, base + 1, (uintptr_t)pair.b.bytes + AT };
	struct dpv_sge sge = { base + 1, LENGTH - 1, dpv_mr_lkey(mr) };
	uint8_t *bytes = pair.b.bytes + AT;

	cr_assert(mr, "%s", dpv_last_error());
	cr_assert(dpv_mr_iova(mr) == base && dpv_mr_addr(mr) == bytes);
	fill_pattern(pair.a.bytes, LENGTH, base);
	cr_assert_eq(remote(DPV_WR_RDMA_WRITE, base, LENGTH, dpv_mr_rkey(mr)), DPV_WC_SUCCESS);
	cr_assert_arr_eq(bytes, pair.a.bytes, LENGTH);
	cr_assert_eq(remote(DPV_WR_RDMA_READ, base + 3, LENGTH - 3, dpv_mr_rkey(mr)),
		     DPV_WC_SUCCESS);
	cr_assert_arr_eq(bytes + 3, pair.a.bytes, LENGTH - 3);
	cr_assert_eq(local(base + 7, LENGTH - 7, dpv_mr_lkey(mr)), DPV_WC_SUCCESS);
	cr_assert_arr_eq(bytes + 7, pair.a.bytes, LENGTH - 7);
	assert_ok(dpv_post_recv(pair.b.qp, &(struct dpv_recv_wr){ .sg_list = &sge, .num_sge = 1 },
				NULL));
	cr_assert_eq(remote(DPV_WR_SEND, 0, LENGTH - 1, 0), DPV_WC_SUCCESS);
	expect_status(&pair.b, DPV_WC_SUCCESS);
	cr_assert_arr_eq(bytes + 1, pair.a.bytes, LENGTH - 1);
	for (size_t i = 0; i < COUNT(outside); i++) {
		cr_assert_eq(remote(DPV_WR_RDMA_WRITE, outside[i], LENGTH, dpv_mr_rkey(mr)),
			     DPV_WC_REM_ACCESS_ERR);
		cr_assert_eq(local(outside[i], LENGTH, dpv_mr_lkey(mr)), DPV_WC_LOC_PROT_ERR);
	}
	cr_assert(is_all(pair.b.bytes, AT, 0) && is_all(bytes + LENGTH, AT, 0));
	assert_ok(dpv_dereg_mr(mr));
}

Test(regions, a_chosen_base_names_the_bytes_at_both_ends)
{
	static const uint64_t bases[] = { 0, 1, 0x123456789, -(uint64_t)LENGTH };
	uint8_t *bytes = pair.b.bytes + AT;

	for (size_t i = 0; i < COUNT(bases); i++)
		check_base(dpv_reg_mr_iova(pair.b.pd, bytes, LENGTH, bases[i], ALL_ACCESS),
			   bases[i]);
	check_base(dpv_reg_mr(pair.b.pd, bytes, LENGTH, ALL_ACCESS | DPV_ACCESS_ZERO_BASED), 0);
	cr_assert_eq(dpv_mr_iova(pair.b.mr), (uintptr_t)pair.b.bytes);
}

Test(regions, an_allocation_may_be_zero_based)
{
	struct dpv_mr *mr = dpv_alloc_mr(pair.b.pd, 16, ALL_ACCESS | DPV_ACCESS_ZERO_BASED);

	cr_assert_eq(remote(DPV_WR_ATOMIC_FETCH_AND_ADD, 8, 8, dpv_mr_rkey(mr)), DPV_WC_SUCCESS);
	cr_assert(dpv_mr_iova(mr) == 0 && ((uint64_t *)dpv_mr_addr(mr))[1] == 1);
	assert_ok(dpv_dereg_mr(mr));
}

/* The address on the wire is aligned, but the memory behind it is not. */
Test(regions, an_atomic_on_misaligned_memory_is_refused)
{
	struct dpv_mr *mr = dpv_reg_mr_iova(pair.b.pd, pair.b.bytes + 60, 16, 0, ALL_ACCESS);

	cr_assert(mr, "%s", dpv_last_error());
	cr_assert_eq(remote(DPV_WR_ATOMIC_FETCH_AND_ADD, 0, 8, dpv_mr_rkey(mr)),
		     DPV_WC_REM_INV_REQ_ERR);
	cr_assert_eq(remote(DPV_WR_ATOMIC_WRITE, 0, 8, dpv_mr_rkey(mr)), DPV_WC_REM_INV_REQ_ERR);
	cr_assert(is_all(pair.b.bytes, 100, 0));
	assert_ok(dpv_dereg_mr(mr));
}

Test(regions, an_impossible_base_or_right_is_refused)
{
	assert_refused(dpv_reg_mr_iova(pair.b.pd, pair.b.bytes, 9, -8ULL, 0), EINVAL, "2^64");
	assert_refused(dpv_reg_mr_iova(pair.b.pd, pair.b.bytes, 8, 8, DPV_ACCESS_ZERO_BASED),
		       EINVAL, "ZERO_BASED");
	assert_refused(dpv_reg_mr(pair.b.pd, pair.b.bytes, 8, DPV_ACCESS_FLUSH_PERSISTENT),
		       EOPNOTSUPP, "persistent");
}

static void reregister(struct dpv_mr *mr, unsigned int flags, struct dpv_pd *pd, void *addr,
		       size_t length, unsigned int access)
{
	uint32_t lkey = dpv_mr_lkey(mr), rkey = dpv_mr_rkey(mr);

	assert_ok(dpv_rereg_mr(mr, flags, pd, addr, length, access));
	cr_assert_eq(remote(DPV_WR_RDMA_READ, dpv_mr_iova(mr), 1, rkey), DPV_WC_REM_ACCESS_ERR);
	cr_assert_eq(local(dpv_mr_iova(mr), 1, lkey), DPV_WC_LOC_PROT_ERR);
}

static bool allows(const struct dpv_mr *mr, enum dpv_wr_opcode opcode, uint32_t length)
{
	return remote(opcode, dpv_mr_iova(mr), length, dpv_mr_rkey(mr)) == DPV_WC_SUCCESS;
}

Test(regions, reregistering_changes_what_it_names_and_nothing_else)
{
	struct dpv_pd *first = dpv_alloc_pd(pair.b.device);
	struct dpv_mr *mr = dpv_reg_mr_iova(first, pair.b.bytes, 100, 5000, DPV_ACCESS_REMOTE_READ);
	uint8_t own[200] = { 0 };

	cr_assert(!allows(mr, DPV_WR_RDMA_READ, 100));
	reregister(mr, DPV_REREG_MR_CHANGE_PD, pair.b.pd, NULL, 0, ALL_ACCESS);
	assert_ok(dpv_dealloc_pd(first));
	cr_assert(allows(mr, DPV_WR_RDMA_READ, 100) && !allows(mr, DPV_WR_RDMA_WRITE, 100));
	reregister(mr, DPV_REREG_MR_CHANGE_ACCESS, pair.a.pd, NULL, 0, ALL_ACCESS);
	cr_assert(allows(mr, DPV_WR_RDMA_WRITE, 100) && !allows(mr, DPV_WR_RDMA_WRITE, 101));
	cr_assert_eq(dpv_mr_iova(mr), 5000);
	reregister(mr, DPV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
		   ALL_ACCESS | DPV_ACCESS_ZERO_BASED);
	cr_assert_eq(dpv_mr_iova(mr), 0);
	reregister(mr, DPV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ALL_ACCESS);
	cr_assert_eq(dpv_mr_iova(mr), (uintptr_t)pair.b.bytes);

	assert_fails(dpv_dereg_mr(pair.b.mr), EBUSY, "inside");
	reregister(mr, DPV_REREG_MR_CHANGE_TRANSLATION, NULL, own, sizeof(own), 0);
	cr_assert(dpv_mr_addr(mr) == own && dpv_mr_iova(mr) == (uintptr_t)own &&
		  dpv_mr_length(mr) == sizeof(own));
	memset(pair.a.bytes, 0xaa, sizeof(own));
	cr_assert(allows(mr, DPV_WR_RDMA_WRITE, sizeof(own)) && is_all(own, sizeof(own), 0xaa));
	assert_ok(dpv_dereg_mr(pair.b.mr));
	pair.b.mr = NULL;

	assert_ok(dpv_rereg_mr(mr, DPV_REREG_MR_CHANGE_TRANSLATION, NULL, pair.a.bytes + 1, 8, 0));
	assert_fails(dpv_dereg_mr(pair.a.mr), EBUSY, "inside");
	assert_ok(dpv_dereg_mr(mr));
}

static bool is_resident(void *page)
{
	unsigned char state;

	cr_assert_eq(mincore(page, 1, &state), 0);
	return state & 1;
}

Test(regions, reregistering_faults_memory_in_only_for_a_new_place_or_right)
{
	uint8_t *page =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct dpv_mr *mr = dpv_reg_mr(pair.b.pd, page, 4096, 0);

	cr_assert_eq(madvise(page, 4096, MADV_DONTNEED), 0);
	assert_ok(dpv_rereg_mr(mr, DPV_REREG_MR_CHANGE_PD | DPV_REREG_MR_CHANGE_ACCESS, pair.a.pd,
			       NULL, 0, DPV_ACCESS_REMOTE_READ));
	cr_assert(!is_resident(page));
	assert_ok(dpv_rereg_mr(mr, DPV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ALL_ACCESS));
	cr_assert(is_resident(page));
	assert_ok(dpv_dereg_mr(mr));
}

Test(regions, a_refused_reregistration_leaves_the_region_working)
{
	uint8_t *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct dpv_mr *mr = dpv_reg_mr(pair.b.pd, page, 4096, DPV_ACCESS_REMOTE_READ);
	struct pair other = pair_open((struct setup){ 0 });
	uint32_t rkey = dpv_mr_rkey(mr);

	assert_fails(dpv_rereg_mr(mr, DPV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ALL_ACCESS),
		     EFAULT, "read-only");
	assert_fails(dpv_rereg_mr(mr, DPV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
				  DPV_ACCESS_REMOTE_WRITE),
		     EINVAL, "LOCAL_WRITE");
	assert_fails(dpv_rereg_mr(mr, DPV_REREG_MR_CHANGE_TRANSLATION | DPV_REREG_MR_CHANGE_PD,
				  pair.a.pd, NULL, 1, 0),
		     EFAULT, "not mapped");
	assert_fails(dpv_rereg_mr(mr, DPV_REREG_MR_CHANGE_PD, other.a.pd, NULL, 0, 0), EINVAL,
		     "device");
	assert_fails(dpv_rereg_mr(mr, DPV_REREG_MR_CHANGE_PD, NULL, NULL, 0, 0), EINVAL, "new PD");
	assert_fails(dpv_rereg_mr(mr, 1 << 3, NULL, NULL, 0, 0), EINVAL, "0x8");
	assert_fails(
		dpv_rereg_mr(pair.b.mr, DPV_REREG_MR_CHANGE_TRANSLATION, NULL, pair.b.bytes, 1, 0),
		EINVAL, "dpv_alloc_mr");
	cr_assert(dpv_mr_rkey(mr) == rkey && allows(mr, DPV_WR_RDMA_READ, 4096));
	assert_ok(dpv_dereg_mr(mr));
	pair_close(&other);
}

Test(regions, an_allocation_keeps_its_memory_when_its_rights_change)
{
	pair.b.bytes[0] = 7;
	reregister(pair.b.mr, DPV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, DPV_ACCESS_REMOTE_READ);
	cr_assert(allows(pair.b.mr, DPV_WR_RDMA_READ, 1) && pair.a.bytes[0] == 7);
	cr_assert(!allows(pair.b.mr, DPV_WR_RDMA_WRITE, 1));
}

Test(regions, kept_keys_lead_to_the_changed_region)
{
	struct dpv_mr *mr = dpv_reg_mr(pair.b.pd, pair.b.bytes, 100, DPV_ACCESS_REMOTE_READ);
	uint32_t rkey = dpv_mr_rkey(mr);

	assert_ok(dpv_rereg_mr(mr, DPV_REREG_MR_CHANGE_ACCESS | DPV_REREG_MR_KEEP_KEYS, NULL, NULL,
			       0, ALL_ACCESS));
	cr_assert(dpv_mr_rkey(mr) == rkey && allows(mr, DPV_WR_RDMA_WRITE, 100));
	assert_ok(dpv_dereg_mr(mr));
}
