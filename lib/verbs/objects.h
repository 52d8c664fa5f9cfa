/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains, and the objects that belong to one. */
#ifndef DPV_VERBS_OBJECTS_H
#define DPV_VERBS_OBJECTS_H

#include "memory/pages.h"
#include "memory/window.h"
#include "verbs/cq.h"

enum { DEFAULT_WR = 128, DEFAULT_SGE = 1 };

struct dpv_pd {
	struct dpv_device *device;
	uint32_t users;
	LIST_HEAD(, dpv_qp) datagram_qps; /* Those that may be using one of its address handles. */
};

struct dpv_mr {
	struct region region;
	struct dpv_pd *pd;
	struct pages pages;    /* Zero unless it owns its memory. */
	struct dpv_mr *parent; /* The region that does, if one of ours does. */
	uint32_t users;
	uint8_t key_stride; /* 0 until it is first re-registered. */
};

struct dpv_mw {
	struct window window;
	struct dpv_pd *pd;
	_Atomic uint32_t rkey; /* Of the latest bind posted. */
	uint8_t key_stride;
};

struct dpv_ah {
	struct worker_ah wah;
	struct dpv_pd *pd;
	struct dpv_ah_attr attr;
};

/* What XRC and RD domains have in common. */
struct qp_domain {
	struct qp_group group;
	struct dpv_device *device;
	struct worker *worker; /* That of its QPs. */
	uint32_t users;
};

struct dpv_xrcd {
	struct qp_domain domain;
	int fd; /* Keeps the file's inode from being reused. -1 if it has none. */
	uint32_t opens;
	LIST_ENTRY(dpv_xrcd) entry;
};

struct dpv_rdd {
	struct qp_domain domain;
};

struct dpv_srq {
	struct shared_queue queue;
	struct worker *worker; /* That of its QPs. */
	struct dpv_pd *pd;
	struct dpv_qp *xrc; /* Of an XRC SRQ: its one user, which has its number. */
	void *context;
	uint32_t max_sge;
	uint32_t users;
};

struct dpv_qp {
	struct worker_qp wqp;
	struct dpv_device *device;
	/* Each is NULL if the QP's type has no use for it. */
	struct dpv_pd *pd;
	struct dpv_cq *send_cq;
	struct dpv_cq *recv_cq;
	struct dpv_srq *srq;
	struct qp_domain *domain;
	enum dpv_qp_type type;
	uint32_t raw_protocol;
	struct dpv_qp_cap cap;
	unsigned int forced_flags; /* DPV_SEND_SIGNALED, under sq_sig_all. */
	struct dpv_qp_attr attr;   /* As last set. The role guards it. */
	uint32_t flags;
	void *context;
	struct dpv_cm_id *cm_id; /* The one that connects it, if any. */
	LIST_ENTRY(dpv_qp) in_pd;
	LIST_ENTRY(dpv_qp) in_device;
};

/* Its handle is its QP's, so that events and the connection manager need not tell them apart. */
struct dpv_eec {
	struct dpv_qp qp;
};

/* Take a device's lock, and then its workers' roles. */
static inline void device_lock(struct dpv_device *device)
{
	pthread_mutex_lock(&device->lock);
	crew_lock(&device->crew);
}

/* Keeps errno. */
static inline void device_unlock(struct dpv_device *device)
{
	int saved_errno = errno;

	crew_unlock(&device->crew);
	pthread_mutex_unlock(&device->lock);
	errno = saved_errno;
}

/*
 * Follow an address vector that has passed check_av(): fill in route, but for its QP numbers, and
 * hold its next hop. Needs the role. Returns the neighbour or fail_null().
 */
struct neighbour *av_resolve(struct dpv_device *device, const struct dpv_ah_attr *av,
			     struct route *route);

/* Choose a new QP's worker, and bring all that shares its queues there. Needs device_lock(). */
struct worker *qp_place(const struct dpv_qp *qp);

/* dpv_create_qp() for any type, once its arguments have passed. */
struct dpv_qp *qp_create(struct dpv_device *device, struct dpv_pd *pd,
			 const struct dpv_qp_init_attr *attr);

/* dpv_connect_qp() with every attribute given. Needs device_lock(). */
int qp_connect(struct dpv_qp *qp, const struct dpv_qp_attr *attr);

/* Make a QP's attributes those of a new one. Needs the device's lock and the role. */
void qp_reset_attr(struct dpv_qp *qp);

#endif
