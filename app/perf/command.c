/* SPDX-License-Identifier: BSD-3-Clause */
/* dpv bw and dpv lat. */
#include "cli/interrupt.h"
#include "commands.h"
#include "perf/meeting.h"
#include "perf/peer.h"
#include "perf/roles.h"

static int run_both_ends(const struct options *options, struct end_config configs[SIDES])
{
	struct end end = { .config = &configs[CLIENT], .channel = { .fd = -1 } };
	pid_t peer = 0;

	interrupt_catch();
	if (!end_is_alone(&end))
		peer = peer_start(&configs[SERVER], options->test.kind, &end.channel);
	if (peer < 0)
		return -1;
	if (end_open(&end) || client_run(&end, options))
		channel_close(&end.channel);
	end_close(&end);
	if (peer)
		peer_finish(peer, &end.channel);
	return failure_status() ? -1 : 0;
}

static int run_one_end(const struct options *options)
{
	struct end_config config;
	struct end end = { .config = &config, .channel = { .fd = -1 } };

	if (wiring_prepare_remote(options, &config))
		return -1;
	interrupt_catch();
	if (!end_open(&end) && !meet(&end, options)) {
		if (!options->server)
			client_run(&end, options);
		else if (server_run(&end, options->test.kind))
			failure_excuse_usage();
	}
	channel_close(&end.channel);
	end_close(&end);
	return failure_status() ? -1 : 0;
}

static int perf_command(enum test_kind kind, int argc, char **argv)
{
	struct end_config configs[SIDES];
	struct options options;

	if (options_parse(&options, kind, argc, argv))
		return -1;
	if (options.common.help)
		options_print_help(kind);
	else if (options.common.version)
		print_version();
	else if (options.link == LINK_REMOTE)
		return run_one_end(&options);
	else
		return wiring_prepare(&options, configs) ? -1 : run_both_ends(&options, configs);
	return 0;
}

int bw_command(int argc, char **argv)
{
	return perf_command(TEST_BW, argc, argv);
}

int lat_command(int argc, char **argv)
{
	return perf_command(TEST_LAT, argc, argv);
}
