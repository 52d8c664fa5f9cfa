/* SPDX-License-Identifier: BSD-3-Clause */
/* What the monitor's files share among themselves. */
#ifndef DPV_MONITOR_INTERNAL_H
#define DPV_MONITOR_INTERNAL_H

#include "monitor/monitor.h"
#include "worker/status.h"

/* monitor.c */

/* While they are held, no device opens or closes. */
void subjects_hold(void);
void subjects_release(void);

/* The first with at least that number, or NULL. They must be held. */
struct subject *subject_from(uint32_t number);

/* That with the number, or fail_null(). */
struct subject *subject_find(uint32_t number);

/* report.c */

/* Takes the fields of one record. */
struct report {
	void (*text)(struct report *report, const char *key, const char *value);
	void (*number)(struct report *report, const char *key, uint64_t value);
};

/* Each returns 0 or fail(). */
int report_device(struct report *report, const struct subject *subject);
int report_worker(struct report *report, const struct subject *subject, uint32_t index);

/* It leaves out the counters that are 0, unless it is to be whole. */
void report_qp(struct report *report, const struct qp_status *status, bool is_whole);

/* Take a QP's status and, unless that is NULL, its journal. Returns 0 or fail(). */
int subject_take_qp(const struct subject *subject, uint32_t num, struct qp_status *status,
		    struct journal *journal);

/* Call back for each QP from a number on, until that gives false. Returns 0 or fail(). */
int subject_each_qp(const struct subject *subject, uint32_t first,
		    bool (*take)(const struct qp_status *status, void *context), void *context);

/* server.c: the first returns 0 or fail(). */

int server_start(void);
void server_stop(void);

/* requests.c */

/* Whoever is at the other end of one connection. */
struct client {
	int fd;
	bool is_capturing;
	uint32_t device; /* That it is capturing. */
};

/* Answer its next request. False if it has gone. */
bool client_serve(struct client *client);

/* End what it has left running. */
void client_forget(struct client *client);

/* telemetry.c */

void telemetry_register(void);

#endif
