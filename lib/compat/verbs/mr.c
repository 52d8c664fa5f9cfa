/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory regions and windows. */
#include "verbs.h"

static int check_access(unsigned int access)
{
	return access & IBV_ACCESS_ON_DEMAND ? fail(EOPNOTSUPP, "there is no on-demand paging") : 0;
}

/* A device may ignore any of these. */
static unsigned int without_hints(unsigned int access)
{
	return access & ~(IBV_ACCESS_OPTIONAL_RANGE | IBV_ACCESS_HUGETLB);
}

static void describe(struct mr *mr, struct ibv_pd *pd)
{
	mr->ibv = (struct ibv_mr){ .context = pd->context,
				   .pd = pd,
				   .addr = dpv_mr_addr(mr->dpv),
				   .length = dpv_mr_length(mr->dpv),
				   .lkey = dpv_mr_lkey(mr->dpv),
				   .rkey = dpv_mr_rkey(mr->dpv) };
}

static int release_mr(struct object *object)
{
	return dpv_dereg_mr(((struct mr *)object)->dpv);
}

/* Without the lock, since faulting a large region in takes long. */
struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access)
{
	UNCANCELLED;
	struct mr *mr = object_new(sizeof(*mr));

	if (!mr)
		return NULL;
	if (access & IBV_ACCESS_ZERO_BASED)
		iova = 0;
	if (!check_access(access))
		mr->dpv = dpv_reg_mr_iova(dpv_pd_of(pd), addr, length, iova, without_hints(access));
	describe(mr, pd);
	mr->object.uses[0] = pd_object(pd);
	return object_adopt(&mr->object, pd->context, mr->dpv, release_mr) ? &mr->ibv : NULL;
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			       int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, iova, access);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access);
}

int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		 int access)
{
	UNCANCELLED;

	if (!(flags & IBV_REREG_MR_CHANGE_PD))
		pd = mr->pd;
	/* Programs go on using the keys. Only ERR_INPUT says that the region is intact. */
	if (check_access(access) ||
	    dpv_rereg_mr(dpv_mr_of(mr), flags | DPV_REREG_MR_KEEP_KEYS, dpv_pd_of(pd), addr, length,
			 without_hints(access))) {
		log_failure();
		return IBV_REREG_MR_ERR_INPUT;
	}
	describe(mr_of(mr), pd);
	object_use_instead(mr_object(mr), pd_object(pd));
	return 0;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	return object_destroy(&mr_of(mr)->object);
}

static int release_mw(struct object *object)
{
	return dpv_dealloc_mw(((struct mw *)object)->dpv);
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	LOCKED;
	struct mw *mw = object_new(sizeof(*mw));

	if (!mw)
		return NULL;
	mw->object.uses[0] = pd_object(pd);
	mw->dpv = dpv_alloc_mw(dpv_pd_of(pd), (enum dpv_mw_type)type);
	mw->ibv = (struct ibv_mw){
		.context = pd->context, .pd = pd, .rkey = dpv_mw_rkey(mw->dpv), .type = type
	};
	return object_adopt(&mw->object, pd->context, mw->dpv, release_mw) ? &mw->ibv : NULL;
}

static int dealloc_mw(struct ibv_mw *mw)
{
	return object_destroy(&mw_of(mw)->object);
}

static int bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *request)
{
	UNCANCELLED;
	const struct dpv_mw_bind bind = { .wr_id = request->wr_id,
					  .bind_info = bind_info_import(&request->bind_info),
					  .send_flags = request->send_flags };

	if (dpv_bind_mw(dpv_qp_of(qp), dpv_mw_of(mw), &bind))
		return log_failure();
	mw->rkey = dpv_mw_rkey(dpv_mw_of(mw));
	return 0;
}

void mr_provide(struct verbs_context *verbs)
{
	verbs->context.ops.alloc_mw = alloc_mw;
	verbs->context.ops.dealloc_mw = dealloc_mw;
	verbs->context.ops.bind_mw = bind_mw;
}
