/* SPDX-License-Identifier: BSD-3-Clause */
/* dpv disk serve. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "cli/failure.h"
#include "cli/flags.h"
#include "cli/interrupt.h"
#include "cli/json.h"
#include "cli/parse.h"
#include "cli/util.h"
#include "disk/roles.h"

enum { FLAG_LISTEN = FLAG_FIRST_FREE, FLAG_READ_ONLY, FLAG_ALLOW, FLAG_PIECE, FLAG_IO, FLAG_HOSTS };

enum { MAX_HOSTS = 256 };

struct serve_flags {
	struct common_flags common;
	struct dpv_disk_controller_attr attr;
	struct allowed allowed;
};

static const char *const io_names[] = { "uring", "threads", NULL };

static const char help[] =
	"usage: dpv disk serve FILE... [FLAGS]\n\n"
	"Export raw images or block devices as units 0, 1 and so on. It runs until SIGINT or\n"
	"SIGTERM, and then syncs the files and reports its counts.\n\n"
	"Controller:\n"
	"      --listen ADDRESS    such as 192.0.2.1:7480 or :0 (default: any, port 7480)\n"
	"      --read-only         refuse every write\n"
	"      --allow CIDR        serve only this subnet; may be repeated (default: anyone)\n"
	"      --piece SIZE        of each RDMA operation, from 4K to 1M (default: 64K)\n"
	"      --io ENGINE         uring or threads (default: uring, unless it is forbidden)\n"
	"      --max-hosts N       up to 256 (default: 64)";

static int take_piece(struct dpv_disk_controller_attr *attr)
{
	uint64_t size;

	if (parse_size("--piece", optarg, MIB, &size))
		return -1;
	if (size < 4 * KIB || size % DPV_DISK_BLOCK_SIZE)
		return fail_usage("--piece takes a multiple of %d from 4K to 1M, not '%s'",
				  DPV_DISK_BLOCK_SIZE, optarg);
	attr->piece_size = size;
	return 0;
}

static int take_io(struct dpv_disk_controller_attr *attr)
{
	uint32_t index;

	if (parse_name("--io", optarg, io_names, &index))
		return -1;
	attr->io = DPV_DISK_IO_URING + index;
	return 0;
}

static int take_flag(void *context, int flag)
{
	struct serve_flags *flags = context;

	switch (flag) {
	case FLAG_LISTEN:
		return parse_host_port(optarg, DPV_DISK_PORT, &flags->attr.address);
	case FLAG_READ_ONLY:
		flags->attr.flags |= DPV_DISK_SERVE_READ_ONLY;
		return 0;
	case FLAG_ALLOW:
		return service_take_allow(&flags->allowed, &flags->attr.allow);
	case FLAG_PIECE:
		return take_piece(&flags->attr);
	case FLAG_IO:
		return take_io(&flags->attr);
	case FLAG_HOSTS:
		return parse_positive("--max-hosts", optarg, MAX_HOSTS, &flags->attr.max_hosts);
	default:
		abort();
	}
}

static int announce(struct dpv_disk_controller *controller, const struct serve_flags *flags)
{
	const struct dpv_disk_controller_attr *attr = &flags->attr;
	bool read_only = attr->flags & DPV_DISK_SERVE_READ_ONLY;
	struct dpv_disk_controller_info info;
	char address[DPV_CM_ADDR_STRLEN];
	const char *io;

	if (dpv_disk_controller_query(controller, &info))
		return fail_verb("query the controller");
	dpv_cm_format_addr(&info.address, address);
	io = io_names[info.io - DPV_DISK_IO_URING];
	if (flags->common.json) {
		json_open(NULL, '{');
		json_string("listening", address);
		json_integer("units", attr->file_count);
		json_bool("read_only", read_only);
		json_string("io", io);
		json_integer("piece", info.piece_size);
		json_close('}');
	} else {
		printf("serving %u %sunit%s at %s, with %s and pieces of %u bytes\n",
		       attr->file_count, read_only ? "read-only " : "",
		       attr->file_count == 1 ? "" : "s", address, io, info.piece_size);
	}
	return flush_output();
}

static int report(struct dpv_disk_controller *controller, bool json)
{
	struct dpv_disk_controller_info info;

	if (dpv_disk_controller_query(controller, &info))
		return fail_verb("query the controller");
	if (json) {
		json_open(NULL, '{');
		json_integer("commands", info.commands);
		json_integer("failed_commands", info.failed_commands);
		json_integer("bytes_read", info.bytes_read);
		json_integer("bytes_written", info.bytes_written);
		json_integer("pieces", info.pieces);
		json_integer("syncs", info.syncs);
		json_integer("refused", info.refused);
		json_close('}');
	} else {
		printf("commands %" PRIu64 ", failed %" PRIu64 ", bytes read %" PRIu64
		       ", bytes written %" PRIu64 ", pieces %" PRIu64 ", syncs %" PRIu64 "\n",
		       info.commands, info.failed_commands, info.bytes_read, info.bytes_written,
		       info.pieces, info.syncs);
	}
	return flush_output();
}

static int serve_on(struct dpv_device *device, const struct serve_flags *flags)
{
	struct dpv_disk_controller *controller = dpv_disk_serve(device, &flags->attr);
	int failed;

	if (!controller) {
		failure_set(errno == EINVAL ? EXIT_USAGE : EXIT_FAILURE, "%s", dpv_last_error());
		return -1;
	}
	failed = announce(controller, flags);
	if (!failed) {
		while (!interrupt_take())
			service_pause();
		failed = report(controller, flags->common.json);
	}
	return dpv_disk_controller_close(controller) ? fail("%s", dpv_last_error()) : failed;
}

static int serve(void *context, int count, char **files)
{
	struct serve_flags *flags = context;
	struct dpv_device *device;
	int failed;

	if (!count)
		return fail_usage("name a file to serve");
	flags->attr.files = (const char *const *)files;
	flags->attr.file_count = count;
	interrupt_catch();
	device = open_threaded_device(&flags->common.device);
	if (!device)
		return -1;
	failed = serve_on(device, flags);
	return dpv_close_device(device) ? fail_verb("close the device") : failed;
}

int disk_serve_command(int argc, char **argv)
{
	static const struct option long_flags[] = {
		COMMON_LONG_FLAGS,
		{ "listen", required_argument, NULL, FLAG_LISTEN },
		{ "read-only", no_argument, NULL, FLAG_READ_ONLY },
		{ "allow", required_argument, NULL, FLAG_ALLOW },
		{ "piece", required_argument, NULL, FLAG_PIECE },
		{ "io", required_argument, NULL, FLAG_IO },
		{ "max-hosts", required_argument, NULL, FLAG_HOSTS },
		{ 0 },
	};
	static const struct subcommand command = {
		.syntax = { .long_flags = long_flags, .take_flag = take_flag },
		.help = help,
		.run = serve,
	};
	struct serve_flags flags = {
		.attr = { .address.port = DPV_DISK_PORT, .notice = service_print_notice },
	};

	return run_subcommand(&command, &flags.common, &flags, argc, argv);
}
