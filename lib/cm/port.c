/* SPDX-License-Identifier: BSD-3-Clause */
/* Ports. On a link that several processes share, the link has the last word on who holds one. */
#include <errno.h>

#include "cm/internal.h"
#include "util/error.h"

/* Linux's range. */
enum { FIRST_FREE_PORT = 32768, FREE_PORTS = 60999 - FIRST_FREE_PORT + 1 };

uint16_t cm_next_port(struct cm *cm)
{
	cm->next_port = (cm->next_port + 1) % FREE_PORTS;
	return FIRST_FREE_PORT + cm->next_port;
}

struct dpv_cm_id *cm_port_holder(const struct cm *cm, uint64_t service_id)
{
	const struct cm_key key = { .number = (uint32_t)service_id, .kind = KEY_PORT };

	return service_id == key.number ? cm_id_by_key(cm, &key) : NULL;
}

static int claim(struct dpv_cm_id *id, uint16_t port)
{
	const struct cm_key key = { .number = service_id_of(id->port_space, port),
				    .kind = KEY_PORT };
	struct fabric *fabric = id->cm->ip->link->fabric;
	int error;

	if (cm_id_by_key(id->cm, &key))
		return fail(EADDRINUSE, "port %u is in use by another id of this device", port);
	if (cm_id_add_key(id, &key))
		return fail(ENOMEM, "there is no memory to hold another port");
	error = fabric ? fabric->ops->claim_port(fabric, key.number) : 0;
	if (error)
		cm_id_drop_key(id, KEY_PORT);
	return error;
}

int cm_bind(struct dpv_cm_id *id, const struct dpv_cm_addr *addr)
{
	uint16_t port = addr->port;
	int error = port ? claim(id, port) : -EADDRINUSE;

	for (int tries = 0; !addr->port && error == -EADDRINUSE && tries < FREE_PORTS; tries++) {
		port = cm_next_port(id->cm);
		error = claim(id, port);
	}
	if (error)
		return error;
	id->local = (struct dpv_cm_addr){ .gid = addr->gid, .port = port };
	id->is_bound = true;
	id->has_fixed_address = !gid_is_zero(&addr->gid);
	return 0;
}

void cm_unbind(struct dpv_cm_id *id)
{
	struct fabric *fabric = id->cm->ip->link->fabric;

	if (id->is_bound && fabric)
		fabric->ops->release_port(fabric, id->keys[KEY_PORT].number);
	cm_id_drop_key(id, KEY_PORT);
	id->is_bound = false;
}
