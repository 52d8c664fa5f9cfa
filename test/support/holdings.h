/* SPDX-License-Identifier: BSD-3-Clause */
/* What this process holds, for finding leaks. */
#ifndef TEST_SUPPORT_HOLDINGS_H
#define TEST_SUPPORT_HOLDINGS_H

#include <dirent.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*): it is ASan's. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static inline size_t heap_bytes(void)
{
	if (__sanitizer_get_current_allocated_bytes)
		return __sanitizer_get_current_allocated_bytes();
	return mallinfo2().uordblks + mallinfo2().hblkhd;
}

/* 0 under ASan, which keeps what is freed. */
static inline size_t resident_bytes(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char text[128], *resident;

	if (!file || !fgets(text, sizeof(text), file))
		abort();
	fclose(file);
	strtoul(text, &resident, 10);
	return __sanitizer_get_current_allocated_bytes
		       ? 0
		       : strtoul(resident, NULL, 10) * (size_t)getpagesize();
}

static inline int entries_in(const char *path)
{
	/* Not "." and "..". */
	int count = -2;
	DIR *folder = opendir(path);

	if (!folder)
		abort();
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

static inline int open_descriptors(void)
{
	/* Not the folder's own. */
	return entries_in("/proc/self/fd") - 1;
}

/* A thread is still counted for a moment after it has been joined. */
static inline int running_threads(void)
{
	return entries_in("/proc/self/task");
}

#endif
