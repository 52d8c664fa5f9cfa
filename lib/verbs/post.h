/* SPDX-License-Identifier: BSD-3-Clause */
/* What posting sends and posting receives have in common. */
#ifndef DPV_VERBS_POST_H
#define DPV_VERBS_POST_H

#include <string.h>

#include "verbs/objects.h"

static inline int check_sgl(const struct dpv_sge *sgl, int count, uint32_t max,
			    const char *limit_name)
{
	if (unlikely((uint32_t)count > max))
		return fail(EINVAL, "num_sge is %d, and the %s is %u", count, limit_name, max);
	if (unlikely(count && !sgl))
		return fail(EINVAL, "num_sge is %d, but sg_list is NULL", count);
	return 0;
}

static inline uint64_t sgl_length(const struct dpv_sge *sgl, int count)
{
	uint64_t length = 0;

	if (likely(count == 1))
		return sgl->length;
	for (int i = 0; i < count; i++)
		length += sgl[i].length;
	return length;
}

static inline void copy_sgl(struct dpv_sge *to, const struct dpv_sge *from, int count)
{
	if (likely(count == 1))
		*to = *from;
	else if (count)
		memcpy(to, from, (size_t)count * sizeof(*to));
}

static inline int queue_is_full(const struct work_queue *wq, const char *name)
{
	return fail(ENOMEM,
		    "the %s queue is full: its %u requests are unfinished, or wait behind a "
		    "completion that has not been polled",
		    name, wq->depth);
}

/* post_address.c: where a send goes, on a QP that has no one receiver. */

static inline bool sends_have_address(const struct dpv_qp *qp)
{
	return qp->type > DPV_QPT_UC;
}

/* For a request that is not local. Returns 0 or fail(). */
int check_address(const struct dpv_qp *qp, const struct dpv_send_wr *wr, uint64_t length);
void fill_address(struct dpv_qp *qp, struct send_wqe *wqe, const struct dpv_send_wr *wr);

/* post.c */

/*
 * Post from *list on, and leave it at the first request that was not posted. A bind must be of a
 * window of that type.
 */
int post_sends(struct dpv_qp *qp, struct dpv_send_wr **list, enum dpv_mw_type mw_type);

#endif
