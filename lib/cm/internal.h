/* SPDX-License-Identifier: BSD-3-Clause */
/* What the connection manager's files share among themselves. */
#ifndef DPV_CM_INTERNAL_H
#define DPV_CM_INTERNAL_H

#include "cm/cm.h"

#define EVENT(name) (1U << DPV_CM_EVENT_##name)

/* Far sooner than Linux resends, so that a lost message is hardly noticed. */
#define FIRST_INTERVAL (16 * MSEC)

static inline void cm_count(const struct cm *cm, enum counter counter)
{
	cm->ip->counters.value[counter]++;
}

/* id.c */

void cm_id_free(struct dpv_cm_id *id);

/* Keep a closed orphan for a while, if there is room. */
void cm_id_linger(struct dpv_cm_id *id, uint64_t now);

/* Give the id a new number, which no message of its earlier attempts bears. */
void cm_id_renumber(struct dpv_cm_id *id);

struct dpv_cm_id *cm_id_by_number(const struct cm *cm, uint32_t local_id);
struct dpv_cm_id *cm_id_by_key(const struct cm *cm, const struct cm_key *key);

/* Takes the key from any id that has it. Returns 0 or a negative errno. */
int cm_id_add_key(struct dpv_cm_id *id, const struct cm_key *key);
void cm_id_drop_key(struct dpv_cm_id *id, enum cm_key_kind kind);

uint64_t cm_new_transaction(struct cm *cm);

/* port.c */

struct dpv_cm_id *cm_port_holder(const struct cm *cm, uint64_t service_id);
void cm_unbind(struct dpv_cm_id *id);

/* event.c */

/* Call it after any change to the id's events or requests. */
void cm_announce(struct dpv_cm_id *id);

void cm_raise(struct dpv_cm_id *id, enum dpv_cm_event_type type);
void cm_add_request(struct dpv_cm_id *listener, struct dpv_cm_id *id);
void cm_remove_request(struct dpv_cm_id *id);

/* state.c */

/* Begin the attempt again, as another in the peer's eyes. */
void cm_restart(struct dpv_cm_id *id);

/* The peer has confirmed our acceptance. */
void cm_confirm(struct dpv_cm_id *id);

/* Close the id, and tell the application. status is a negative errno, or 0 for a disconnection. */
void cm_end(struct dpv_cm_id *id, enum dpv_cm_event_type type, int status, const char *why);

/* The peer's end no longer exists. */
void cm_lose_peer(struct dpv_cm_id *id);

/* The peer's QP has turned up in another connection. */
void cm_end_stale(struct dpv_cm_id *id, uint64_t now);

/* The peer has not answered in time. */
void cm_give_up(struct dpv_cm_id *id, uint64_t now);

/* send.c */

/* Have the next cm_run() look at the id. */
void cm_prompt(struct dpv_cm_id *id);

/* A message that needs only the two numbers and the transaction. */
struct cm_message cm_brief(const struct dpv_cm_id *id, enum cm_attribute attribute);

/* The way back to a packet's sender. */
struct route cm_route_back(const struct cm *cm, const struct packet *packet);
packed_mac cm_mac_back(const struct cm *cm, const struct inbound *in);

/* Send a message back to a packet's sender, unless there is no buffer for it. */
void cm_answer(struct cm *cm, const struct inbound *in, const struct cm_message *message);

#endif
