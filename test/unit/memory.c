/* SPDX-License-Identifier: BSD-3-Clause */
/* Regions and their keys. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fixture.h"

enum { PAGE = 4096, WRITABLE = DPV_ACCESS_LOCAL_WRITE | DPV_ACCESS_REMOTE_WRITE };

static struct pair pair;

static void open_pair(void)
{
	pair = pair_open((struct setup){ .qp.cap = { .max_send_sge = 2, .max_recv_sge = 2 } });
}

static void close_pair(void)
{
	pair_close(&pair);
}

TestSuite(memory, .init = open_pair, .fini = close_pair);

static uint8_t *map_pages(size_t count, int protection, int fd)
{
	uint8_t *pages = mmap(NULL, count * PAGE, protection,
			      fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

	cr_assert_neq(pages, MAP_FAILED);
	return pages;
}

static void register_and_forget(void *addr, size_t length, unsigned int access)
{
	struct dpv_mr *mr = dpv_reg_mr(pair.a.pd, addr, length, access);

	cr_assert(mr, "%s", dpv_last_error());
	cr_assert(dpv_mr_addr(mr) == addr && dpv_mr_length(mr) == length &&
		  !dpv_mr_on_hugepages(mr));
	assert_ok(dpv_dereg_mr(mr));
}

Test(memory, any_memory_can_be_registered)
{
	static const char constant[] = "read-only data";
	static uint8_t global[3];
	uint8_t stack[5] = { 0 }, *heap = malloc(100000);

	register_and_forget((void *)constant, sizeof(constant), DPV_ACCESS_REMOTE_READ);
	register_and_forget(global, sizeof(global), ALL_ACCESS);
	register_and_forget(stack, sizeof(stack), ALL_ACCESS);
	register_and_forget(heap + 1, 99999, ALL_ACCESS);
	register_and_forget(NULL, 0, ALL_ACCESS | DPV_ACCESS_RELAXED_ORDERING);
	free(heap);
}

Test(memory, memory_that_would_fault_is_refused)
{
	uint8_t *pages = map_pages(6, PROT_READ | PROT_WRITE, -1);
	struct dpv_pd *pd = pair.a.pd;

	cr_assert(!mprotect(pages + PAGE, PAGE, PROT_READ) &&
		  !mprotect(pages + 3 * PAGE, PAGE, PROT_NONE) && !munmap(pages + 5 * PAGE, PAGE));
	register_and_forget(pages, PAGE, WRITABLE);
	register_and_forget(pages, 3 * PAGE, DPV_ACCESS_REMOTE_READ);
	assert_refused(dpv_reg_mr(pd, pages, PAGE + 1, WRITABLE), EFAULT, "read-only");
	assert_refused(dpv_reg_mr(pd, pages, 3 * PAGE, DPV_ACCESS_LOCAL_WRITE), EFAULT,
		       "read-only");
	assert_refused(dpv_reg_mr(pd, pages + 2 * PAGE, PAGE + 1, 0), EFAULT, "not readable");
	assert_refused(dpv_reg_mr(pd, pages + 4 * PAGE, PAGE + 1, 0), EFAULT, "not mapped");
	assert_refused(dpv_reg_mr(pd, NULL, 1, 0), EFAULT, "not mapped");
	assert_refused(dpv_reg_mr(pd, pages, SIZE_MAX, 0), EFAULT, "past the end");
}

Test(memory, a_mapping_beyond_its_file_is_refused)
{
	int fd = memfd_create("short", 0);
	uint8_t *pages;

	cr_assert(fd >= 0 && ftruncate(fd, PAGE) == 0);
	pages = map_pages(2, PROT_READ | PROT_WRITE, fd);
	register_and_forget(pages, PAGE, WRITABLE);
	assert_refused(dpv_reg_mr(pair.a.pd, pages, 2 * PAGE, WRITABLE), EFAULT,
		       "end of a mapped file");
	close(fd);
}

Test(memory, bad_arguments_are_refused)
{
	assert_refused(dpv_alloc_mr(pair.a.pd, 0, 0), EINVAL, "length is 0");
	assert_refused(dpv_alloc_mr(pair.a.pd, SIZE_MAX, 0), ENOMEM, "no memory");
	assert_refused(dpv_alloc_mr(pair.a.pd, SIZE_MAX / 2, 0), ENOMEM, "no memory");
	assert_refused(dpv_alloc_mr(pair.a.pd, 1, 1 << 10), EINVAL, "0x400");
	assert_refused(dpv_alloc_mr(pair.a.pd, 1, DPV_ACCESS_REMOTE_WRITE), EINVAL, "LOCAL_WRITE");
	assert_refused(dpv_reg_mr(pair.a.pd, &pair, 1, DPV_ACCESS_REMOTE_ATOMIC), EINVAL,
		       "LOCAL_WRITE");
}

Test(memory, an_allocation_outlives_the_regions_inside_it)
{
	struct dpv_mr *inner = dpv_reg_mr(pair.b.pd, pair.a.bytes + 100, 100, ALL_ACCESS);

	assert_fails(dpv_dereg_mr(pair.a.mr), EBUSY, "inside");
	assert_ok(dpv_dereg_mr(inner));
}

static void forbid_memory_checks(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(code) / sizeof(*code), code };

	cr_assert(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
		  !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

Test(memory, registering_inside_an_allocation_does_not_ask_the_kernel)
{
	struct dpv_mr *inner;

	forbid_memory_checks();
	cr_assert_null(dpv_reg_mr(pair.a.pd, &pair, sizeof(pair), ALL_ACCESS));
	inner = dpv_reg_mr(pair.a.pd, pair.a.bytes + 1, 65535, ALL_ACCESS);
	cr_assert(inner, "%s", dpv_last_error());
	assert_ok(dpv_dereg_mr(inner));
}

Test(memory, a_key_is_reused_late_and_never_with_its_last_tag)
{
	enum { INDEXES = 1 << 13 };
	static struct {
		uint32_t key;
		int round;
	} last[INDEXES];
	bool tag_seen[256] = { 0 };
	int reuses = 0;

	for (int round = 0; round < 30000; round++) {
		struct dpv_mr *mr = dpv_reg_mr(pair.a.pd, pair.a.bytes, 1, 0);
		uint32_t key = dpv_mr_rkey(mr), index = key >> 8;

		cr_assert(index && index < INDEXES && key != last[index].key);
		cr_assert(!last[index].key || round - last[index].round >= 4096);
		reuses += last[index].key != 0;
		last[index].key = key;
		last[index].round = round;
		tag_seen[key & 0xff] = true;
		assert_ok(dpv_dereg_mr(mr));
	}
	cr_assert_gt(reuses, 20000);
	cr_assert_null(memchr(tag_seen, false, sizeof(tag_seen)));
}

/* Try an operation on b's bytes 1000 to 1008, through a region that stands in for b's own. */
static void expect_through(struct dpv_mr *mr, enum dpv_wr_opcode opcode, const char *refusal)
{
	static const uint8_t zeros[2000];
	struct end target = pair.b;

	cr_assert(mr, "%s", dpv_last_error());
	target.mr = mr;
	memset(pair.a.bytes, 0xaa, sizeof(zeros));
	memset(pair.b.bytes, 0, sizeof(zeros));
	assert_ok(post(&pair.a, &target, opcode, 1000, 8));
	expect_status(&pair.a, refusal ? DPV_WC_REM_ACCESS_ERR : DPV_WC_SUCCESS);
	if (refusal) {
		cr_assert_arr_eq(pair.b.bytes, zeros, sizeof(zeros));
		cr_assert_null(memchr(pair.a.bytes, 0, sizeof(zeros)));
		cr_assert(strstr(dpv_qp_error(pair.a.qp), "R_Key") &&
			  strstr(dpv_qp_error(pair.b.qp), refusal));
	}
	assert_ok(dpv_dereg_mr(mr));
	pair_reconnect(&pair, &(struct setup){ 0 });
}

Test(memory, remote_access_is_checked_to_the_byte_by_right_and_by_domain)
{
	static const struct {
		enum dpv_wr_opcode opcode;
		unsigned int right;
	} cases[] = {
		{ DPV_WR_RDMA_WRITE, DPV_ACCESS_REMOTE_WRITE },
		{ DPV_WR_RDMA_READ, DPV_ACCESS_REMOTE_READ },
		{ DPV_WR_ATOMIC_FETCH_AND_ADD, DPV_ACCESS_REMOTE_ATOMIC },
	};
	uint8_t *at = pair.b.bytes + 1000;

	for (int i = 0; i < 3; i++) {
		enum dpv_wr_opcode opcode = cases[i].opcode;
		unsigned int enough = cases[i].right | DPV_ACCESS_LOCAL_WRITE;

		expect_through(dpv_reg_mr(pair.b.pd, at, 8, enough), opcode, NULL);
		expect_through(dpv_reg_mr(pair.b.pd, at, 7, enough), opcode, "whole range");
		expect_through(dpv_reg_mr(pair.b.pd, at + 1, 99, enough), opcode, "whole range");
		expect_through(dpv_reg_mr(pair.b.pd, at - 99, 106, enough), opcode, "whole range");
		expect_through(dpv_reg_mr(pair.a.pd, at, 8, enough), opcode,
			       "another protection domain");
		expect_through(dpv_reg_mr(pair.b.pd, at, 8, ALL_ACCESS & ~cases[i].right), opcode,
			       "lacks the access flag");
	}
}

Test(memory, a_packet_lands_whole_or_not_at_all)
{
	struct dpv_sge sges[] = { sge_of(&pair.b, 0, 10), sge_of(&pair.a, 10, 10) };
	struct dpv_recv_wr wr = { .sg_list = sges, .num_sge = 2 };

	memset(pair.a.bytes + 100, 0xaa, 20);
	assert_ok(dpv_post_recv(pair.b.qp, &wr, NULL));
	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 100, 20));
	expect_status(&pair.b, DPV_WC_LOC_PROT_ERR);
	expect_status(&pair.a, DPV_WC_REM_OP_ERR);
	cr_assert(pair.b.bytes[0] == 0 && pair.a.bytes[10] == 0);
}

Test(memory, an_atomic_with_nowhere_to_put_its_result_is_not_sent)
{
	struct end source = pair.a;

	source.mr = dpv_reg_mr(pair.a.pd, pair.a.bytes, 8, 0);
	assert_ok(post(&source, &pair.b, DPV_WR_ATOMIC_FETCH_AND_ADD, 0, 8));
	expect_status(&pair.a, DPV_WC_LOC_PROT_ERR);
	settle(pair.a.device);
	cr_assert(pair.b.bytes[0] == 0 && state_of(pair.b.qp) == DPV_QPS_RTS);
	assert_ok(dpv_dereg_mr(source.mr));
}
