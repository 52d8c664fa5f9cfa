/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory windows: keys that a work request can bind to part of a region. */
#ifndef DPV_MEMORY_WINDOW_H
#define DPV_MEMORY_WINDOW_H

#include <stdbool.h>

#include <dpverbs/verbs.h>

#include "memory/keys.h"

struct window {
	struct region region;
	struct region *parent; /* NULL while it is not bound. */
	enum dpv_mw_type type;
	uint32_t serial; /* Tells it from a later window at its key's index. */
};

/* It names window and region by key, since either may be gone by the time that it runs. */
struct binding {
	uint64_t addr;
	uint64_t length;
	uint32_t rkey; /* The window's new key. */
	uint32_t serial;
	uint32_t lkey;
	uint32_t access;
};

/* These two return NULL, or a static sentence on why nothing was changed. */
const char *window_bind(const struct domain *domain, const struct binding *binding);
const char *window_invalidate(const struct domain *domain, uint32_t rkey, bool by_peer);

/* For a control call, while no worker runs. */
void window_unbind(struct window *window);

#endif
