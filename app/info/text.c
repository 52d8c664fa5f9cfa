/* SPDX-License-Identifier: BSD-3-Clause */
/* dpv info for people. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/flags.h"
#include "cli/util.h"
#include "info/facts.h"
#include "info/ports.h"

static void print_remedy(const char *remedy)
{
	if (remedy)
		printf("%17sremedy: %s\n", "", remedy);
}

static void print_addresses(const struct facts *facts)
{
	printf("  MAC            %s\n", facts->mac);
	for (unsigned int i = 0; i < facts->port.gid_tbl_len; i++) {
		const struct address_facts *address = &facts->addresses[i];

		printf("  address %-6u %s", i, address->ip);
		if (address->vlan)
			printf(", VLAN %u", address->vlan);
		printf("%s%s\n", *address->gateway ? ", gateway " : "", address->gateway);
	}
	printf("  P_Keys        ");
	for (unsigned int i = 0; i < facts->port.pkey_tbl_len; i++)
		printf(" 0x%04x", facts->pkeys[i]);
	putchar('\n');
}

static void print_device(const struct facts *facts)
{
	const struct dpv_port_attr *port = &facts->port;

	puts("\nDevice");
	printf("  port           %s (driver %s), %s\n", port->name, port->driver,
	       port->state == DPV_PORT_ACTIVE ? "active" : "down");
	print_remedy(facts->port_remedy);
	print_addresses(facts);
	printf("  MTU            %u, on a link that carries %u\n", DPV_MTU_BYTES(port->active_mtu),
	       port->link_mtu);
	if (port->numa_node >= 0)
		printf("  NUMA node      %d\n", port->numa_node);
	printf("  progress       %s\n", progress_name(facts->device.progress));
	printf("  workers        %u\n", facts->device.workers);
	printf("  CRC kernel     %s\n", facts->device.crc_kernel);
	printf("  hugepages      %" PRIu64 " free, of %" PRIu64 " KiB; dpv_alloc_mr() got %s\n",
	       facts->device.hugepages_free, facts->device.hugepage_size / KIB,
	       facts->got_hugepages ? "hugepages" : "ordinary pages");
	print_remedy(facts->hugepage_remedy);
}

static void print_limits(const struct dpv_device_attr *device)
{
	puts("\nLimits");
	printf("  queue pairs    %u, with %u work requests in each queue\n", device->max_qp,
	       device->max_qp_wr);
	printf("  work request   %" PRIu64 " bytes in %u pieces, or %u bytes inline\n",
	       device->max_msg_sz, device->max_sge, device->max_inline_data);
	printf("  READ, atomic   %u in flight on a QP\n", device->max_qp_rd_atom);
	printf("  CQ entries     %u\n", device->max_cqe);
	printf("  regions        %u, windows included\n", device->max_mr);
	printf("  neighbours     %u\n", device->max_neighbours);
	printf("  groups         %u\n", device->max_mcast_grp);
	printf("  CM ids         %u\n", device->max_cm_id);
	printf("  SRD peers      %u for a QP, in each direction\n", device->max_srd_peers);
	printf("  device         %u workers, %u addresses, %u P_Keys\n", device->max_workers,
	       device->max_gids, device->max_pkeys);
	printf("  host link      %u devices\n", device->max_host_devices);
}

static void print_port(const struct port *port)
{
	printf("  %-14s %s\n", port->name, port->description);
	print_remedy(port->remedy);
}

void facts_print(const struct facts *facts)
{
	printf("dpverbs %s\n", dpv_version());
	if (facts) {
		print_device(facts);
		print_limits(&facts->device);
	}
	puts("\nPorts for --port");
	ports_visit(print_port);
}
