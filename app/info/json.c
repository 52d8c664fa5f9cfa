/* SPDX-License-Identifier: BSD-3-Clause */
/* dpv info for programs. */
#include "cli/json.h"
#include "cli/failure.h"
#include "cli/flags.h"
#include "info/facts.h"
#include "info/ports.h"

static void json_tables(const struct facts *facts)
{
	json_open("addresses", '[');
	for (unsigned int i = 0; i < facts->port.gid_tbl_len; i++) {
		json_open(NULL, '{');
		json_string("ip", facts->addresses[i].ip);
		json_string("gateway", facts->addresses[i].gateway);
		json_integer("vlan", facts->addresses[i].vlan);
		json_close('}');
	}
	json_close(']');
	json_open("pkeys", '[');
	for (unsigned int i = 0; i < facts->port.pkey_tbl_len; i++)
		json_integer(NULL, facts->pkeys[i]);
	json_close(']');
}

static void json_device_port(const struct facts *facts)
{
	const struct dpv_port_attr *port = &facts->port;

	json_open("port", '{');
	json_string("name", port->name);
	json_string("driver", port->driver);
	json_string("state", port->state == DPV_PORT_ACTIVE ? "active" : "down");
	json_string("ip", facts->addresses[0].ip);
	json_string("gateway", facts->addresses[0].gateway);
	json_tables(facts);
	json_string("mac", facts->mac);
	json_integer("mtu", DPV_MTU_BYTES(port->active_mtu));
	json_integer("link_mtu", port->link_mtu);
	json_integer("numa_node", port->numa_node);
	json_string("remedy", facts->port_remedy);
	json_close('}');
}

static void json_limits(const struct dpv_device_attr *device)
{
	json_open("limits", '{');
	json_integer("max_qp", device->max_qp);
	json_integer("max_qp_wr", device->max_qp_wr);
	json_integer("max_sge", device->max_sge);
	json_integer("max_inline_data", device->max_inline_data);
	json_integer("max_qp_rd_atom", device->max_qp_rd_atom);
	json_integer("max_cqe", device->max_cqe);
	json_integer("max_mr", device->max_mr);
	json_integer("max_neighbours", device->max_neighbours);
	json_integer("max_mcast_grp", device->max_mcast_grp);
	json_integer("max_cm_id", device->max_cm_id);
	json_integer("max_srd_peers", device->max_srd_peers);
	json_integer("max_workers", device->max_workers);
	json_integer("max_gids", device->max_gids);
	json_integer("max_pkeys", device->max_pkeys);
	json_integer("max_host_devices", device->max_host_devices);
	json_integer("max_msg_sz", device->max_msg_sz);
	json_close('}');
}

static void json_hugepages(const struct facts *facts)
{
	json_open("hugepages", '{');
	json_integer("size", facts->device.hugepage_size);
	json_integer("free", facts->device.hugepages_free);
	json_bool("used", facts->got_hugepages);
	json_string("remedy", facts->hugepage_remedy);
	json_close('}');
}

static void json_port(const struct port *port)
{
	json_open(NULL, '{');
	json_string("kind", port->kind);
	json_string("name", port->name);
	json_string("driver", port->driver);
	json_string("description", port->description);
	json_string("remedy", port->remedy);
	json_close('}');
}

void facts_print_json(const struct facts *facts)
{
	json_open(NULL, '{');
	json_string("version", dpv_version());
	if (facts) {
		json_device_port(facts);
		json_string("progress", progress_name(facts->device.progress));
		json_integer("workers", facts->device.workers);
		json_string("crc_kernel", facts->device.crc_kernel);
		json_hugepages(facts);
		json_limits(&facts->device);
	} else {
		json_string("error", failure_text());
	}
	json_open("ports", '[');
	ports_visit(json_port);
	json_close(']');
	json_close('}');
}
