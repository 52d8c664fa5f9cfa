/* SPDX-License-Identifier: BSD-3-Clause */
/* One test in a program of its own, since it changes how many hugepages the machine has. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "fixture.h"

#define POOL "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages"

enum { HUGEPAGE = 2 << 20, RESERVED = 160 };

static long read_pool(void)
{
	FILE *file = fopen(POOL, "re");
	char text[32];

	cr_assert(file && fgets(text, sizeof(text), file));
	fclose(file);
	return strtol(text, NULL, 10);
}

/* A shell sets the pool, and restores it when its input ends: so even if this process crashes. */
static FILE *reserve(long before)
{
	char script[512];
	double limit = seconds() + PATIENCE_SECONDS;
	FILE *keeper;

	snprintf(script, sizeof(script),
		 "trap '' INT TERM HUP; echo %ld >%s; read -r _; echo %ld >%s", before + RESERVED,
		 POOL, before, POOL);
	keeper = popen(script, "we");
	cr_assert(keeper);
	while (read_pool() < before + RESERVED && seconds() < limit)
		usleep(1000);
	cr_assert_eq(read_pool(), before + RESERVED, "the kernel found too few hugepages");
	return keeper;
}

static uint64_t free_hugepages(struct dpv_device *device)
{
	struct dpv_device_attr info;

	assert_ok(dpv_query_device(device, &info));
	cr_assert_eq(info.hugepage_size, HUGEPAGE);
	return info.hugepages_free;
}

/* The kernel's own word on the page size at an address. */
static long page_kib(const void *addr)
{
	FILE *smaps = fopen("/proc/self/smaps", "re");
	bool inside = false;
	char line[512];
	long kib = 0;

	cr_assert(smaps);
	while (!kib && fgets(line, sizeof(line), smaps)) {
		char *rest;
		uintptr_t from = strtoull(line, &rest, 16);

		if (*rest == '-')
			inside = (uintptr_t)addr >= from &&
				 (uintptr_t)addr < strtoull(rest + 1, NULL, 16);
		else if (inside && strncmp(line, "KernelPageSize:", 15) == 0)
			kib = strtol(line + 15, NULL, 10);
	}
	fclose(smaps);
	return kib;
}

static void check_regions(const char *port)
{
	enum { LENGTH = 2 * HUGEPAGE + 1 };
	struct pair pair = pair_open((struct setup){ .device.port = port, .bytes = LENGTH });
	uint64_t left = free_hugepages(pair.a.device);
	struct dpv_mr *inner = dpv_reg_mr(pair.a.pd, pair.a.bytes + 1, 1, 0);

	cr_assert(dpv_mr_on_hugepages(pair.a.mr) && dpv_mr_on_hugepages(inner));
	cr_assert_eq(page_kib(pair.b.bytes + LENGTH - 1), HUGEPAGE / 1024);
	fill_pattern(pair.a.bytes, LENGTH, 1);
	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, LENGTH));
	expect_status(&pair.a, DPV_WC_SUCCESS);
	cr_assert(memcmp(pair.a.bytes, pair.b.bytes, LENGTH) == 0);

	assert_ok(dpv_dereg_mr(inner));
	assert_ok(dpv_dereg_mr(pair.b.mr));
	pair.b.mr = NULL;
	cr_assert_eq(free_hugepages(pair.a.device), left + 3);
	pair_close(&pair);
}

static void check_fallback(void)
{
	struct pair pair = pair_open((struct setup){ 0 });
	uint64_t left = free_hugepages(pair.a.device);
	struct dpv_mr *mr = dpv_alloc_mr(pair.a.pd, (left + 1) * HUGEPAGE, ALL_ACCESS);

	cr_assert(mr && !dpv_mr_on_hugepages(mr));
	cr_assert_eq(page_kib(dpv_mr_addr(mr)), getpagesize() / 1024);
	cr_assert_eq(free_hugepages(pair.a.device), left);
	assert_ok(dpv_dereg_mr(mr));
	pair_close(&pair);
}

static void check_eal_takes_hugepages(void)
{
	struct dpv_device *host = open_device(&(struct setup){ 0 });
	uint64_t before = free_hugepages(host);
	struct dpv_device *ring = open_device(&(struct setup){ .device.port = "net_ring0" });

	cr_assert_lt(free_hugepages(host), before);
	assert_ok(dpv_close_device(ring));
	assert_ok(dpv_close_device(host));
}

Test(hugepages, regions_and_frames_use_them_and_fall_back_without)
{
	long before;
	FILE *keeper;

	if (access(POOL, W_OK) != 0)
		cr_skip_test("reserving hugepages needs root");
	before = read_pool();
	keeper = reserve(before);
	check_regions("host");
	check_fallback();
	check_eal_takes_hugepages();
	check_regions("net_ring0");
	cr_assert_eq(pclose(keeper), 0);
}
