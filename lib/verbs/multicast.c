/* SPDX-License-Identifier: BSD-3-Clause */
/* Attaching QPs to multicast groups. */
#include "verbs/args.h"
#include "verbs/objects.h"

static int check_group(const struct dpv_qp *qp, const union dpv_gid *gid)
{
	if (qp->type != DPV_QPT_UD)
		return fail(EINVAL, "only a UD QP can be in a multicast group");
	if (!gid_is_multicast(gid))
		return fail(EINVAL, "%s is not a multicast address", GID_TEXT(gid));
	return 0;
}

int dpv_attach_mcast(struct dpv_qp *qp, const union dpv_gid *gid)
{
	int error;

	if (MISSING(qp) || MISSING(gid) || is_inherited(qp->device) || check_group(qp, gid))
		return -errno;
	if (!ip_source_for(device_addresses(qp->device), gid))
		return fail(EADDRNOTAVAIL, "the device has no address of the IP version of %s",
			    GID_TEXT(gid));
	device_lock(qp->device);
	error = worker_join(&qp->wqp, gid);
	device_unlock(qp->device);
	return error;
}

int dpv_detach_mcast(struct dpv_qp *qp, const union dpv_gid *gid)
{
	int error;

	if (MISSING(qp) || MISSING(gid) || is_inherited(qp->device) || check_group(qp, gid))
		return -errno;
	device_lock(qp->device);
	error = worker_leave(&qp->wqp, gid);
	device_unlock(qp->device);
	return error;
}
