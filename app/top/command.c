/* SPDX-License-Identifier: BSD-3-Clause */
/* dpv top. */
#include <limits.h>
#include <stdio.h>

#include "cli/failure.h"
#include "cli/flags.h"
#include "cli/parse.h"
#include "commands.h"
#include "top/actions.h"
#include "top/process.h"

enum { FLAG_PROMETHEUS = FLAG_FIRST_FREE, FLAG_QP, FLAG_DEVICE };
enum { MAX_QP_NUM = 0xffffff, DEFAULT_INTERVAL_NS = 1000000000 };

static void print_help(void)
{
	puts("usage: dpv top [PID] [FLAGS]\n\n"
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
	     "      --capture FILE      write every frame to a pcapng file, until SIGINT or "
	     "SIGTERM\n"
	     "      --device N          which of a process's devices --qp and --capture mean\n\n"
	     "  -h, --help\n"
	     "  -V, --version");
}

static int take_flag(struct top_flags *flags, struct common_flags *common, int flag, char **argv)
{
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
	case FLAG_CAPTURE:
		flags->capture = optarg;
		return 0;
	default:
		return common_flag(common, flag, argv);
	}
}

static int check(const struct top_flags *flags, bool json)
{
	int actions = json + flags->prometheus + !!flags->qp_num + !!flags->capture;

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

static int act(struct top_flags *flags, bool json, char **words)
{
	uint64_t pid = 0;

	if (words[0] && words[1])
		return fail_usage("unexpected '%s': name one process, or none", words[1]);
	if (check(flags, json) || (words[0] && parse_count("PID", words[0], 1, INT_MAX, &pid)))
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
	return json || flags->prometheus ? top_export(flags) : top_watch(flags);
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
		{ "capture", required_argument, NULL, FLAG_CAPTURE },
		{ "device", required_argument, NULL, FLAG_DEVICE },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	struct common_flags common = { 0 };
	struct top_flags flags = { 0 };
	int flag;

	while ((flag = next_flag(argc, argv, COMMON_SHORT_FLAGS "i:n:D:", long_flags)) != -1)
		if (take_flag(&flags, &common, flag, argv))
			return -1;
	if (common.help)
		print_help();
	else if (common.version)
		print_version();
	else
		return act(&flags, common.json, argv + optind);
	return 0;
}
