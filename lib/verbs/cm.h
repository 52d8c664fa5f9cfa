/* SPDX-License-Identifier: BSD-3-Clause */
/* What the connection manager's entry points share. All of it needs device_lock(). */
#ifndef DPV_VERBS_CM_H
#define DPV_VERBS_CM_H

#include "verbs/args.h"
#include "verbs/objects.h"

struct dpv_cm_channel {
	struct channel base;
};

/* For any thread. */
static inline struct dpv_device *device_of_id(const struct dpv_cm_id *id)
{
	return container_of(id->cm, struct dpv_device, crew.cm);
}

/* Check an id, and take device_lock() for it. False, with the error set, if it cannot be used. */
#define LOCK_ID(id) \
	(!MISSING(id) && !is_inherited(device_of_id(id)) && (device_lock(device_of_id(id)), true))

/* Send what is due, and let go. Returns result. */
static inline int cm_unlock(struct dpv_device *device, int result)
{
	crew_run_cm(&device->crew);
	device_unlock(device);
	return result;
}

/* cm_id.c */

/* Make an id the application's. */
void id_adopt(struct dpv_cm_id *id, struct dpv_cm_channel *channel, void *context);

/* cm_events.c */

/*
 * Get ready to wait, if the id has no channel, before starting what could not be undone. Returns 0
 * or fail(). Until id_unblock(), no other thread takes the id's events.
 */
int id_block(struct dpv_cm_id *id);
void id_unblock(struct dpv_cm_id *id);

/* The status of a blocked id's next event, or 0 for any other id. Lets go of the lock meanwhile. */
int id_outcome(struct dpv_cm_id *id);

/* fail() with the way in which an attempt has ended. */
int id_failure(const struct dpv_cm_id *id);

/* cm_qp.c */

enum dpv_qp_type id_qp_type(const struct dpv_cm_id *id);

/* Whether the id can use a QP of that type. Returns 0 or fail(). */
int id_check_type(const struct dpv_cm_id *id, enum dpv_qp_type type);

/* The service type of a request from such a QP, or -1 if it cannot connect. */
int cm_service_of(enum dpv_qp_type type);

/* The index of an address among the device's GIDs, or 0 for one that only the machine has. */
uint8_t gid_index(const struct dpv_device *device, const union dpv_gid *gid);

struct dpv_ah_attr id_ah_attr(const struct dpv_cm_id *id);

/* Our terms before the application has set any, at the end that listens. */
void id_default_reply(struct dpv_cm_id *id);

/* Take the id's QP to RTS, on the terms of the two ends. Returns 0 or fail(). */
int id_connect_qp(struct dpv_cm_id *id);

/* Move the id's QP to ERR now, if its worker has been asked to. */
void id_settle_qp(const struct dpv_cm_id *id);

#endif
