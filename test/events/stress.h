/* SPDX-License-Identifier: BSD-3-Clause */
/* What the stress program's threads build from. */
#ifndef TEST_EVENTS_STRESS_H
#define TEST_EVENTS_STRESS_H

#include <dpverbs/verbs.h>

enum { DEPTH = 16, LENGTH = 65536 };

#define require(condition) ((condition) ? (void)0 : give_up(#condition, __FILE__, __LINE__))

_Noreturn void give_up(const char *condition, const char *file, int line);

struct end {
	struct dpv_cq *cq;
	struct dpv_qp *qp;
	struct dpv_mr *mr;
};

extern struct dpv_device *device;
extern struct dpv_pd *pd;

void end_open_as(struct end *end, struct dpv_cq_init_attr attr, struct dpv_qp_init_attr init);
void end_open(struct end *end, struct dpv_cq_init_attr attr);
void end_deregister(struct end *end);
void end_close(struct end *end);
void ends_connect(struct end *a, struct end *b);
struct dpv_sge sge_of(const struct end *end, uint32_t length);

/* A QP that uses both CQs brings their QPs to one worker. */
void join_workers(const struct end *a, const struct end *b);

/* Threads that each set up one service again and again, and take it apart in mid-transfer. */
void *churn_rd(void *unused);
void *churn_xrc(void *unused);
void *churn_srd(void *unused);
void *churn_raw(void *unused);

#endif
