/* SPDX-License-Identifier: BSD-3-Clause */
/* dpv: choose a subcommand, and turn its outcome into an exit status. */
#include <stdio.h>
#include <string.h>

#include <dpvtext/names.h>

#include "cli/failure.h"
#include "cli/flags.h"
#include "cli/interrupt.h"
#include "cli/util.h"
#include "commands.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "bw", bw_command, "measure bandwidth and message rate" },
	{ "lat", lat_command, "measure latency" },
	{ "info", info_command, "show the device, and the ports of this machine" },
	{ "top", top_command, "watch the QPs of running processes" },
	{ "share", share_command, "let the processes of this host use one port" },
	{ "run", run_command, "run a libibverbs or librdmacm program on dpverbs" },
	{ "net", net_command, "carry Ethernet over queue pairs: a controller, or a host" },
	{ "disk", disk_command, "export disks over queue pairs, or attach to them" },
};

static int print_help(void)
{
	puts("usage: dpv COMMAND [FLAGS]\n"
	     "       dpv --help | --version\n\n"
	     "Tools of dpverbs, an RDMA (RoCEv2) NIC in software.\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-7s%s\n", commands[i].name, commands[i].summary);
	puts("\n'dpv COMMAND --help' lists a command's flags.");
	return 0;
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(commands); i++)
		if (word_is(word_of(name), commands[i].name))
			return &commands[i];
	return NULL;
}

static int reject(const char *word)
{
	static const char *const flags[] = { "--help", "--version", NULL };
	const char *names[ARRAY_SIZE(commands) + 1] = { NULL };

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		names[i] = commands[i].name;
	if (!word)
		return fail_usage("name a command: %s", name_choices(names).text);
	return fail_usage("'%.80s' is not a command: choose %s%s", word, name_choices(names).text,
			  name_hint(word_of(word), "", *word == '-' ? flags : names).text);
}

static int run_without_command(const char *word)
{
	if (!word)
		return reject(word);
	if (!strcmp(word, "--help") || !strcmp(word, "-h") || word_is(word_of(word), "help"))
		return print_help();
	if (!strcmp(word, "--version") || !strcmp(word, "-V") ||
	    word_is(word_of(word), "version")) {
		print_version();
		return 0;
	}
	return reject(word);
}

int main(int argc, char **argv)
{
	const struct command *command = find_command(argv[1]);
	int result = command ? command->run(argc - 1, argv + 1) : run_without_command(argv[1]);

	if (flush_output() || result)
		fprintf(stderr, "dpv: %s\n", failure_text());
	if (failure_status() == EXIT_USAGE)
		fprintf(stderr, "Try 'dpv %s%s--help'.\n", command ? command->name : "",
			command ? " " : "");
	interrupt_pass_on();
	return failure_status();
}
