/* SPDX-License-Identifier: BSD-3-Clause */
/* net_null, which unless told otherwise receives endless frames of stale buffer contents. */
#include "ethdev/port.h"
#include "util/dpdk.h"

static int null_prepare(struct devargs *args)
{
	int error = devargs_check_keys(args, "size copy no-rx");

	if (NULL_COPY_LEAKS)
		devargs_remove(args, "copy");
	/* The driver refuses the two together. */
	if (!devargs_get(args, "copy", NULL))
		devargs_default(args, "no-rx", "1");
	return error;
}

static int null_start(struct port *port, const struct devargs *args)
{
	const struct port_setup setup = { .descriptors = LINK_BURST, .multi_queue = true };
	int error = port_choose_mtu(port, MAX_LINK_MTU, MAX_LINK_MTU);

	(void)args;
	/* Whatever arguments the port was made with, it has nothing true to say. */
	port->ops.receive = link_receive_nothing;
	port->link.info.wait_fd = LINK_SILENT;
	if (!error)
		error = port_configure(port, &setup);
	return error ? error : port_start(port);
}

const struct pmd null_pmd = {
	.driver = "net_null",
	.port_size = sizeof(struct port),
	.prepare = null_prepare,
	.start = null_start,
	.stop = port_stop,
};
