/* SPDX-License-Identifier: BSD-3-Clause */
/* What an application does at one end of a connection. */
#ifndef TEST_CM_SIDE_H
#define TEST_CM_SIDE_H

#include "net.h"

#define LISTENER "192.0.2.2:7471"

struct side {
	struct host *host;
	struct dpv_cm_id *id;
	struct dpv_qp *qp;
	struct dpv_srq *srq; /* Where send_word() receives, if not at the QP. */
};

void node_open(struct host *host, struct dpv_device *device, bool has_channel);
void node_close(struct host *host);

/* The result lasts until the thread's next call. */
const struct dpv_cm_addr *addr(const char *text);
struct dpv_cm_id_info info_of(struct dpv_cm_id *id);
struct dpv_cm_id *new_id(struct host *host, enum dpv_cm_port_space space);
struct dpv_cm_id *new_listener(struct host *host, enum dpv_cm_port_space space, uint32_t backlog);
struct side side_open(struct host *host, struct dpv_cm_id *id, enum dpv_qp_type type);
void side_close(struct side *side);
/* Take a QP that the id does not own to RTS, with the attributes that the id gives. */
void side_drive(const struct side *side);

/* Wait, in the host's kind of time, for an event that must be the next. Returns its id. */
#define expect(host, type, status) expect_event(host, DPV_CM_EVENT_##type, status)
struct dpv_cm_id *expect_event(struct host *host, enum dpv_cm_event_type type, int status);

/* Neither host of the net has an event, now or for a while. */
void expect_quiet(void);

/* On the net: a new client that has sent its request, and the rest of the handshake. */
struct side dial(enum dpv_cm_port_space space, const struct dpv_cm_param *param);
struct side answer(void);

/* The host's next completion. */
struct dpv_wc await_wc(struct host *host, const struct host *peer);
void send_word(struct side *from, struct side *to, const struct dpv_send_wr *how);

#endif
