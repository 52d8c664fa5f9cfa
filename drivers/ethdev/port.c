/* SPDX-License-Identifier: BSD-3-Clause */
/* Setting a port up, in the steps that every driver shares. */
#include "ethdev/port.h"

#include <errno.h>

#include <rte_dev.h>
#include <rte_devargs.h>

#include "ethdev/eal_log.h"
#include "ethdev/pool.h"
#include "util/error.h"

/* Beyond the port's rings: what the worker and the wrappers' queues can hold at once. */
enum { MBUFS_IN_HAND = 1024 };

int port_choose_mtu(struct port *port, uint32_t preferred, uint32_t limit)
{
	const char *name = port->link.info.name;

	limit = RTE_MIN(limit, (uint32_t)MAX_LINK_MTU);
	if (port->asked_mtu > limit)
		return fail(EINVAL, "the port %s cannot carry mtu=%u: its limit is %u", name,
			    port->asked_mtu, limit);
	port->link.info.mtu = port->asked_mtu ? port->asked_mtu : RTE_MIN(preferred, limit);
	if (port->link.info.mtu < MIN_LINK_MTU)
		return fail(EINVAL, "the port %s has an MTU of %u, and RoCE needs %d or more", name,
			    port->link.info.mtu, MIN_LINK_MTU);
	return 0;
}

static int refused(const struct port *port, const char *step, int error)
{
	return fail(error == -ENOMEM || error == -EPERM || error == -EBUSY ? -error : EINVAL,
		    "cannot %s the port %s (%s); DPV_LOG=debug shows the driver's log", step,
		    port->link.info.name, eal_log_cause(-error));
}

static int set_up_queues(struct port *port, uint16_t rx_descriptors, uint16_t tx_descriptors)
{
	int socket = port->pool->socket_id;
	int error = rte_eth_tx_queue_setup(port->id, 0, tx_descriptors, socket, NULL);

	if (!error)
		error = rte_eth_rx_queue_setup(port->id, 0, rx_descriptors, socket, NULL,
					       port->pool);
	if (error)
		return refused(port, "set up the queues of", error);
	pool_detach_port(port->id);
	return 0;
}

int port_configure(struct port *port, const struct port_setup *setup)
{
	uint16_t rx = setup->descriptors, tx = setup->descriptors;
	int error = rte_eth_dev_stop(port->id);

	eal_log_forget();
	if (!error)
		error = rte_eth_dev_configure(port->id, 1, 1, &setup->conf);
	if (!error)
		error = rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &rx, &tx);
	if (error)
		return refused(port, "configure", error);
	port->pool = pool_create(MBUFS_IN_HAND + rx + tx, port->link.info.numa_node,
				 setup->shares_mbufs);
	return port->pool ? set_up_queues(port, rx, tx) : -ENOMEM;
}

int port_start(struct port *port)
{
	int error;

	eal_log_forget();
	error = rte_eth_dev_start(port->id);
	return error ? refused(port, "start", error) : 0;
}

void port_stop(struct port *port)
{
	rte_eth_dev_stop(port->id);
}

int port_read_devargs(uint16_t id, struct devargs *args)
{
	const struct rte_devargs *given = NULL;
	struct rte_eth_dev_info info;
	char text[2 * DEVARGS_MAX_TEXT], name[RTE_ETH_NAME_MAX_LEN] = "?";

	rte_eth_dev_get_name_by_port(id, name);
	if (rte_eth_dev_info_get(id, &info) == 0 && info.device)
		given = rte_dev_devargs(info.device);
	snprintf(text, sizeof(text), "%s,%s", name, given && given->args ? given->args : "");
	return devargs_parse(args, text);
}

uint16_t port_next_of_driver(uint16_t id, const char *driver)
{
	struct rte_eth_dev_info info;

	for (; id < RTE_MAX_ETHPORTS; id++)
		if (rte_eth_dev_is_valid_port(id) && rte_eth_dev_info_get(id, &info) == 0 &&
		    strcmp(info.driver_name, driver) == 0)
			break;
	return id;
}
