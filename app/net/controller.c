/* SPDX-License-Identifier: BSD-3-Clause */
/* dpv net controller. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "cli/failure.h"
#include "cli/flags.h"
#include "cli/interrupt.h"
#include "cli/json.h"
#include "cli/parse.h"
#include "net/roles.h"

enum {
	FLAG_UPLINK = FLAG_FIRST_FREE,
	FLAG_UPLINK_CPU,
	FLAG_LISTEN,
	FLAG_ALLOW,
	FLAG_MTU,
	FLAG_MAX_HOSTS,
};

struct controller_flags {
	struct common_flags common;
	struct dpv_device_config uplink;
	struct dpv_net_controller_attr attr;
	struct allowed allowed;
};

static const char help[] =
	"usage: dpv net controller [--uplink PORT] [FLAGS]\n\n"
	"Switch Ethernet frames among hosts, and an uplink if there is one. It runs until\n"
	"SIGINT or SIGTERM.\n\n"
	"Controller:\n"
	"      --uplink PORT       a PCI address, a vdev or a kernel interface, not --port's\n"
	"      --uplink-cpu CPU    poll the uplink without pause, on this CPU\n"
	"      --listen ADDRESS    such as 192.0.2.1 or :7000 (default: all, port 7481)\n"
	"      --allow CIDR        serve only this subnet; may be repeated (default: anyone)\n"
	"      --mtu N             the hosts' MTU, from 576 to 9000 (default: 1500)\n"
	"      --max-hosts N       up to 256 (default: 64)";

static int take_mtu(uint32_t *mtu)
{
	uint64_t bytes;

	if (parse_size("--mtu", optarg, UINT64_MAX, &bytes))
		return -1;
	if (bytes < DPV_NET_MIN_MTU || bytes > DPV_NET_MAX_MTU)
		return fail_usage("--mtu takes a whole number from %d to %d, not %" PRIu64,
				  DPV_NET_MIN_MTU, DPV_NET_MAX_MTU, bytes);
	*mtu = bytes;
	return 0;
}

static int take_flag(void *context, int flag)
{
	struct controller_flags *flags = context;

	switch (flag) {
	case FLAG_UPLINK:
		flags->uplink.port = optarg;
		return 0;
	case FLAG_UPLINK_CPU:
		flags->uplink.cpus = optarg;
		flags->uplink.progress = DPV_PROGRESS_DEDICATED;
		return 0;
	case FLAG_LISTEN:
		return parse_host_port(optarg, DPV_NET_PORT, &flags->attr.address);
	case FLAG_ALLOW:
		return service_take_allow(&flags->allowed, &flags->attr.allow);
	case FLAG_MTU:
		return take_mtu(&flags->attr.mtu);
	case FLAG_MAX_HOSTS:
		return parse_positive("--max-hosts", optarg, DPV_NET_MAX_HOSTS,
				      &flags->attr.max_hosts);
	default:
		abort();
	}
}

static int announce(const struct dpv_net_controller_info *info,
		    const struct controller_flags *flags)
{
	const char *uplink = flags->uplink.port;
	char address[DPV_CM_ADDR_STRLEN];

	dpv_cm_format_addr(&info->address, address);
	if (flags->common.json) {
		json_open(NULL, '{');
		json_string("listening", address);
		json_integer("mtu", info->mtu);
		json_string("uplink", uplink);
		json_bool("link_up", info->link_up);
		json_close('}');
	} else {
		printf("listening at %s, MTU %u, %s%s%s\n", address, info->mtu,
		       uplink ? "uplink " : "no uplink", uplink ? uplink : "",
		       info->link_up ? "" : " (down)");
	}
	return flush_output();
}

static void print_totals(const struct dpv_net_controller_info *info, bool json)
{
	if (!json) {
		printf("frames: %" PRIu64 " from hosts, %" PRIu64 " to hosts, %" PRIu64
		       " from the uplink, %" PRIu64 " to it; %" PRIu64 " missed, %" PRIu64
		       " forged, %" PRIu64 " malformed\n",
		       info->from_hosts, info->to_hosts, info->from_uplink, info->to_uplink,
		       info->missed, info->forged, info->malformed);
		return;
	}
	json_open(NULL, '{');
	json_integer("hosts", info->hosts);
	json_integer("from_hosts", info->from_hosts);
	json_integer("to_hosts", info->to_hosts);
	json_integer("from_uplink", info->from_uplink);
	json_integer("to_uplink", info->to_uplink);
	json_integer("missed", info->missed);
	json_integer("forged", info->forged);
	json_integer("malformed", info->malformed);
	json_integer("refused", info->refused);
	json_close('}');
}

static int fail_to(const char *action)
{
	failure_set(errno == EINVAL ? EXIT_USAGE : EXIT_FAILURE, "cannot %s: %s", action,
		    dpv_last_error());
	return -1;
}

static int serve(struct dpv_device *device, const struct controller_flags *flags)
{
	struct dpv_net_controller *controller = dpv_net_serve(device, &flags->attr);
	struct dpv_net_controller_info info;
	int failed;

	if (!controller)
		return fail_to("start the controller");
	dpv_net_controller_query(controller, &info);
	failed = announce(&info, flags);
	while (!failed && !interrupt_take())
		service_pause();
	dpv_net_controller_query(controller, &info);
	dpv_net_controller_close(controller);
	print_totals(&info, flags->common.json);
	return failed;
}

static int serve_with_uplink(struct dpv_device *device, struct controller_flags *flags)
{
	int failed;

	flags->uplink.eal = flags->common.device.eal;
	flags->uplink.log = flags->common.device.log;
	flags->attr.uplink = dpv_open_device(&flags->uplink);
	if (!flags->attr.uplink)
		return fail_to("open the uplink");
	failed = serve(device, flags);
	return dpv_close_device(flags->attr.uplink) ? fail_verb("close the uplink") : failed;
}

static int run(void *context, int count, char **words)
{
	struct controller_flags *flags = context;
	struct dpv_device *device;
	int failed;

	if (count)
		return fail_usage("unexpected '%s': name an uplink with --uplink", *words);
	if (flags->uplink.cpus && !flags->uplink.port)
		return fail_usage("--uplink-cpu needs --uplink");
	interrupt_catch();
	device = open_threaded_device(&flags->common.device);
	if (!device)
		return -1;
	failed = flags->uplink.port ? serve_with_uplink(device, flags) : serve(device, flags);
	return dpv_close_device(device) ? fail_verb("close the device") : failed;
}

int net_controller_command(int argc, char **argv)
{
	static const struct option long_flags[] = {
		COMMON_LONG_FLAGS,
		{ "uplink", required_argument, NULL, FLAG_UPLINK },
		{ "uplink-cpu", required_argument, NULL, FLAG_UPLINK_CPU },
		{ "listen", required_argument, NULL, FLAG_LISTEN },
		{ "allow", required_argument, NULL, FLAG_ALLOW },
		{ "mtu", required_argument, NULL, FLAG_MTU },
		{ "max-hosts", required_argument, NULL, FLAG_MAX_HOSTS },
		{ 0 },
	};
	static const struct subcommand command = {
		.syntax = { .long_flags = long_flags, .take_flag = take_flag },
		.help = help,
		.run = run,
	};
	/* A dedicated worker of the uplink's would pick the same CPU as the main device's. */
	struct controller_flags flags = {
		.uplink = { .flags = DPV_DEVICE_PROMISCUOUS, .progress = DPV_PROGRESS_AUTO },
		.attr = { .address.port = DPV_NET_PORT, .notice = service_print_notice },
	};

	return run_subcommand(&command, &flags.common, &flags, argc, argv);
}
