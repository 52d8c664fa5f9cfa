/* SPDX-License-Identifier: BSD-3-Clause */
/* dpv info. */
#include "cli/failure.h"
#include "cli/flags.h"
#include "commands.h"
#include "info/facts.h"

static const char help[] =
	"usage: dpv info [FLAGS]\n\n"
	"Show the device that the flags describe, and the ports that --port could name.\n"
	"No other port is opened, and nothing is sent.";

/* The list of ports is most wanted just when the one named will not open. */
static int show(void *context, int count, char **words)
{
	struct common_flags *flags = context;
	struct facts facts;
	int failed;

	if (count)
		return fail_usage("unexpected '%s': name a port with --port", *words);
	failed = device_config_from_environment(&flags->device) ||
		 facts_gather(flags->device, &facts);
	if (failure_status() == EXIT_USAGE)
		return -1;
	(flags->json ? facts_print_json : facts_print)(failed ? NULL : &facts);
	return -failed;
}

int info_command(int argc, char **argv)
{
	static const struct option long_flags[] = { COMMON_LONG_FLAGS, { 0 } };
	static const struct subcommand command = {
		.syntax = { .long_flags = long_flags },
		.help = help,
		.run = show,
	};
	struct common_flags flags = { 0 };

	return run_subcommand(&command, &flags, &flags, argc, argv);
}
