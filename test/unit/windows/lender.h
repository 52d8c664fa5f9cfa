/* SPDX-License-Identifier: BSD-3-Clause */
/* One memory window, through which b lends its memory and a borrows it. */
#ifndef TEST_UNIT_WINDOWS_LENDER_H
#define TEST_UNIT_WINDOWS_LENDER_H

#include "../fixture.h"

enum {
	AT = 1000,
	LENDABLE = DPV_ACCESS_LOCAL_WRITE | DPV_ACCESS_MW_BIND,
	WRITE = DPV_ACCESS_REMOTE_WRITE,
	READ = DPV_ACCESS_REMOTE_READ,
	ATOMIC = DPV_ACCESS_REMOTE_ATOMIC,
	LONG = 1 << 20,
};

extern struct setup setup;
extern struct pair pair;
extern struct dpv_mr *lent; /* Has no remote rights of its own. */
extern struct dpv_mw *mw;
extern enum dpv_mw_type type;
extern uint64_t base;

void open_window(enum dpv_qp_type service, enum dpv_mw_type window_type);
void close_window(void);

/* Run a check afresh for each type of window. */
void for_both_types(void (*check)(void));

struct dpv_mw_bind_info range(size_t offset, uint64_t length, unsigned int access);
int post_bind(struct end *end, struct dpv_mw_bind_info info);
uint32_t bind_to(struct dpv_mw_bind_info info);
struct dpv_wc invalidate(struct end *end, uint32_t rkey);
void unbind(void);

/* Whether an RC request is served. A refusal leaves both QPs in ERR. */
bool reaches(struct end *from, enum dpv_wr_opcode opcode, uint64_t addr, uint32_t length,
	     uint32_t rkey);

bool writes(uint64_t addr, uint32_t rkey);

/* A second connection, whose far QP is in the given PD. */
struct pair connect_into(struct dpv_pd *pd);

void disconnect(struct pair *other);
bool writes_through(struct dpv_pd *pd, uint32_t rkey);

#endif
