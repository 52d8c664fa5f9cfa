/* SPDX-License-Identifier: BSD-3-Clause */
/* Making, binding and destroying connection ids. */
#include "verbs/cm.h"
#include "verbs/qp_rules.h"

enum { DEFAULT_BACKLOG = 4096 };

static int check_channel(const struct dpv_device *device, const struct dpv_cm_channel *channel)
{
	if (channel && channel->base.device != device)
		return fail(EINVAL, "the channel belongs to another device");
	return 0;
}

static void set_channel(struct dpv_cm_id *id, struct dpv_cm_channel *channel)
{
	if (id->channel)
		id->channel->base.users--;
	if (channel)
		channel->base.users++;
	id->channel = channel;
	cm_set_mailbox(id, channel ? &channel->base.mailbox : NULL);
}

void id_adopt(struct dpv_cm_id *id, struct dpv_cm_channel *channel, void *context)
{
	device_of_id(id)->users++;
	id->context = context;
	set_channel(id, channel);
}

struct dpv_cm_id *dpv_cm_create_id(struct dpv_device *device, const struct dpv_cm_id_attr *attr)
{
	static const struct dpv_cm_id_attr defaults;
	enum dpv_cm_port_space space;
	struct dpv_cm_id *id;

	if (!attr)
		attr = &defaults;
	if (MISSING(device) || DIRTY(attr->reserved) || is_inherited(device) ||
	    check_channel(device, attr->channel))
		return NULL;
	space = attr->port_space ? attr->port_space : DPV_CM_PS_TCP;
	if (space != DPV_CM_PS_TCP && space != DPV_CM_PS_UDP && space != DPV_CM_PS_IB)
		return fail_null(EINVAL, "port_space is %#x, which is not a dpv_cm_port_space",
				 space);
	if (device->is_shared)
		return fail_null(EINVAL, "a device that shares its port has no ids of its own");
	if (device->crew.is_promiscuous)
		return fail_null(EINVAL, "a promiscuous device has no address, and so no ids");
	device_lock(device);
	id = cm_id_create(&device->crew.cm, space);
	if (id)
		id_adopt(id, attr->channel, attr->context);
	device_unlock(device);
	return id;
}

int dpv_cm_destroy_id(struct dpv_cm_id *id)
{
	struct dpv_device *device;
	struct dpv_qp *qp;

	if (MISSING(id))
		return -EINVAL;
	device = device_of_id(id);
	if (is_inherited(device))
		return 0;
	device_lock(device);
	if (id->waiters)
		return cm_unlock(device, fail(EBUSY, "a call is waiting on the id"));
	qp = id->qp;
	set_channel(id, NULL);
	cm_release(id, crew_now(&device->crew));
	if (qp) {
		qp->cm_id = NULL;
		if (qp->wqp.must_end)
			worker_end(&qp->wqp);
	}
	device->users--;
	return cm_unlock(device, 0);
}

int dpv_cm_migrate_id(struct dpv_cm_id *id, struct dpv_cm_channel *channel)
{
	int error;

	if (!LOCK_ID(id))
		return -errno;
	error = id->waiters ? fail(EBUSY, "a call is waiting on the id")
			    : check_channel(device_of_id(id), channel);
	if (!error)
		set_channel(id, channel);
	device_unlock(device_of_id(id));
	return error;
}

void *dpv_cm_context(const struct dpv_cm_id *id)
{
	return id ? id->context : NULL;
}

int dpv_cm_set_context(struct dpv_cm_id *id, void *context)
{
	if (MISSING(id) || is_inherited(device_of_id(id)))
		return -errno;
	id->context = context;
	return 0;
}

static void describe_peer(const struct cm_message *said, struct dpv_cm_id_info *info)
{
	info->qp_num = said->qp_num;
	info->qkey = said->qkey;
	info->responder_resources = said->responder_resources;
	info->initiator_depth = said->initiator_depth;
	info->retry_count = said->retry_count;
	info->rnr_retry_count = said->rnr_retry_count;
	info->srq = said->srq;
	info->reject_reason = said->reason;
	info->private_data_len = cm_private_room(said->attribute);
	memcpy(info->private_data, said->private_data, info->private_data_len);
}

int dpv_cm_query_id(struct dpv_cm_id *id, struct dpv_cm_id_info *info)
{
	if (MISSING(info) || !LOCK_ID(id))
		return -errno;
	*info = (struct dpv_cm_id_info){
		.local = id->local,
		.peer = id->peer,
		.qp = id_qp_type(id) == QPT_EEC ? NULL : id->qp,
		.ah_attr = id_ah_attr(id),
		.port_space = id->port_space,
		.qp_type = id_qp_type(id) == QPT_EEC ? DPV_QPT_RD : id_qp_type(id),
		.path_mtu = id->request.path_mtu,
	};
	if (id->reply.reason && !id->owes_reply)
		describe_peer(&id->reply, info);
	else if (!id->is_active || !id->owes_reply)
		describe_peer(cm_peer_terms(id), info);
	if (info->qp_type == DPV_QPT_XRC_SEND && id->reply.attribute == CM_REP)
		info->qp_num = id->reply.eec_num;
	device_unlock(device_of_id(id));
	return 0;
}

static int bind_id(struct dpv_cm_id *id, const struct dpv_cm_addr *given)
{
	struct crew *crew = &device_of_id(id)->crew;
	struct dpv_cm_addr addr = *given;
	int is_ours;

	if (DIRTY(given->reserved))
		return -EINVAL;
	if (id->state != CM_IDLE || id->is_bound || id->next_hop)
		return fail(EINVAL, "the id is already bound or in use");
	if (gid_is_ipv4(&addr.gid) && !gid_ipv4(&addr.gid))
		addr.gid = (union dpv_gid){ 0 };
	crew_refresh(crew);
	is_ours = gid_is_zero(&addr.gid) ? true : ip_is_ours(&crew->ip, &addr.gid);
	if (is_ours < 0)
		return is_ours;
	if (!is_ours)
		return fail(EADDRNOTAVAIL, "%s is not an address of the device",
			    GID_TEXT(&addr.gid));
	return cm_bind(id, &addr);
}

int dpv_cm_bind(struct dpv_cm_id *id, const struct dpv_cm_addr *addr)
{
	if (MISSING(addr) || !LOCK_ID(id))
		return -errno;
	return cm_unlock(device_of_id(id), bind_id(id, addr));
}

static int listen_on(struct dpv_cm_id *id, const struct dpv_cm_addr *addr, uint32_t backlog)
{
	static const struct dpv_cm_addr any;

	if (id->state > CM_LISTEN || id->next_hop || id->qp)
		return fail(EINVAL, "the id has a peer or a QP, and so cannot listen");
	if ((addr || !id->is_bound) && bind_id(id, addr ? addr : &any))
		return -errno;
	id->state = CM_LISTEN;
	id->backlog = backlog ? backlog : DEFAULT_BACKLOG;
	return 0;
}

int dpv_cm_listen(struct dpv_cm_id *id, const struct dpv_cm_addr *addr, uint32_t backlog)
{
	return LOCK_ID(id) ? cm_unlock(device_of_id(id), listen_on(id, addr, backlog)) : -errno;
}
