/* SPDX-License-Identifier: BSD-3-Clause */
#include "machine.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "fuzz.h"
#include "memory/pages.h"
#include "util/clock.h"
#include "util/prng.h"

WRAPPED(arc4random);
WRAPPED(arc4random_buf);
WRAPPED(calloc);
WRAPPED(clock_now);
WRAPPED(free);
WRAPPED(pages_alloc);
WRAPPED(pages_free);

enum { PAGE = 4096, LARGE = 256 * 1024, TABLES = 64, TABLE_ROOM = 256 << 20 };

uint64_t virtual_now;
static struct prng chance;

/* ASan takes milliseconds over a sparse table. These end at a page that faults. */
static struct {
	uint8_t *space; /* NULL until the first input, before which the C library starts. */
	bool is_open;
	size_t lengths[TABLES]; /* 0 if free. */
} tables;

static uint8_t *end_of(size_t table)
{
	return tables.space + (table + 1) * TABLE_ROOM - PAGE;
}

static void *take_table(size_t length)
{
	for (size_t i = 0; i < TABLES && length <= TABLE_ROOM - PAGE; i++) {
		if (tables.lengths[i])
			continue;
		tables.lengths[i] = length;
		return end_of(i) - length;
	}
	finding("no room for a table of %zu bytes", length);
}

static bool return_table(const void *memory)
{
	size_t table = ((uintptr_t)memory - (uintptr_t)tables.space) / TABLE_ROOM, length;

	if (!tables.space || table >= TABLES)
		return false;
	EXPECT(tables.lengths[table], "a table was freed twice");
	length = RTE_ALIGN_CEIL(tables.lengths[table], PAGE);
	madvise(end_of(table) - length, length, MADV_DONTNEED);
	tables.lengths[table] = 0;
	return true;
}

static void map_tables(void)
{
	const size_t size = (size_t)TABLES * TABLE_ROOM;

	tables.space = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	EXPECT(tables.space != MAP_FAILED, "no address space for the tables");
	madvise(tables.space, size, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < TABLES; i++)
		mprotect(end_of(i), PAGE, PROT_NONE);
}

void machine_begin(void)
{
	if (!tables.space)
		map_tables();
	tables.is_open = true;
	virtual_now = 1000 * SEC;
	chance.state = 0;
}

void machine_end(void)
{
	tables.is_open = false;
	for (size_t i = 0; i < TABLES; i++)
		EXPECT(!tables.lengths[i], "a table of %zu bytes has leaked", tables.lengths[i]);
}

void *__wrap_calloc(size_t count, size_t size)
{
	if (count * size < LARGE || !tables.is_open)
		return __real_calloc(count, size);
	return take_table(RTE_ALIGN_CEIL(count * size, sizeof(max_align_t)));
}

void __wrap_free(void *memory)
{
	if (!return_table(memory))
		__real_free(memory);
}

int __wrap_pages_alloc(struct pages *pages, size_t length, int numa_node)
{
	(void)numa_node;
	length = RTE_ALIGN_CEIL(length, RTE_CACHE_LINE_SIZE);
	*pages = (struct pages){ .addr = take_table(length), .length = length };
	return 0;
}

void __wrap_pages_free(const struct pages *pages)
{
	return_table(pages->addr);
}

uint64_t __wrap_clock_now(void)
{
	return virtual_now;
}

uint32_t __wrap_arc4random(void)
{
	return prng_next(&chance);
}

void __wrap_arc4random_buf(void *buffer, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)buffer)[i] = prng_next(&chance);
}
