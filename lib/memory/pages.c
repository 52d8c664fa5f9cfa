/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/pages.h"

#include <errno.h>
#include <numa.h>
#include <numaif.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/error.h"

enum { SHIFT_2M = 21, SHIFT_1G = 30 };

/* A preference, not a binding: distant memory is better than none. */
static void prefer_node(const struct pages *pages, int node)
{
	struct bitmask *nodes;

	if (node < 0 || numa_available() < 0)
		return;
	nodes = numa_allocate_nodemask();
	numa_bitmask_setbit(nodes, (unsigned int)node);
	mbind(pages->addr, pages->length, MPOL_PREFERRED, nodes->maskp, nodes->size + 1, 0);
	numa_free_nodemask(nodes);
}

/* huge_shift is the hugepage's size in bits, or 0 for ordinary pages. */
static bool map_pages(struct pages *pages, size_t length, int node, int huge_shift)
{
	size_t page = huge_shift ? (size_t)1 << huge_shift : (size_t)getpagesize();
	int flags = huge_shift ? MAP_HUGETLB | huge_shift << MAP_HUGE_SHIFT : 0;

	pages->huge = huge_shift;
	pages->length = (length + page - 1) & ~(page - 1);
	pages->addr = mmap(NULL, pages->length, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
	if (pages->addr == MAP_FAILED)
		return false;
	if (!pages->huge)
		madvise(pages->addr, pages->length, MADV_HUGEPAGE);
	prefer_node(pages, node);
	/* A cgroup's limit shows only here. Before Linux 5.14 the advice is unknown. */
	if (madvise(pages->addr, pages->length, MADV_POPULATE_WRITE) == 0 || errno == EINVAL)
		return true;
	pages_free(pages);
	return false;
}

int pages_alloc(struct pages *pages, size_t length, int numa_node)
{
	bool fills_half_a_gigabyte = length >> (SHIFT_1G - 1);

	if (map_pages(pages, length, numa_node, SHIFT_2M) ||
	    (fills_half_a_gigabyte && map_pages(pages, length, numa_node, SHIFT_1G)) ||
	    map_pages(pages, length, numa_node, 0))
		return 0;
	return fail(ENOMEM, "there is no memory for a region of %zu bytes", length);
}

void pages_free(const struct pages *pages)
{
	munmap(pages->addr, pages->length);
}

static long read_hugepage_count(const char *name)
{
	char text[128];
	long count = -1;
	FILE *file;

	snprintf(text, sizeof(text), "/sys/kernel/mm/hugepages/hugepages-2048kB/%s", name);
	file = fopen(text, "re");
	if (!file)
		return -1;
	if (fgets(text, sizeof(text), file))
		count = strtol(text, NULL, 10);
	fclose(file);
	return count;
}

void hugepages_query(uint64_t *size, uint64_t *available)
{
	long unused = read_hugepage_count("free_hugepages");
	long promised = read_hugepage_count("resv_hugepages");

	*size = unused < 0 ? 0 : UINT64_C(1) << SHIFT_2M;
	*available = unused > promised && promised >= 0 ? (uint64_t)(unused - promised) : 0;
}

/* Slow, so it runs only to explain a failure, or where the kernel cannot be asked directly. */
static int check_in_maps(uintptr_t next, uintptr_t end, bool writable)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	const char *problem = "is not mapped";
	char *line = NULL;
	size_t room = 0;

	if (!maps)
		return fail(EFAULT, "the memory at %p is not mapped with the rights asked for",
			    (void *)next);
	while (next < end && getline(&line, &room, maps) > 0) {
		char *rest;
		uintptr_t from = strtoull(line, &rest, 16);
		uintptr_t to = strtoull(rest + 1, &rest, 16);

		if (to <= next)
			continue;
		if (from > next)
			break;
		if (rest[1] != 'r' || (writable && rest[2] != 'w')) {
			problem = rest[1] == 'r' ? "is read-only, but write access was asked for"
						 : "is not readable";
			break;
		}
		next = to;
	}
	free(line);
	fclose(maps);
	return next < end ? fail(EFAULT, "the memory at %p %s", (void *)next, problem) : 0;
}

int pages_check(void *addr, size_t length, bool writable)
{
	uintptr_t start = (uintptr_t)addr & ~((uintptr_t)getpagesize() - 1);
	uintptr_t end = (uintptr_t)addr + length;
	int advice = writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
	int cause, error;

	if (end < (uintptr_t)addr)
		return fail(EFAULT, "%zu bytes at %p run past the end of memory", length, addr);
	if (!length || madvise((void *)start, end - start, advice) == 0)
		return 0;
	cause = errno;
	error = check_in_maps((uintptr_t)addr, end, writable);
	/* EINVAL with the rights in place: device memory, or a kernel before 5.14. */
	if (error || cause == EINVAL)
		return error;
	if (cause == ENOMEM)
		return fail(ENOMEM, "there is no memory to back the %zu bytes at %p", length, addr);
	return fail(EFAULT,
		    "part of the %zu bytes at %p has no pages behind it, as happens past "
		    "the end of a mapped file",
		    length, addr);
}
