/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory regions. */
#include <search.h>
#include <stdlib.h>

#include "verbs/args.h"
#include "verbs/objects.h"

enum {
	MR_ACCESS = QP_ACCESS | DPV_ACCESS_ZERO_BASED | DPV_ACCESS_RELAXED_ORDERING,
	REREG_FLAGS = DPV_REREG_MR_CHANGE_TRANSLATION | DPV_REREG_MR_CHANGE_PD |
		      DPV_REREG_MR_CHANGE_ACCESS | DPV_REREG_MR_KEEP_KEYS,
};

static int check_access(unsigned int access)
{
	if (access & ~MR_ACCESS)
		return fail(EINVAL, "the access flags %#x are unknown", access & ~MR_ACCESS);
	if (access & DPV_ACCESS_FLUSH_PERSISTENT)
		return fail(EOPNOTSUPP,
			    "no memory is persistent here, so none can be flushed to persistence");
	if (access & (DPV_ACCESS_REMOTE_WRITE | DPV_ACCESS_REMOTE_ATOMIC) &&
	    !(access & DPV_ACCESS_LOCAL_WRITE))
		return fail(EINVAL, "REMOTE_WRITE and REMOTE_ATOMIC need LOCAL_WRITE as well");
	return 0;
}

static uint64_t default_base(const void *addr, unsigned int access)
{
	return access & DPV_ACCESS_ZERO_BASED ? 0 : (uintptr_t)addr;
}

static struct dpv_mr *new_mr(struct dpv_pd *pd, void *addr, size_t length, uint64_t iova,
			     unsigned int access)
{
	struct dpv_mr *mr = malloc(sizeof(*mr));

	if (!mr)
		return fail_null(ENOMEM, "there is no memory for a region");
	*mr = (struct dpv_mr){
		.region = { .addr = iova,
			    .length = length,
			    .memory = addr,
			    .pd = pd,
			    .access = access | ACCESS_LOCAL },
		.pd = pd,
	};
	return mr;
}

/* Allocations never overlap, so one is "equal" to any region that starts inside it. */
static int compare_with_allocation(const void *key, const void *node)
{
	uintptr_t addr = (uintptr_t)((const struct dpv_mr *)key)->region.memory;
	const struct pages *pages = &((const struct dpv_mr *)node)->pages;

	if (addr < (uintptr_t)pages->addr)
		return -1;
	return addr - (uintptr_t)pages->addr >= pages->length;
}

/* The rest of these need the device's lock. */

static struct dpv_mr *find_parent(struct dpv_device *device, const struct dpv_mr *mr)
{
	struct dpv_mr **found = tfind(mr, &device->allocations, compare_with_allocation);
	const struct pages *pages = found ? &(*found)->pages : NULL;

	if (pages && mr->region.length <=
			     (uintptr_t)pages->addr + pages->length - (uintptr_t)mr->region.memory)
		return *found;
	return NULL;
}

/* Find the allocation that holds a region, or else let go of the lock to check its memory. */
static int vet_memory(struct dpv_device *device, struct dpv_mr *mr)
{
	int error;

	mr->parent = find_parent(device, mr);
	if (mr->parent)
		return 0;
	/* Faulting in gigabytes takes seconds, which must not hold up other threads. */
	pthread_mutex_unlock(&device->lock);
	error = pages_check(mr->region.memory, mr->region.length,
			    mr->region.access & DPV_ACCESS_LOCAL_WRITE);
	pthread_mutex_lock(&device->lock);
	return error;
}

static void count_as_user(const struct dpv_mr *mr, int change)
{
	mr->pd->users += change;
	if (mr->parent)
		mr->parent->users += change;
}

static int publish(struct dpv_device *device, struct dpv_mr *mr)
{
	mr->region.key = key_reserve(&device->keys, &device->entropy);
	if (!mr->region.key)
		return -errno;
	key_publish(&device->keys, mr->region.key, &mr->region);
	count_as_user(mr, 1);
	return 0;
}

static int publish_allocation(struct dpv_device *device, struct dpv_mr *mr)
{
	int error;

	if (!tsearch(mr, &device->allocations, compare_with_allocation))
		return fail(ENOMEM, "there is no memory for a region");
	error = publish(device, mr);
	if (error)
		tdelete(mr, &device->allocations, compare_with_allocation);
	return error;
}

/* These need the role as well. Keys are looked up for each packet, so no step keeps an old one. */

static int check_no_windows(const struct dpv_mr *mr)
{
	if (mr->region.windows)
		return fail(EBUSY, "%u windows are bound to the region", mr->region.windows);
	return 0;
}

static int withdraw(struct dpv_device *device, struct dpv_mr *mr)
{
	if (mr->users)
		return fail(EBUSY, "%u other regions are registered inside this one's memory",
			    mr->users);
	if (check_no_windows(mr))
		return -EBUSY;
	key_withdraw(&device->keys, mr->region.key);
	if (mr->pages.addr)
		tdelete(mr, &device->allocations, compare_with_allocation);
	count_as_user(mr, -1);
	return 0;
}

static int replace(struct dpv_device *device, struct dpv_mr *mr, const struct dpv_mr *changed,
		   bool keeps_keys)
{
	if (check_no_windows(mr))
		return -EBUSY;
	count_as_user(mr, -1);
	mr->region = changed->region;
	if (!mr->key_stride)
		mr->key_stride = key_stride(&device->entropy);
	if (!keeps_keys)
		mr->region.key = key_next(changed->region.key, mr->key_stride);
	mr->pd = changed->pd;
	mr->parent = changed->parent;
	count_as_user(mr, 1);
	return 0;
}

/* Returns NULL and keeps errno, for a constructor's sake. */
static void *free_mr(struct dpv_mr *mr)
{
	int saved_errno = errno;

	if (mr->pages.addr)
		pages_free(&mr->pages);
	free(mr);
	errno = saved_errno;
	return NULL;
}

struct dpv_mr *dpv_alloc_mr(struct dpv_pd *pd, size_t length, unsigned int access)
{
	struct pages pages;
	struct dpv_mr *mr;
	int error;

	if (MISSING(pd) || check_access(access) || is_inherited(pd->device))
		return NULL;
	if (!length)
		return fail_null(EINVAL, "dpv_alloc_mr: the length is 0");
	mr = new_mr(pd, NULL, length, 0, access);
	if (!mr)
		return NULL;
	if (pages_alloc(&pages, length, device_link(pd->device)->numa_node))
		return free_mr(mr);
	mr->pages = pages;
	mr->region.memory = pages.addr;
	mr->region.addr = default_base(pages.addr, access);
	pthread_mutex_lock(&pd->device->lock);
	error = publish_allocation(pd->device, mr);
	pthread_mutex_unlock(&pd->device->lock);
	return error ? free_mr(mr) : mr;
}

static struct dpv_mr *register_memory(struct dpv_pd *pd, void *addr, size_t length, uint64_t iova,
				      unsigned int access)
{
	struct dpv_device *device = pd->device;
	struct dpv_mr *mr;
	int error;

	if (check_access(access) || is_inherited(device))
		return NULL;
	mr = new_mr(pd, addr, length, iova, access);
	if (!mr)
		return NULL;
	pthread_mutex_lock(&device->lock);
	error = vet_memory(device, mr);
	if (!error)
		error = publish(device, mr);
	pthread_mutex_unlock(&device->lock);
	return error ? free_mr(mr) : mr;
}

struct dpv_mr *dpv_reg_mr(struct dpv_pd *pd, void *addr, size_t length, unsigned int access)
{
	return MISSING(pd) ? NULL
			   : register_memory(pd, addr, length, default_base(addr, access), access);
}

struct dpv_mr *dpv_reg_mr_iova(struct dpv_pd *pd, void *addr, size_t length, uint64_t iova,
			       unsigned int access)
{
	if (MISSING(pd))
		return NULL;
	if (length && length - 1 > UINT64_MAX - iova)
		return fail_null(EINVAL, "iova and length add up to more than 2^64");
	if (access & DPV_ACCESS_ZERO_BASED && iova)
		return fail_null(EINVAL, "a ZERO_BASED region's iova must be 0");
	return register_memory(pd, addr, length, iova, access);
}

static int check_rereg(const struct dpv_mr *mr, unsigned int flags, const struct dpv_pd *pd,
		       unsigned int access)
{
	if (!flags || flags & ~REREG_FLAGS)
		return fail(EINVAL, "flags is %#x, and must be one or more DPV_REREG_MR_ bits",
			    flags);
	if (flags & DPV_REREG_MR_CHANGE_TRANSLATION && mr->pages.addr)
		return fail(EINVAL,
			    "a region from dpv_alloc_mr() owns its memory, and cannot move");
	if (flags & DPV_REREG_MR_CHANGE_PD && (!pd || pd->device != mr->pd->device))
		return fail(EINVAL, "the new PD must be one of the region's device");
	return flags & DPV_REREG_MR_CHANGE_ACCESS ? check_access(access) : 0;
}

int dpv_rereg_mr(struct dpv_mr *mr, unsigned int flags, struct dpv_pd *pd, void *addr,
		 size_t length, unsigned int access)
{
	struct dpv_device *device;
	struct dpv_mr changed = { 0 };
	struct region *region = &changed.region;
	bool moves = flags & DPV_REREG_MR_CHANGE_TRANSLATION;
	int error = 0;

	if (MISSING(mr) || is_inherited(mr->pd->device) || check_rereg(mr, flags, pd, access))
		return -errno;
	device = mr->pd->device;
	changed.pd = flags & DPV_REREG_MR_CHANGE_PD ? pd : mr->pd;
	*region = (struct region){
		.addr = mr->region.addr,
		.length = moves ? length : mr->region.length,
		.memory = moves ? addr : mr->region.memory,
		.pd = changed.pd,
		.key = mr->region.key,
		.access = flags & DPV_REREG_MR_CHANGE_ACCESS ? access | ACCESS_LOCAL
							     : mr->region.access,
	};
	if (moves || (region->access ^ mr->region.access) & DPV_ACCESS_ZERO_BASED)
		region->addr = default_base(region->memory, region->access);
	pthread_mutex_lock(&device->lock);
	changed.parent = mr->parent;
	if (moves ||
	    (!mr->pages.addr && region->access & ~mr->region.access & DPV_ACCESS_LOCAL_WRITE))
		error = vet_memory(device, &changed);
	crew_lock(&device->crew);
	if (!error)
		error = replace(device, mr, &changed, flags & DPV_REREG_MR_KEEP_KEYS);
	device_unlock(device);
	return error;
}

int dpv_dereg_mr(struct dpv_mr *mr)
{
	struct dpv_device *device;
	int error;

	if (MISSING(mr))
		return -EINVAL;
	if (is_inherited(mr->pd->device))
		return 0;
	device = mr->pd->device;
	device_lock(device);
	error = withdraw(device, mr);
	device_unlock(device);
	if (!error)
		free_mr(mr);
	return error;
}

void *dpv_mr_addr(const struct dpv_mr *mr)
{
	return mr ? mr->region.memory : NULL;
}

uint64_t dpv_mr_iova(const struct dpv_mr *mr)
{
	return mr ? mr->region.addr : 0;
}

size_t dpv_mr_length(const struct dpv_mr *mr)
{
	return mr ? mr->region.length : 0;
}

uint32_t dpv_mr_lkey(const struct dpv_mr *mr)
{
	return mr ? mr->region.key : 0;
}

uint32_t dpv_mr_rkey(const struct dpv_mr *mr)
{
	return dpv_mr_lkey(mr);
}

int dpv_mr_on_hugepages(const struct dpv_mr *mr)
{
	return mr && (mr->parent ? mr->parent : mr)->pages.huge;
}
