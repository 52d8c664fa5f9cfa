/* SPDX-License-Identifier: BSD-3-Clause */
/* The regions and windows of the service targets, with guards that match their keys. */
#ifndef FUZZ_GRANTS_H
#define FUZZ_GRANTS_H

#include "fuzz.h"

enum { MAX_PIECES = 4 };

/* The PD of all QPs and SRQs. */
extern struct dpv_pd *pd;

void grants_open(void);
void grants_close(void);

/* Mostly a range of a region or window, whatever its rights, of at most length bytes. */
struct dpv_sge grants_aim(uint32_t length);
struct dpv_sge grants_aim_locally(uint32_t length);

/* Deregister, register again, or replace a window. */
void grants_change(void);

/* Fill in a bind of the window of that type. */
struct dpv_mw *grants_bind(enum dpv_mw_type type, struct dpv_mw_bind_info *info);

/* After a post, which may have given a window a new key. */
void grants_note_bind(void);

/* That of the type 2 window. */
uint32_t grants_window_key(void);

/* A completion has said that the type 2 window is unbound. */
void grants_note_invalidation(void);

/* tickets.c: the local buffers, which are the device's only from a post to its completion. */

struct ticket;

void tickets_open(void);
void tickets_close(void);

/* For one work request. NULL if there are too many. */
struct ticket *ticket_issue(const void *queue, bool is_written, bool is_signalled);
uint64_t ticket_id(const struct ticket *ticket);

/* Add a piece of at most length bytes. Unless it needs no key, it may be one that has no right. */
struct dpv_sge ticket_add(struct ticket *ticket, uint32_t length, bool needs_no_key);

/* Its request was refused. */
void ticket_cancel(struct ticket *ticket);

void ticket_complete(const struct dpv_wc *wc);

/* The queue was reset or destroyed. */
void tickets_drop(const void *queue);

/* Whether the queue has a request that is yet to give its completion. */
bool tickets_are_due(const void *queue);

#endif
