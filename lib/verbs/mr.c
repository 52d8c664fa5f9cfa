/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains and memory regions. */
#include <search.h>
#include <stdlib.h>

#include "verbs/args.h"
#include "verbs/objects.h"

struct dpv_pd *dpv_alloc_pd(struct dpv_device *device)
{
	struct dpv_pd *pd;

	if (MISSING(device) || is_inherited(device))
		return NULL;
	pd = malloc(sizeof(*pd));
	if (!pd)
		return fail_null(ENOMEM, "there is no memory for a protection domain");
	*pd = (struct dpv_pd){ .device = device };
	device_add_user(device);
	return pd;
}

int dpv_dealloc_pd(struct dpv_pd *pd)
{
	uint32_t users;

	if (MISSING(pd))
		return -EINVAL;
	if (is_inherited(pd->device))
		return 0;
	users = device_remove_user(pd->device, &pd->users);
	if (users)
		return fail(EBUSY, "the protection domain still has %u regions and QPs", users);
	free(pd);
	return 0;
}

static int check_access(unsigned int access)
{
	access &= ~DPV_ACCESS_RELAXED_ORDERING;
	if (access & ~ANY_ACCESS)
		return fail(EINVAL, "the access flags %#x are unknown", access & ~ANY_ACCESS);
	if (access & (DPV_ACCESS_REMOTE_WRITE | DPV_ACCESS_REMOTE_ATOMIC) &&
	    !(access & DPV_ACCESS_LOCAL_WRITE))
		return fail(EINVAL, "REMOTE_WRITE and REMOTE_ATOMIC need LOCAL_WRITE as well");
	return 0;
}

static struct dpv_mr *new_mr(struct dpv_pd *pd, void *addr, size_t length, unsigned int access)
{
	struct dpv_mr *mr = malloc(sizeof(*mr));

	if (!mr)
		return fail_null(ENOMEM, "there is no memory for a region");
	*mr = (struct dpv_mr){
		.region = { .addr = (uintptr_t)addr, .length = length, .pd = pd, .access = access },
		.pd = pd,
	};
	return mr;
}

/* Allocations never overlap, so one is "equal" to any region that starts inside it. */
static int compare_with_allocation(const void *key, const void *node)
{
	uint64_t addr = ((const struct dpv_mr *)key)->region.addr;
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

	if (pages && mr->region.length <= (uintptr_t)pages->addr + pages->length - mr->region.addr)
		return *found;
	return NULL;
}

static int publish(struct dpv_device *device, struct dpv_mr *mr)
{
	int error = key_publish(&device->keys, &mr->region, &device->entropy);

	if (error)
		return error;
	mr->pd->users++;
	if (mr->parent)
		mr->parent->users++;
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

static int withdraw(struct dpv_device *device, struct dpv_mr *mr)
{
	if (mr->users)
		return fail(EBUSY, "%u other regions are registered inside this one's memory",
			    mr->users);
	key_withdraw(&device->keys, &mr->region);
	/* Keys are looked up for each packet, so once this step is over nothing has the old one. */
	worker_lock(&device->worker);
	worker_unlock(&device->worker);
	if (mr->pages.addr)
		tdelete(mr, &device->allocations, compare_with_allocation);
	if (mr->parent)
		mr->parent->users--;
	mr->pd->users--;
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
	mr = new_mr(pd, NULL, length, access);
	if (!mr)
		return NULL;
	if (pages_alloc(&pages, length, pd->device->link->info.numa_node))
		return free_mr(mr);
	mr->pages = pages;
	mr->region.addr = (uintptr_t)pages.addr;
	pthread_mutex_lock(&pd->device->lock);
	error = publish_allocation(pd->device, mr);
	pthread_mutex_unlock(&pd->device->lock);
	return error ? free_mr(mr) : mr;
}

struct dpv_mr *dpv_reg_mr(struct dpv_pd *pd, void *addr, size_t length, unsigned int access)
{
	struct dpv_device *device;
	struct dpv_mr *mr;
	int error = 0;

	if (MISSING(pd) || check_access(access) || is_inherited(pd->device))
		return NULL;
	mr = new_mr(pd, addr, length, access);
	if (!mr)
		return NULL;
	device = pd->device;
	pthread_mutex_lock(&device->lock);
	mr->parent = find_parent(device, mr);
	if (!mr->parent) {
		/* Faulting in gigabytes takes seconds, which must not hold up other threads. */
		pthread_mutex_unlock(&device->lock);
		error = pages_check(addr, length, access & DPV_ACCESS_LOCAL_WRITE);
		pthread_mutex_lock(&device->lock);
	}
	if (!error)
		error = publish(device, mr);
	pthread_mutex_unlock(&device->lock);
	return error ? free_mr(mr) : mr;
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
	pthread_mutex_lock(&device->lock);
	error = withdraw(device, mr);
	pthread_mutex_unlock(&device->lock);
	if (!error)
		free_mr(mr);
	return error;
}

void *dpv_mr_addr(const struct dpv_mr *mr)
{
	return mr ? (void *)(uintptr_t)mr->region.addr : NULL;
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
