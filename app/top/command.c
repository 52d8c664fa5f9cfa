/* SPDX-License-Identifier: BSD-3-Clause */
/* dpv top. */
#include <limits.h>

#include "cli/failure.h"
#include "cli/flags.h"
#include "cli/parse.h"
#include "commands.h"
#include "top/actions.h"
#include "top/process.h"

enum { FLAG_PROMETHEUS = FLAG_FIRST_FREE, FLAG_QP, FLAG_RECORD, FLAG_DEVICE };
enum { MAX_QP_NUM = 0xffffff, DEFAULT_INTERVAL_NS = 1000000000 };

static const char help[] =
	"usage: dpv top [PID] [FLAGS]\n\n"
	"Show the devices and QPs of a running process, or of all that you own: their state,\n"
	"rates, retransmissions and drops, and what each QP waits for.\n\n"
	"The live table:\n"
	"  -i, --interval SECONDS  between tables (1)\n"
	"  -n, --iters N           stop after so many\n"
	"  -D, --duration SECONDS  stop after so long; also ends a capture\n\n"
	"In its place:\n"
	"      --json              print everything once, as an object for each process\n"
	"      --prometheus        print everything once, as Prometheus text\n"
	"      --qp NUMBER         describe one QP, with its last protocol events\n"
	"      --capture FILE      write every frame to a pcapng file, until SIGINT or SIGTERM\n"
	"      --device N          which of a process's devices --qp and --capture mean\n\n"
	"  -h, --help\n"
	"  -V, --version";

static int take_flag(void *context, int flag)
{
	struct top_flags *flags = context;

	switch (flag) {
	case 'i':
		return parse_seconds("--interval", optarg, &flags->interval_ns);
	case 'n':
		return parse_count("--iters", optarg, 1, UINT32_MAX, &flags->tables);
	case 'D':
		return parse_seconds("--duration", optarg, &flags->duration_ns);
	case FLAG_PROMETHEUS:
		flags->prometheus = true;
		return 0;
	case FLAG_QP:
		return parse_count("--qp", optarg, 1, MAX_QP_NUM, &flags->qp_num);
	case FLAG_DEVICE:
		flags->names_device = true;
		return parse_count("--device", optarg, 0, UINT32_MAX, &flags->device);
	case FLAG_RECORD:
		flags->capture = optarg;
		return 0;
	default:
		abort();
	}
}

static int check(const struct top_flags *flags)
{
	int actions = flags->common.json + flags->prometheus + !!flags->qp_num + !!flags->capture;

	if (actions > 1)
		return fail_usage("choose one of --json, --prometheus, --qp and --capture");
	if (actions && (flags->tables || flags->interval_ns))
		return fail_usage("--interval and --iters are for the live table");
	if (actions && flags->duration_ns && !flags->capture)
		return fail_usage("--duration is for the live table and for --capture");
	if (flags->names_device && !flags->qp_num && !flags->capture)
		return fail_usage("--device goes with --qp or --capture");
	return 0;
}

static int act(void *context, int count, char **words)
{
	struct top_flags *flags = context;
	uint64_t pid = 0;

	if (count > 1)
		return fail_usage("unexpected '%s': name one process, or none", words[1]);
	if (check(flags) || (count && parse_count("PID", words[0], 1, INT_MAX, &pid)))
		return -1;
	flags->pid = (pid_t)pid;
	if (pid && process_approach(flags->pid))
		return -1;
	if (!flags->interval_ns)
		flags->interval_ns = DEFAULT_INTERVAL_NS;
	if (flags->capture)
		return top_capture(flags);
	if (flags->qp_num)
		return top_dump(flags);
	return flags->common.json || flags->prometheus ? top_export(flags) : top_watch(flags);
}

int top_command(int argc, char **argv)
{
	static const struct option long_flags[] = {
		{ "interval", required_argument, NULL, 'i' },
		{ "iters", required_argument, NULL, 'n' },
		{ "duration", required_argument, NULL, 'D' },
		{ "json", no_argument, NULL, FLAG_JSON },
		{ "prometheus", no_argument, NULL, FLAG_PROMETHEUS },
		{ "qp", required_argument, NULL, FLAG_QP },
		{ "capture", required_argument, NULL, FLAG_RECORD },
		{ "device", required_argument, NULL, FLAG_DEVICE },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	static const struct subcommand command = {
		.syntax = { .short_flags = COMMON_SHORT_FLAGS "i:n:D:",
			    .long_flags = long_flags,
			    .take_flag = take_flag },
		.help = help,
		.opens_no_device = true,
		.run = act,
	};
	struct top_flags flags = { 0 };

	return run_subcommand(&command, &flags.common, &flags, argc, argv);
}
