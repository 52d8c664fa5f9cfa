/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/eal_args.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ethdev/eal_folder.h"
#include "ethdev/pci.h"
#include "util/error.h"
#include "util/log.h"

#define SPACES " \t\n"

enum { PAGE_2M_SHIFT = 21, PAGE_1G_SHIFT = 30 };

static void add_word(struct eal_args *args, const char *word, size_t len)
{
	if (args->count == EAL_MAX_WORDS || len >= sizeof(args->text) - args->used) {
		args->overflowed = true;
		return;
	}
	args->words[args->count++] = memcpy(args->text + args->used, word, len);
	args->used += len + 1;
}

static void add(struct eal_args *args, const char *words)
{
	while (*(words += strspn(words, SPACES))) {
		size_t len = strcspn(words, SPACES);

		add_word(args, words, len);
		words += len;
	}
}

/* Whether any word starts with one of the options, which spaces separate. */
static bool has(const struct eal_args *args, const char *options)
{
	while (*(options += strspn(options, SPACES))) {
		size_t len = strcspn(options, SPACES);

		for (int i = 1; i < args->count; i++)
			if (strncmp(args->words[i], options, len) == 0)
				return true;
		options += len;
	}
	return false;
}

/* Some releases refuse an option that is given twice. */
static void add_switch(struct eal_args *args, const char *option)
{
	if (!has(args, option))
		add(args, option);
}

/* One lcore that floats over the caller's CPUs, or else EAL starts a thread on each. */
static void add_lcore(struct eal_args *args)
{
	char word[CPU_SETSIZE * sizeof("1023")] = "--lcores=0@";
	size_t len = strlen(word);
	char separator = '(';
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus)) {
		add(args, "--lcores=0");
		return;
	}
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &cpus)) {
			len += snprintf(word + len, sizeof(word) - len, "%c%d", separator, cpu);
			separator = ',';
		}
	}
	word[len++] = ')';
	add_word(args, word, len);
}

/* A mapping reserves its pages, so this heeds limits and promises that sysfs does not show. */
static bool can_reserve(int page_shift, size_t pages)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | page_shift << MAP_HUGE_SHIFT;
	size_t size = pages << page_shift;
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);

	return memory != MAP_FAILED && munmap(memory, size) == 0;
}

static bool should_use_hugepages(const struct eal_args *args)
{
	if (has(args, "--no-huge"))
		return false;
	return has(args, "--in-memory --socket-mem --huge- --match-allocations") ||
	       can_reserve(PAGE_2M_SHIFT, 64) || can_reserve(PAGE_1G_SHIFT, 1);
}

static void add_memory(struct eal_args *args)
{
	bool huge = should_use_hugepages(args);

	if (!has(args, "-m --socket-mem"))
		add(args, huge ? "-m 32" : "-m 512");
	if (!huge)
		add_switch(args, "--no-huge");
	if (!huge || has(args, "--legacy-mem --huge-dir --huge-unlink"))
		add_switch(args, "--no-shconf");
	else
		add_switch(args, "--in-memory");
}

/* Allowing only an address that nothing has probes no device, yet leaves hotplug possible. */
static void add_pci(struct eal_args *args)
{
	add(args, access(pci_sysfs_folder(), R_OK) == 0 ? "-a ffff:ff:1f.7" : "--no-pci");
}

/* EAL fails if it cannot make the sockets for telemetry, so without a folder there is none. */
static void add_prefix(struct eal_args *args)
{
	const char *prefix = has(args, "--no-telemetry") ? NULL : eal_folder_make();
	char word[64];

	if (prefix) {
		snprintf(word, sizeof(word), "--file-prefix=%s", prefix);
	} else {
		snprintf(word, sizeof(word), "--file-prefix=dpverbs-%d-unused", getpid());
		add_switch(args, "--no-telemetry");
		args->needs_no_folder = true;
	}
	add(args, word);
}

static void add_defaults(struct eal_args *args)
{
	/* Changes nothing, and is what a user's last option swallows if it lacks its value. */
	add_switch(args, "--no-hpet");
	if (!has(args, "--proc-type"))
		add_memory(args);
	if (!has(args, "-a -b --allow --block --no-pci"))
		add_pci(args);
	if (!has(args, "--file-prefix --proc-type"))
		add_prefix(args);
	/* EAL calls openlog(). With argv[0], this keeps syslog's defaults for the application. */
	if (!has(args, "--syslog"))
		add(args, "--syslog=user");
	if (!has(args, "--log-level"))
		add(args, log_enabled(LEVEL_DEBUG) ? "--log-level=debug" : "--log-level=warning");
	/* Last, since EAL takes a list of lcores only once, even if it then fails. */
	if (!has(args, "-l -c --lcores"))
		add_lcore(args);
}

/* EAL ends the process on -h, in any spelling that getopt allows, and on --log-level=help. */
static bool asks_for_help(const struct eal_args *args)
{
	for (int i = 1; i < args->count; i++) {
		const char *word = args->words[i];

		if (word[0] == '-' && word[1 + strspn(word + 1, "v")] == 'h')
			return true;
		if (strcmp(word, "help") == 0 || strstr(word, "=help"))
			return true;
	}
	return has(args, "--he");
}

int eal_args_build(struct eal_args *args, const char *extra, bool physical)
{
	add_word(args, program_invocation_short_name, strlen(program_invocation_short_name));
	if (extra)
		add(args, extra);
	args->has_extra = args->count > 1;
	if (asks_for_help(args))
		return fail(EINVAL, "the EAL arguments ask for help, which would end the process; "
				    "see DPDK's guide to EAL parameters");
	if (physical && !should_use_hugepages(args))
		return fail(ENOMEM, "a NIC with no IOMMU needs 128 MiB of free hugepages; run "
				    "'sysctl vm.nr_hugepages=512', or bind it to vfio-pci");
	/* EAL would tell from the NICs that it is allowed, but ours are plugged in later. */
	if (physical && !has(args, "--iova-mode"))
		add(args, "--iova-mode=pa");
	add_defaults(args);
	if (args->overflowed)
		return fail(EINVAL, "the EAL arguments are too long: give at most 100 words");
	return 0;
}
