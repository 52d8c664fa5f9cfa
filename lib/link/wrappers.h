/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Links that add one thing to another link. A device stacks them in this order:
 *
 *	worker, faults, loopback, share, driver
 *
 * Each returns a link that owns inner, or fail_null() and leaves inner with the caller.
 */
#ifndef DPV_LINK_WRAPPERS_H
#define DPV_LINK_WRAPPERS_H

#include "link/link.h"

/*
 * Make count links that take turns at inner, and may be used side by side. Only the first receives.
 * Returns 0 or fail().
 */
int link_share(struct link *inner, struct link **links, unsigned int count);

/* Turn frames for our own MAC around, so that a device's QPs reach each other on any port. */
struct link *link_add_loopback(struct link *inner);

/* The chance of each harm, for each frame sent. */
struct faults {
	double drop;
	double dup;
	double reorder;
	double corrupt;
	uint64_t seed;
};

/* Read "drop=0.01,dup=0,reorder=0,corrupt=0,seed=1". Returns 0 or fail(). */
int faults_parse(const char *text, struct faults *faults);

struct link *link_add_faults(struct link *inner, const struct faults *faults);

#endif
