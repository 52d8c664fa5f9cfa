/* SPDX-License-Identifier: BSD-3-Clause */
/* dpv info. */
#include <stdio.h>

#include "cli/failure.h"
#include "cli/flags.h"
#include "commands.h"
#include "info/facts.h"

static void print_help(void)
{
	puts("usage: dpv info [FLAGS]\n\n"
	     "Show the device that the flags describe, and the ports that --port could name.\n"
	     "No other port is opened, and nothing is sent.");
	print_common_help();
}

/* The list of ports is most wanted just when the one named will not open. */
static int show(struct common_flags *flags)
{
	struct facts facts;
	int failed = device_config_from_environment(&flags->device) ||
		     facts_gather(flags->device, &facts);

	if (failure_status() == EXIT_USAGE)
		return -1;
	(flags->json ? facts_print_json : facts_print)(failed ? NULL : &facts);
	return -failed;
}

int info_command(int argc, char **argv)
{
	static const struct option long_flags[] = { COMMON_LONG_FLAGS, { 0 } };
	struct common_flags flags = { 0 };
	int flag;

	while ((flag = next_flag(argc, argv, COMMON_SHORT_FLAGS, long_flags)) != -1)
		if (common_flag(&flags, flag, argv))
			return -1;
	if (flags.help)
		print_help();
	else if (flags.version)
		print_version();
	else if (optind < argc)
		return fail_usage("unexpected '%s': name a port with --port", argv[optind]);
	else
		return show(&flags);
	return 0;
}
