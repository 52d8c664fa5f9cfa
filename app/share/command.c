/* SPDX-License-Identifier: BSD-3-Clause */
/* dpv share. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <dpvtext/word.h>

#include "cli/failure.h"
#include "cli/flags.h"
#include "cli/interrupt.h"
#include "cli/json.h"
#include "commands.h"

enum { FLAG_USER = FLAG_FIRST_FREE, FLAG_NAME };

struct share_flags {
	struct common_flags common;
	const char *name, *user;
	char link[256];
};

static const char help[] =
	"usage: dpv share --port PORT --ip LIST [FLAGS]\n\n"
	"Give the processes on the host link one port and its addresses, by which they reach\n"
	"other hosts. It runs until SIGINT or SIGTERM.\n\n"
	"Host link:\n"
	"      --name NAME         serve the link host,name=NAME\n"
	"      --user USER         as root, serve this user's processes";

/* A comma would begin another of the link's settings. */
static int take_word(const char *flag, const char **word)
{
	*word = trim_in_place(optarg);
	if (!**word || strchr(*word, ','))
		return fail_usage("%s takes one word without commas, not '%s'", flag, optarg);
	return 0;
}

static int take_flag(void *context, int flag)
{
	struct share_flags *flags = context;

	if (flag == FLAG_NAME)
		return take_word("--name", &flags->name);
	return take_word("--user", &flags->user);
}

static int configure(struct share_flags *flags)
{
	struct dpv_device_config *config = &flags->common.device;
	int length = snprintf(flags->link, sizeof(flags->link), "host%s%s%s%s",
			      flags->name ? ",name=" : "", flags->name ? flags->name : "",
			      flags->user ? ",user=" : "", flags->user ? flags->user : "");

	if (length >= (int)sizeof(flags->link))
		return fail_usage("--name or --user is too long");
	config->share = flags->link;
	if (device_config_from_environment(config))
		return -1;
	if (!config->port)
		return fail_usage("name the port to share with --port: 'dpv info' lists them");
	return config->ip ? 0 : fail_usage("give the port's address with --ip");
}

static int announce(struct dpv_device *device, const struct share_flags *flags)
{
	struct dpv_port_attr port;
	char host[DPV_GID_STRLEN], ip[DPV_GID_STRLEN + 4];

	if (dpv_query_port(device, &port))
		return fail_verb("query the port");
	snprintf(ip, sizeof(ip), "%s/%u", dpv_format_gid(&port.gid, host), port.prefix_len);
	if (flags->common.json) {
		json_open(NULL, '{');
		json_string("port", port.name);
		json_string("ip", ip);
		json_integer("mtu", DPV_MTU_BYTES(port.active_mtu));
		json_string("link", flags->link);
		json_close('}');
	} else {
		printf("sharing %s as %s, MTU %u, with the link %s\n", port.name, ip,
		       DPV_MTU_BYTES(port.active_mtu), flags->link);
	}
	return flush_output();
}

/* Waiting for an event is what runs the transport under --progress caller. */
static int serve(struct dpv_device *device)
{
	struct dpv_async_event event;

	while (!interrupt_take()) {
		int error = dpv_get_async_event(device, &event, WAIT_MS);

		if (error && error != -EAGAIN && error != -EINTR)
			return fail_verb("wait for an event");
	}
	return 0;
}

static int share(void *context, int count, char **words)
{
	struct share_flags *flags = context;
	struct dpv_device *device;
	int failed;

	if (count)
		return fail_usage("unexpected '%s': name a port with --port", *words);
	if (configure(flags))
		return -1;
	interrupt_catch();
	device = open_device(&flags->common.device);
	if (!device)
		return -1;
	failed = announce(device, flags) || serve(device);
	return dpv_close_device(device) ? fail_verb("close the device") : -failed;
}

int share_command(int argc, char **argv)
{
	static const struct option long_flags[] = {
		COMMON_LONG_FLAGS,
		{ "name", required_argument, NULL, FLAG_NAME },
		{ "user", required_argument, NULL, FLAG_USER },
		{ 0 },
	};
	static const struct subcommand command = {
		.syntax = { .long_flags = long_flags, .take_flag = take_flag },
		.help = help,
		.run = share,
	};
	struct share_flags flags = { 0 };

	return run_subcommand(&command, &flags.common, &flags, argc, argv);
}
