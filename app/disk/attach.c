/* SPDX-License-Identifier: BSD-3-Clause */
/* dpv disk attach. The plugin does the work: we own the socket, and talk to the user. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "cli/failure.h"
#include "cli/flags.h"
#include "cli/interrupt.h"
#include "cli/json.h"
#include "cli/parse.h"
#include "disk/nbdkit.h"
#include "disk/roles.h"
#include "disk/socket.h"

enum { FLAG_NBD = FLAG_FIRST_FREE, FLAG_LUN, FLAG_READ_ONLY, FLAG_TIMEOUT, FLAG_DEPTH };

/* How long nbdkit has to stop, which it will not do while a client stays connected. */
enum { GRACE_MS = 5000 };

struct attach_flags {
	struct common_flags common;
	struct nbdkit_config nbdkit;
	const char *socket;
};

static const char help[] =
	"usage: dpv disk attach ADDRESS --nbd SOCKET [FLAGS]\n\n"
	"Offer the units of the controller at ADDRESS (port 7480 by default) to NBD clients,\n"
	"through nbdkit. Each is an export named by its number. It runs until SIGINT or "
	"SIGTERM.\n\n"
	"Host:\n"
	"      --nbd SOCKET        the Unix socket to make: nbd+unix:///?socket=SOCKET\n"
	"      --lun N             the unit of the default export (default: 0)\n"
	"      --read-only         refuse every write\n"
	"      --timeout SECONDS   how long requests wait for a lost controller (default: 60)\n"
	"      --depth N           requests outstanding, up to 128 (default: 32)";

static int take_timeout(uint64_t *timeout_ms)
{
	uint64_t nanoseconds;

	if (parse_seconds("--timeout", optarg, &nanoseconds))
		return -1;
	*timeout_ms = (nanoseconds + 500000) / 1000000;
	if (*timeout_ms > UINT32_MAX)
		return fail_usage("--timeout takes at most %u seconds, not '%s'", UINT32_MAX / 1000,
				  optarg);
	return 0;
}

static int take_flag(void *context, int flag)
{
	struct attach_flags *flags = context;

	switch (flag) {
	case FLAG_NBD:
		flags->socket = optarg;
		return 0;
	case FLAG_LUN:
		return parse_count("--lun", optarg, 0, DPV_DISK_MAX_UNITS - 1, &flags->nbdkit.lun);
	case FLAG_READ_ONLY:
		flags->nbdkit.read_only = true;
		return 0;
	case FLAG_TIMEOUT:
		return take_timeout(&flags->nbdkit.timeout_ms);
	case FLAG_DEPTH:
		return parse_count("--depth", optarg, 1, DPV_DISK_MAX_DEPTH, &flags->nbdkit.depth);
	default:
		abort();
	}
}

static int announce(const struct attach_flags *flags, const struct report *report)
{
	const struct nbdkit_config *config = &flags->nbdkit;
	bool read_only = config->read_only || report->unit.read_only;

	if (flags->common.json) {
		json_open(NULL, '{');
		json_string("controller", config->controller);
		json_string("socket", flags->socket);
		json_integer("units", report->info.units);
		json_integer("lun", config->lun);
		json_integer("size", report->unit.size);
		json_bool("read_only", read_only);
		json_close('}');
	} else {
		printf("attached to %s: unit %" PRIu64 ", of %" PRIu64
		       " bytes%s, is at nbd+unix:///?socket=%s\n",
		       config->controller, config->lun, report->unit.size,
		       read_only ? " and read-only" : "", flags->socket);
	}
	return flush_output();
}

static int print_counts(const struct dpv_disk_info *info, bool json)
{
	if (json) {
		json_open(NULL, '{');
		json_integer("reconnects", info->reconnects);
		json_integer("resent", info->resent);
		json_close('}');
	} else {
		printf("reconnects %" PRIu64 ", commands resent %" PRIu64 "\n", info->reconnects,
		       info->resent);
	}
	return flush_output();
}

static int take_report(const struct attach_flags *flags, const struct report *report)
{
	switch (report->kind) {
	case REPORT_ATTACHED:
		return announce(flags, report);
	case REPORT_DETACHED:
		return print_counts(&report->info, flags->common.json);
	case REPORT_BAD_SETTING:
		return fail_usage("%s", report->sentence);
	default:
		return fail("%s", report->sentence);
	}
}

/* Until we are asked to stop, something fails, or nbdkit ends. Returns whether it has, unasked. */
static bool watch(struct nbdkit *nbdkit, const struct attach_flags *flags)
{
	struct report report;

	while (!interrupt_take()) {
		enum nbdkit_news news = nbdkit_wait(nbdkit, &report, WAIT_MS);

		if (news == NBDKIT_ENDED)
			return !interrupt_take();
		if (news == NBDKIT_REPORTED && take_report(flags, &report))
			break;
	}
	return false;
}

/* The host keeps no cache, so killing it loses no write that a client has had an answer to. */
static void stop(struct nbdkit *nbdkit, const struct attach_flags *flags)
{
	int patience_ms = GRACE_MS;
	enum nbdkit_news news;
	struct report report;

	/* It has no clients yet, and would heed no other signal until its attempt was over. */
	if (!nbdkit->has_reported) {
		nbdkit_signal(nbdkit, SIGKILL);
		return;
	}
	nbdkit_signal(nbdkit, SIGTERM);
	while ((news = nbdkit_wait(nbdkit, &report, patience_ms)) != NBDKIT_ENDED) {
		if (news == NBDKIT_REPORTED) {
			take_report(flags, &report);
			/* It has no clients now, and is on its way out. */
			patience_ms = -1;
		} else if (patience_ms > 0) {
			fputs("dpv: nbdkit is still busy, so its clients are cut off\n", stderr);
			nbdkit_signal(nbdkit, SIGKILL);
			patience_ms = -1;
		}
	}
}

static int run(const struct attach_flags *flags)
{
	struct listener listener;
	struct nbdkit nbdkit;
	int failed;
	bool has_ended;

	interrupt_catch();
	if (socket_listen(&listener, flags->socket))
		return -1;
	failed = nbdkit_start(&nbdkit, &flags->nbdkit, listener.fd);
	has_ended = failed || watch(&nbdkit, flags);
	/* Now, since a second signal would end us at once. */
	socket_remove(&listener);
	if (!has_ended)
		stop(&nbdkit, flags);
	return failed || nbdkit_reap(&nbdkit) || failure_status() ? -1 : 0;
}

static int attach(void *context, int count, char **words)
{
	struct attach_flags *flags = context;
	struct dpv_cm_addr controller;

	if (!count)
		return fail_usage("name the controller's address");
	if (count > 1)
		return fail_usage("unexpected '%s': name one controller", words[1]);
	if (!flags->socket)
		return fail_usage("name the socket to make with --nbd");
	if (service_parse_controller(words[0], DPV_DISK_PORT, &controller))
		return -1;
	dpv_cm_format_addr(&controller, flags->nbdkit.controller);
	return run(flags);
}

int disk_attach_command(int argc, char **argv)
{
	static const struct option long_flags[] = {
		COMMON_LONG_FLAGS,
		{ "nbd", required_argument, NULL, FLAG_NBD },
		{ "lun", required_argument, NULL, FLAG_LUN },
		{ "read-only", no_argument, NULL, FLAG_READ_ONLY },
		{ "timeout", required_argument, NULL, FLAG_TIMEOUT },
		{ "depth", required_argument, NULL, FLAG_DEPTH },
		{ 0 },
	};
	static const struct subcommand command = {
		.syntax = { .long_flags = long_flags, .take_flag = take_flag },
		.help = help,
		.run = attach,
	};
	struct attach_flags flags = {
		.nbdkit = { .device = &flags.common.device, .depth = 32, .timeout_ms = 60000 },
	};

	return run_subcommand(&command, &flags.common, &flags, argc, argv);
}
