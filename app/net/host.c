/* SPDX-License-Identifier: BSD-3-Clause */
/* dpv net host. */
#include <netinet/ether.h>
#include <string.h>

#include <dpvtext/word.h>

#include "cli/failure.h"
#include "cli/flags.h"
#include "cli/interrupt.h"
#include "net/attachment.h"
#include "net/roles.h"

enum { FLAG_TAP = FLAG_FIRST_FREE, FLAG_MAC, FLAG_RETRY, MAX_TAPS = 16 };

struct host {
	struct common_flags common;
	bool retries;
	unsigned int taps, macs;
	struct attachment attachments[MAX_TAPS];
};

static const char help[] =
	"usage: dpv net host ADDRESS --tap NAME [ADDRESS --tap NAME]... [FLAGS]\n\n"
	"Give the kernel an Ethernet interface for each controller. An ADDRESS is such as\n"
	"192.0.2.1 or [2001:db8::1]:7481. While a controller is away its interface has no\n"
	"carrier. It runs until SIGINT or SIGTERM.\n\n"
	"Host:\n"
	"      --tap NAME          the interface, which is made unless it is an idle tap\n"
	"      --mac MAC           its MAC, once for each tap (default: the kernel's choice)\n"
	"      --retry             keep trying if a controller cannot be attached at first";

/* The kernel's rule, but for '%', which it would replace with a number. */
static bool is_interface_name(const char *name)
{
	return *name && strlen(name) < IFNAMSIZ && !strpbrk(name, "/:% \t\n\v\f\r\xa0") &&
	       strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static int take_tap(struct host *host, const char *name)
{
	if (host->taps == MAX_TAPS)
		return fail_usage("one command serves at most %d taps", MAX_TAPS);
	if (!is_interface_name(name))
		return fail_usage("'%s' is an invalid name: --tap takes 1 to %d characters with no "
				  "space, '/', ':' or '%%', and not '.' or '..'",
				  name, IFNAMSIZ - 1);
	host->attachments[host->taps++].name = name;
	return 0;
}

static int take_mac(struct host *host, const char *text)
{
	static const struct ether_addr zero;
	struct ether_addr mac;

	if (host->macs == MAX_TAPS)
		return fail_usage("give --mac once for each tap, or not at all");
	if (strlen(text) != strlen("02:00:00:00:00:01") || !ether_aton_r(text, &mac) ||
	    mac.ether_addr_octet[0] & 1 || !memcmp(&mac, &zero, sizeof(mac)))
		return fail_usage("--mac takes a unicast MAC such as 02:00:00:00:00:01, not '%s'",
				  text);
	host->attachments[host->macs].has_mac = true;
	memcpy(host->attachments[host->macs++].mac, &mac, sizeof(mac));
	return 0;
}

static int take_flag(void *context, int flag)
{
	struct host *host = context;

	if (flag == FLAG_TAP)
		return take_tap(host, trim_in_place(optarg));
	if (flag == FLAG_MAC)
		return take_mac(host, trim_in_place(optarg));
	host->retries = true;
	return 0;
}

static int take_addresses(struct host *host, unsigned int count, char **words)
{
	if (!count)
		return fail_usage("name a controller by its address");
	if (count != host->taps)
		return fail_usage("give one --tap NAME for each controller's address");
	if (host->macs && host->macs != host->taps)
		return fail_usage("give --mac once for each tap, or not at all");
	for (unsigned int i = 0; i < count; i++) {
		host->attachments[i].json = host->common.json;
		if (service_parse_controller(words[i], DPV_NET_PORT,
					     &host->attachments[i].controller))
			return -1;
	}
	return 0;
}

static int check_all(const struct host *host)
{
	for (unsigned int i = 0; i < host->taps; i++)
		if (attachment_check(&host->attachments[i]))
			return -1;
	return 0;
}

static int serve(struct host *host, struct dpv_device *device)
{
	unsigned int started = 0;
	int failed = 0;

	while (started < host->taps && !failed) {
		failed = attachment_start(&host->attachments[started], device, host->retries);
		started += !failed;
	}
	while (!failed && !interrupt_take()) {
		service_pause();
		failed = check_all(host);
	}
	for (unsigned int i = 0; i < started; i++)
		attachment_stop(&host->attachments[i]);
	return failed;
}

static int run(void *context, int count, char **words)
{
	struct host *host = context;
	struct dpv_device *device;
	int failed;

	if (take_addresses(host, count, words))
		return -1;
	interrupt_catch();
	device = open_threaded_device(&host->common.device);
	if (!device)
		return -1;
	failed = serve(host, device);
	return dpv_close_device(device) ? fail_verb("close the device") : failed;
}

int net_host_command(int argc, char **argv)
{
	static const struct option long_flags[] = {
		COMMON_LONG_FLAGS,
		{ "tap", required_argument, NULL, FLAG_TAP },
		{ "mac", required_argument, NULL, FLAG_MAC },
		{ "retry", no_argument, NULL, FLAG_RETRY },
		{ 0 },
	};
	static const struct subcommand command = {
		.syntax = { .long_flags = long_flags, .take_flag = take_flag },
		.help = help,
		.run = run,
	};
	struct host host = { 0 };

	return run_subcommand(&command, &host.common, &host, argc, argv);
}
