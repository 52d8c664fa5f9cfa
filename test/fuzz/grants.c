/* SPDX-License-Identifier: BSD-3-Clause */
#include "grants.h"

#include "guard.h"
#include "rig.h"

enum { OPEN, READABLE, WRITABLE, FOREIGN, DEAD, WINDOW_1, WINDOW_2, AREAS };

enum {
	REMOTE = DPV_ACCESS_REMOTE_READ | DPV_ACCESS_REMOTE_WRITE | DPV_ACCESS_REMOTE_ATOMIC,
	EVERYTHING = REMOTE | DPV_ACCESS_LOCAL_WRITE | DPV_ACCESS_FLUSH_GLOBAL | DPV_ACCESS_MW_BIND,
	FOR_WINDOWS = DPV_ACCESS_LOCAL_WRITE | DPV_ACCESS_MW_BIND,
};

static const struct kind {
	uint32_t length;
	unsigned int access;
	enum right right;
	uint64_t iova; /* 0 for its address. */
} kinds[AREAS] = {
	[OPEN] = { 20000, EVERYTHING, MAY_BOTH, 0 },
	[READABLE] = { 9001, DPV_ACCESS_REMOTE_READ, MAY_READ, UINT64_MAX - 9007 },
	[WRITABLE] = { 9003, DPV_ACCESS_LOCAL_WRITE | DPV_ACCESS_REMOTE_WRITE, MAY_WRITE, 8 },
	[FOREIGN] = { 1024, EVERYTHING, MAY_NOTHING, 0 },
	[DEAD] = { 1024, EVERYTHING, MAY_NOTHING, 0 },
	[WINDOW_1] = { 4100, FOR_WINDOWS, MAY_NOTHING, 0 },
	[WINDOW_2] = { 4100, FOR_WINDOWS, MAY_NOTHING, 0 },
};

static struct area {
	struct range *range;
	struct dpv_mr *mr;
	uint64_t addr; /* With key, as last known. */
	uint32_t key;
	struct dpv_mw *mw;
	enum right window_right;
	uint32_t binds;
} areas[AREAS];

struct dpv_pd *pd;
static struct dpv_pd *other_pd;

static void set_key(struct area *area, uint32_t key)
{
	area->key = key;
	script_learn(key);
}

/* A window's region takes in the gaps, so only the window keeps a peer out of them. */
static void enrol(struct area *area)
{
	const struct kind *kind = &kinds[area - areas];
	uint32_t margin = area >= &areas[WINDOW_1] ? GUARD_GAP : 0;
	uint8_t *start = area->range->start - margin;

	area->addr = kind->iova ? kind->iova : (uintptr_t)area->range->start;
	area->mr = dpv_reg_mr_iova(area == &areas[FOREIGN] ? other_pd : pd, start,
				   kind->length + 2 * margin, area->addr - margin, kind->access);
	MUST(area->mr);
	set_key(area, dpv_mr_rkey(area->mr));
	guard_grant(area->range, kind->right);
}

/* A region with a window stays. */
static void revoke_region(struct area *area)
{
	if (!area->mr || dpv_dereg_mr(area->mr))
		return;
	area->mr = NULL;
	guard_grant(area->range, MAY_NOTHING);
}

static void revoke_window(struct area *area)
{
	MUST(!area->mw || !dpv_dealloc_mw(area->mw));
	area->mw = NULL;
	area->binds = 0;
	guard_grant(area->range, MAY_NOTHING);
}

void grants_open(void)
{
	pd = dpv_alloc_pd(rig_device);
	other_pd = dpv_alloc_pd(rig_device);
	for (uint32_t i = 0; i < AREAS; i++) {
		areas[i] = (struct area){ .range = guard_carve(kinds[i].length, kinds[i].right) };
		enrol(&areas[i]);
		script_learn(areas[i].addr);
	}
	revoke_region(&areas[DEAD]);
}

void grants_close(void)
{
	for (struct area *area = areas; area < areas + AREAS; area++) {
		revoke_window(area);
		revoke_region(area);
	}
	MUST(!dpv_dealloc_pd(pd) && !dpv_dealloc_pd(other_pd));
}

/* Mostly at either end, and now and then one step beyond it. */
static struct dpv_sge aim_at(const struct area *area, uint32_t length)
{
	uint32_t choice = pick(12), step = length == sizeof(uint64_t) ? length : 1;
	int64_t offset;

	length = RTE_MIN(length, area->range->length);
	offset = (area->range->length - length) / step;
	if (choice >= 10)
		offset = choice == 10 ? offset + 1 : -1;
	else if (choice >= 8)
		offset = pick(offset + 1);
	else
		offset *= choice % 2;
	return (struct dpv_sge){ mostly(area->addr + offset * step), length, area->key };
}

struct dpv_sge grants_aim(uint32_t length)
{
	static const uint8_t indexes[] = { OPEN,     OPEN,     OPEN,     OPEN,    OPEN,
					   OPEN,     READABLE, WRITABLE, FOREIGN, DEAD,
					   WINDOW_1, WINDOW_2, WINDOW_2 };
	struct dpv_sge sge = aim_at(&areas[PICK(indexes)], length);

	sge.lkey = mostly(sge.lkey);
	return sge;
}

struct dpv_sge grants_aim_locally(uint32_t length)
{
	/* The others hold secrets that an L_Key may rightly read. */
	static const uint8_t indexes[] = { OPEN, READABLE, FOREIGN, DEAD };

	return aim_at(&areas[PICK(indexes)], length);
}

void grants_change(void)
{
	static const uint8_t indexes[] = { OPEN, READABLE, WRITABLE, WINDOW_1, WINDOW_2 };
	struct area *area = &areas[PICK(indexes)];

	if (area >= &areas[WINDOW_1])
		revoke_window(area);
	else if (area->mr)
		revoke_region(area);
	else
		enrol(area);
}

struct dpv_mw *grants_bind(enum dpv_mw_type type, struct dpv_mw_bind_info *info)
{
	static const unsigned int accesses[] = {
		[MAY_READ] = DPV_ACCESS_REMOTE_READ,
		[MAY_WRITE] = DPV_ACCESS_REMOTE_WRITE,
		[MAY_BOTH] = REMOTE,
	};
	struct area *area = &areas[type == DPV_MW_TYPE_1 ? WINDOW_1 : WINDOW_2];

	if (!area->mw) {
		area->mw = dpv_alloc_mw(pd, type);
		area->window_right = MAY_BOTH - pick(4);
	}
	*info = (struct dpv_mw_bind_info){ area->mr, area->addr, rarely() ? 0 : area->range->length,
					   accesses[area->window_right], 0 };
	area->binds++;
	guard_grant(area->range, area->window_right);
	return area->mw;
}

void grants_note_bind(void)
{
	for (struct area *area = &areas[WINDOW_1]; area < areas + AREAS; area++)
		if (area->mw && area->key != dpv_mw_rkey(area->mw))
			set_key(area, dpv_mw_rkey(area->mw));
}

uint32_t grants_window_key(void)
{
	return areas[WINDOW_2].key;
}

void grants_note_invalidation(void)
{
	struct area *area = &areas[WINDOW_2];

	if (area->binds && !--area->binds)
		guard_grant(area->range, MAY_NOTHING);
}
