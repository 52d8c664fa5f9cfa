/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/window.h"

#include <rte_common.h>

enum { NEEDS_LOCAL_WRITE = DPV_ACCESS_REMOTE_WRITE | DPV_ACCESS_REMOTE_ATOMIC };

static struct window *window_at(const struct domain *domain, uint32_t key)
{
	struct region *region = key_occupant(domain, key);

	if (!region || !region->is_window)
		return NULL;
	return container_of(region, struct window, region);
}

void window_unbind(struct window *window)
{
	if (window->parent)
		window->parent->windows--;
	window->parent = NULL;
	window->region.key = 0;
}

static const char *check_window(const struct domain *domain, const struct window *window,
				const struct binding *binding)
{
	if (!window || window->serial != binding->serial)
		return "a window was destroyed before its bind ran";
	if (window->region.pd != domain->pd)
		return "a bind names a window of another protection domain";
	if (window->type == DPV_MW_TYPE_1)
		return binding->access & DPV_ACCESS_ZERO_BASED
			       ? "a type 1 window cannot be zero-based"
			       : NULL;
	if (window->parent)
		return "a type 2 window must be invalidated before it is bound again";
	return binding->length ? NULL : "a type 2 window cannot be bound to a length of 0";
}

const char *window_bind(const struct domain *domain, const struct binding *binding)
{
	static const char *const refusals[KEY_VERDICTS] = KEY_SENTENCES(KEY_AS_IS, "a bind");
	struct window *window = window_at(domain, binding->rkey);
	struct region *parent = key_occupant(domain, binding->lkey);
	const char *why = check_window(domain, window, binding);
	uint32_t needed = ACCESS_LOCAL | DPV_ACCESS_MW_BIND |
			  (binding->access & NEEDS_LOCAL_WRITE ? DPV_ACCESS_LOCAL_WRITE : 0);
	enum key_verdict verdict;
	uint8_t *memory;

	if (why)
		return why;
	if (!binding->length) {
		window_unbind(window);
		return NULL;
	}
	verdict =
		key_resolve(domain, binding->lkey, needed, binding->addr, binding->length, &memory);
	if (verdict)
		return refusals[verdict];
	if (parent->access & DPV_ACCESS_ZERO_BASED)
		return "a window cannot be bound to a zero-based region";
	window_unbind(window);
	window->parent = parent;
	parent->windows++;
	/* Field by field, as other workers read is_window without the lock. */
	window->region.addr = binding->access & DPV_ACCESS_ZERO_BASED ? 0 : binding->addr;
	window->region.length = binding->length;
	window->region.memory = memory;
	window->region.only_qp = window->type == DPV_MW_TYPE_2 ? domain->qp : 0;
	window->region.key = binding->rkey;
	window->region.access = binding->access;
	return NULL;
}

const char *window_invalidate(const struct domain *domain, uint32_t rkey, bool by_peer)
{
	struct window *window = window_at(domain, rkey);

	if (!window || window->region.key != rkey || window->type != DPV_MW_TYPE_2)
		return "the key to invalidate is not that of a bound type 2 window";
	if (window->region.pd != domain->pd)
		return "the key to invalidate names a window of another protection domain";
	if (by_peer && window->region.only_qp != domain->qp)
		return "the key to invalidate names a window that is bound to another QP";
	window_unbind(window);
	return NULL;
}
