/* SPDX-License-Identifier: BSD-3-Clause */
#include "tally.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "trace.h"

enum { MAX_NAMES = 512 };

/* Sorted by name. */
static struct entry {
	const char *name;
	uint64_t count;
} entries[MAX_NAMES];
static size_t used;

static int compare(const void *a, const void *b)
{
	return strcmp(((const struct entry *)a)->name, ((const struct entry *)b)->name);
}

static struct entry *find(const char *name)
{
	return bsearch(&(struct entry){ .name = name }, entries, used, sizeof(*entries), compare);
}

void tally_add(const char *name, uint64_t count)
{
	struct entry *entry = find(name);

	if (entry) {
		entry->count += count;
		return;
	}
	EXPECT(used < MAX_NAMES, "the tally is full");
	entries[used++] = (struct entry){ name, count };
	qsort(entries, used, sizeof(*entries), compare);
}

uint64_t tally_of(const char *name)
{
	const struct entry *entry = find(name);

	return entry ? entry->count : 0;
}

void tally_print(FILE *out)
{
	for (size_t i = 0; i < used; i++)
		fprintf(out, "%12" PRIu64 "  %s\n", entries[i].count, entries[i].name);
}
