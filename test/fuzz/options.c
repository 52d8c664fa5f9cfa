/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Settings as text: the first line names a parser, and the others are its arguments. It only
 * parses. The ways to a port, a resolver, the user database and EAL's folder are all cut.
 */
#include <netdb.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>

#include <dpverbs/cm.h>

#include "drivers.h"
#include "ethdev/devargs.h"
#include "ethdev/eal_args.h"
#include "ethdev/eal_folder.h"
#include "ethdev/pci.h"
#include "host/realm.h"
#include "machine.h"
#include "options.h"
#include "script.h"
#include "verbs/config.h"

WRAPPED(eal_folder_make);
WRAPPED(ethdev_open);
WRAPPED(getaddrinfo);
WRAPPED(getpwnam_r);
WRAPPED(pci_sysfs_folder);

enum { MAX_LINES = 32 };

struct link *__wrap_ethdev_open(const char *port, const char *eal __rte_unused,
				unsigned int workers __rte_unused)
{
	finding("the port %s was to be opened", port);
}

const char *__wrap_eal_folder_make(void)
{
	return NULL;
}

const char *__wrap_pci_sysfs_folder(void)
{
	return "";
}

int __wrap_getaddrinfo(const char *name __rte_unused, const char *service __rte_unused,
		       const struct addrinfo *hints __rte_unused,
		       struct addrinfo **found __rte_unused)
{
	return EAI_NONAME;
}

int __wrap_getpwnam_r(const char *name __rte_unused, struct passwd *entry __rte_unused,
		      char *text __rte_unused, size_t size __rte_unused, struct passwd **found)
{
	*found = NULL;
	return 0;
}

static bool parse_settings(int count, char **lines)
{
	struct dpv_device_config config = { .ip = lines[1], .gateway = lines[2], .log = "off" };
	const char **others[] = { &config.cpus, &config.faults, &config.pkeys, &config.port,
				  &config.log };
	static struct device_settings settings;

	for (int i = 3; i < count && i - 3 < (int)RTE_DIM(others); i++)
		*others[i - 3] = lines[i];
	if (settings_read(&settings, &config))
		return false;
	EXPECT(settings.crew.size >= 1 && settings.crew.size <= MAX_WORKERS &&
		       settings.crew.ip.count <= MAX_ADDRESSES,
	       "settings beyond the limits were taken");
	EXPECT(!settings.has_faults || (settings.faults.drop >= 0 && settings.faults.drop <= 1),
	       "a chance of %g was taken", settings.faults.drop);
	return true;
}

static bool parse_devargs(int count __rte_unused, char **lines)
{
	static struct devargs args;
	char text[DEVARGS_MAX_TEXT];
	uint32_t mtu = 1500;

	if (devargs_parse(&args, lines[1]) || devargs_get_number(&args, "mtu", 68, 9000, &mtu))
		return false;
	EXPECT(mtu >= 68 && mtu <= 9000, "an MTU of %u was taken", mtu);
	devargs_remove(&args, "mtu");
	devargs_default(&args, "role", "server");
	return !devargs_format(&args, text) && !devargs_check_keys(&args, "iface role persist");
}

static bool parse_eal(int count __rte_unused, char **lines)
{
	static struct eal_args args;
	char *extra;
	int error;

	/* Or it would try out the machine's hugepages. */
	MUST(asprintf(&extra, "--no-huge %s", lines[1]) > 0);
	memset(&args, 0, sizeof(args));
	error = eal_args_build(&args, extra, false);
	free(extra);
	return !error;
}

static bool parse_realm(int count, char **lines)
{
	struct realm realm;

	return !realm_parse(&realm, lines[1], count > 2);
}

static bool parse_address(int count __rte_unused, char **lines)
{
	struct dpv_cm_addr first, second;
	char text[DPV_CM_ADDR_STRLEN];

	if (dpv_cm_parse_addr(lines[1], 1, &first))
		return false;
	MUST(!dpv_cm_parse_addr(dpv_cm_format_addr(&first, text), 2, &second));
	EXPECT(first.port == second.port && gid_equal(&first.gid, &second.gid),
	       "%s reads back as another address", text);
	return true;
}

static const struct {
	const char *name;
	bool (*parse)(int count, char **lines);
} parsers[] = {
	{ "device", parse_settings }, { "devargs", parse_devargs }, { "eal", parse_eal },
	{ "host", parse_realm },      { "address", parse_address }, { "allow", parse_subnets },
	{ "bw", parse_flags },        { "lat", parse_flags },
};

static void parse(int count, char **lines)
{
	for (size_t i = 0; count > 1 && i < RTE_DIM(parsers); i++) {
		if (strcmp(lines[0], parsers[i].name) != 0)
			continue;
		dpv_set_error(0, "%s", "");
		EXPECT(parsers[i].parse(count, lines) || *dpv_last_error(),
		       "a setting was refused without a word");
	}
}

/* Each line is an allocation of its own, so that ASan sees a read beyond it. */
void fuzz_options(void)
{
	char *text = calloc(1, script_left() + 1), *rest = text;
	char *lines[MAX_LINES + 1] = { NULL };
	int count = 0;

	take_bytes(text, script_left());
	while (rest && count < MAX_LINES)
		lines[count++] = strdup(strsep(&rest, "\n"));
	parse(count, lines);
	while (count)
		free(lines[--count]);
	free(text);
}
