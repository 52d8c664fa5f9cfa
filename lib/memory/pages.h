/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory for regions: hugepages where there are any, near the port. */
#ifndef DPV_MEMORY_PAGES_H
#define DPV_MEMORY_PAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pages {
	void *addr;
	size_t length; /* Rounded up to whole pages. */
	bool huge;
};

/* Map zeroed memory and fault it in, on numa_node unless that is -1. Returns 0 or fail(). */
int pages_alloc(struct pages *pages, size_t length, int numa_node);
void pages_free(const struct pages *pages);

/* The usual hugepage's size and how many are free to take. Both are 0 if the kernel has none. */
void hugepages_query(uint64_t *size, uint64_t *available);

/* Fault in a caller's range, so that no peer can make us crash on it. Returns 0 or fail(). */
int pages_check(void *addr, size_t length, bool writable);

#endif
