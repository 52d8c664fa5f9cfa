/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory windows. */
#include <stdlib.h>

#include "verbs/args.h"
#include "verbs/post.h"

struct dpv_mw *dpv_alloc_mw(struct dpv_pd *pd, enum dpv_mw_type type)
{
	static _Atomic uint32_t windows_ever;
	struct dpv_device *device;
	struct dpv_mw *mw;
	uint32_t key;

	if (MISSING(pd) || is_inherited(pd->device) ||
	    check_range("type", type, DPV_MW_TYPE_1, DPV_MW_TYPE_2))
		return NULL;
	mw = malloc(sizeof(*mw));
	if (!mw)
		return fail_null(ENOMEM, "there is no memory for a window");
	device = pd->device;
	pthread_mutex_lock(&device->lock);
	key = key_reserve(&device->keys, &device->entropy);
	if (key) {
		*mw = (struct dpv_mw){
			.window = { .region = { .pd = pd, .is_window = true },
				    .type = type,
				    .serial = windows_ever++ },
			.pd = pd,
			.rkey = key,
			.key_stride = key_stride(&device->entropy),
		};
		key_publish(&device->keys, key, &mw->window.region);
		pd->users++;
	}
	pthread_mutex_unlock(&device->lock);
	if (key)
		return mw;
	free(mw);
	return NULL;
}

int dpv_dealloc_mw(struct dpv_mw *mw)
{
	struct dpv_device *device;

	if (MISSING(mw))
		return -EINVAL;
	device = mw->pd->device;
	if (is_inherited(device))
		return 0;
	device_lock(device);
	window_unbind(&mw->window);
	key_withdraw(&device->keys, mw->rkey);
	mw->pd->users--;
	device_unlock(device);
	free(mw);
	return 0;
}

uint32_t dpv_mw_rkey(const struct dpv_mw *mw)
{
	return mw ? mw->rkey : 0;
}

int dpv_bind_mw(struct dpv_qp *qp, struct dpv_mw *mw, const struct dpv_mw_bind *bind)
{
	struct dpv_send_wr wr, *list = &wr;

	if (MISSING(qp) || MISSING(mw) || MISSING(bind) || DIRTY(bind->reserved) ||
	    is_inherited(qp->device))
		return -errno;
	wr = (struct dpv_send_wr){
		.wr_id = bind->wr_id,
		.opcode = DPV_WR_BIND_MW,
		.send_flags = bind->send_flags,
		.wr.bind_mw = { .mw = mw,
				.rkey = key_next(mw->rkey, mw->key_stride),
				.bind_info = bind->bind_info },
	};
	return post_sends(qp, &list, DPV_MW_TYPE_1);
}
