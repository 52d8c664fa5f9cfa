/* SPDX-License-Identifier: BSD-3-Clause */
/* Each limit of the API is reported, is in the manual, can be reached, and is named when passed. */
#include <stdio.h>

#include <criterion/parameterized.h>

#include <dpverbs/cm.h>

#include "../unit/fixture.h"

static struct pair pair;
static struct dpv_xrcd *xrcd;

/* Sizes. Each of these asks for one, and returns 0 or a negative errno. */

static int try_qp(struct dpv_qp_cap cap)
{
	struct dpv_qp *qp = dpv_create_qp(
		pair.a.pd, &(struct dpv_qp_init_attr){ .send_cq = pair.a.cq, .cap = cap });

	return qp ? dpv_destroy_qp(qp) : -errno;
}

static int try_srq(struct dpv_srq_attr attr)
{
	struct dpv_srq *srq =
		dpv_create_srq(pair.a.pd, &(struct dpv_srq_init_attr){ .attr = attr });

	return srq ? dpv_destroy_srq(srq) : -errno;
}

static int try_connect(struct dpv_qp_attr attr, unsigned int mask)
{
	struct dpv_endpoint peer;

	assert_ok(dpv_query_endpoint(pair.b.qp, &peer));
	assert_ok(set_state(pair.a.qp, DPV_QPS_RESET));
	return dpv_connect_qp(pair.a.qp, &peer, &attr, mask);
}

static int try_device(struct dpv_device_config config)
{
	struct dpv_device *device;

	config.port = own_host_link();
	device = dpv_open_device(&config);
	return device ? dpv_close_device(device) : -errno;
}

#define SIZE(function, call)               \
	static int function(uint64_t size) \
	{                                  \
		return call;               \
	}

SIZE(send_depth, try_qp((struct dpv_qp_cap){ .max_send_wr = size }))
SIZE(receive_depth, try_qp((struct dpv_qp_cap){ .max_recv_wr = size }))
SIZE(send_entries, try_qp((struct dpv_qp_cap){ .max_send_sge = size }))
SIZE(receive_entries, try_qp((struct dpv_qp_cap){ .max_recv_sge = size }))
SIZE(inline_bytes, try_qp((struct dpv_qp_cap){ .max_inline_data = size }))
SIZE(srq_depth, try_srq((struct dpv_srq_attr){ .max_wr = size }))
SIZE(srq_entries, try_srq((struct dpv_srq_attr){ .max_sge = size }))
SIZE(resized_cq, dpv_resize_cq(pair.a.cq, size))
SIZE(our_reads, try_connect((struct dpv_qp_attr){ .max_rd_atomic = size }, DPV_QP_MAX_QP_RD_ATOMIC))
SIZE(their_reads,
     try_connect((struct dpv_qp_attr){ .max_dest_rd_atomic = size }, DPV_QP_MAX_DEST_RD_ATOMIC))
SIZE(workers, try_device((struct dpv_device_config){ .workers = size }))
/* Its range is checked only when it runs. */
SIZE(message, post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, size))

static int new_cq(uint64_t size)
{
	struct dpv_cq *cq = dpv_create_cq(pair.a.device, &(struct dpv_cq_init_attr){ .cqe = size });

	return cq ? dpv_destroy_cq(cq) : -errno;
}

static const char *list_of(uint64_t size, const char *prefix)
{
	static char text[1024];
	int length = 0;

	for (unsigned int i = 1; i <= size; i++)
		length += snprintf(text + length, sizeof(text) - length, ",%s%u", prefix, i);
	return text + 1;
}

SIZE(addresses, try_device((struct dpv_device_config){ .ip = list_of(size, "192.0.2.") }))
SIZE(pkeys, try_device((struct dpv_device_config){ .pkeys = list_of(size, "0x80") }))

/* Counts. Each of these makes the object with an index, or frees it, as a constructor would. */

static void *xrc_target(uint32_t index, void *made)
{
	const struct dpv_qp_init_attr attr = { .qp_type = DPV_QPT_XRC_RECV, .xrcd = xrcd };

	(void)index;
	return !made ? dpv_create_qp(NULL, &attr) : dpv_destroy_qp(made) ? NULL : made;
}

static void *window(uint32_t index, void *made)
{
	(void)index;
	return !made ? dpv_alloc_mw(pair.a.pd, DPV_MW_TYPE_1) : dpv_dealloc_mw(made) ? NULL : made;
}

static void *cm_id(uint32_t index, void *made)
{
	(void)index;
	return !made                     ? dpv_cm_create_id(pair.a.device, NULL)
	       : dpv_cm_destroy_id(made) ? NULL
					 : made;
}

static union dpv_gid group_gid(uint32_t index)
{
	return (union dpv_gid){ .raw = { [10] = 0xff, 0xff, 239, 1, index >> 8, index } };
}

static void *neighbour(uint32_t index, void *made)
{
	const struct dpv_ah_attr attr = { .grh.dgid = group_gid(index) };

	return !made ? dpv_create_ah(pair.a.pd, &attr) : dpv_destroy_ah(made) ? NULL : made;
}

static void *group(uint32_t index, void *made)
{
	const union dpv_gid gid = group_gid(index);

	return (made ? dpv_detach_mcast : dpv_attach_mcast)(pair.a.qp, &gid) ? NULL : &pair;
}

static void *member(uint32_t index, void *made)
{
	const struct dpv_device_config config = { .port = own_host_link(),
						  .progress = DPV_PROGRESS_CALLER };

	(void)index;
	return !made ? dpv_open_device(&config) : dpv_close_device(made) ? NULL : made;
}

#define FIELD(field) #field, offsetof(struct dpv_device_attr, field)

static const struct limit {
	const char *name; /* Of its row in the manual. */
	size_t offset;
	int code;
	const char *words;
	int (*ask)(uint64_t size);
	void *(*make_or_free)(uint32_t index, void *made);
	uint32_t taken; /* By the pair. */
} limits[] = {
	{ FIELD(max_qp_wr), EINVAL, "max_send_wr", .ask = send_depth },
	{ FIELD(max_qp_wr), EINVAL, "max_recv_wr", .ask = receive_depth },
	{ FIELD(max_qp_wr), EINVAL, "max_wr", .ask = srq_depth },
	{ FIELD(max_sge), EINVAL, "max_send_sge", .ask = send_entries },
	{ FIELD(max_sge), EINVAL, "max_recv_sge", .ask = receive_entries },
	{ FIELD(max_sge), EINVAL, "max_sge", .ask = srq_entries },
	{ FIELD(max_inline_data), EINVAL, "max_inline_data", .ask = inline_bytes },
	{ FIELD(max_cqe), EINVAL, "cqe", .ask = new_cq },
	{ FIELD(max_cqe), EINVAL, "cqe", .ask = resized_cq },
	{ FIELD(max_qp_rd_atom), EINVAL, "max_rd_atomic", .ask = our_reads },
	{ FIELD(max_qp_rd_atom), EINVAL, "max_dest_rd_atomic", .ask = their_reads },
	{ FIELD(max_msg_sz), EINVAL, "bytes", .ask = message },
	{ FIELD(max_workers), EINVAL, "workers", .ask = workers },
	{ FIELD(max_gids), EINVAL, "addresses", .ask = addresses },
	{ FIELD(max_pkeys), EINVAL, "P_Keys", .ask = pkeys },
	{ FIELD(max_qp), ENOSPC, "QPs", .make_or_free = xrc_target, .taken = 2 },
	{ FIELD(max_mr), ENOSPC, "regions and windows", .make_or_free = window, .taken = 2 },
	{ FIELD(max_cm_id), ENOSPC, "connection ids", .make_or_free = cm_id },
	{ FIELD(max_neighbours), ENOSPC, "neighbours", .make_or_free = neighbour },
	{ FIELD(max_mcast_grp), ENOSPC, "multicast groups", .make_or_free = group },
	{ FIELD(max_host_devices), EBUSY, "devices", .make_or_free = member, .taken = 1 },
};

static uint64_t value_of(const struct limit *limit)
{
	struct dpv_device_attr attr;

	assert_ok(dpv_query_device(pair.a.device, &attr));
	if (limit->offset == offsetof(struct dpv_device_attr, max_msg_sz))
		return attr.max_msg_sz;
	return *(uint32_t *)((char *)&attr + limit->offset);
}

static void check_refusal(const struct limit *limit, int result, uint64_t value)
{
	char digits[24];

	snprintf(digits, sizeof(digits), " %lu", (unsigned long)value);
	check_failure(result, limit->code, limit->words, limit->name);
	check_failure(result, limit->code, digits, limit->name);
}

static void check_count(const struct limit *limit, uint64_t value)
{
	uint32_t count = value - limit->taken;
	void **made = calloc(count, sizeof(*made));

	for (uint32_t i = 0; i < count; i++) {
		made[i] = limit->make_or_free(i, NULL);
		cr_assert(made[i], "%u: %s", i, dpv_last_error());
	}
	check_refusal(limit, limit->make_or_free(count, NULL) ? 0 : -errno, value);
	/* One that is freed makes room at once. */
	cr_assert(limit->make_or_free(0, made[0]) && (made[0] = limit->make_or_free(0, NULL)));
	for (uint32_t i = 0; i < count; i++)
		cr_assert(limit->make_or_free(i, made[i]), "%s", dpv_last_error());
	free(made);
}

/* The manual has a row with "| 65,536 | `max_qp_wr`". */
static void check_manual(const struct limit *limit, uint64_t value)
{
	FILE *manual = fopen(LIMITS_PAGE, "re");
	char wanted[64];
	int c, matched = 0;

	cr_assert(manual);
	snprintf(wanted, sizeof(wanted), "| %lu | `%s`", (unsigned long)value, limit->name);
	while (wanted[matched] && (c = getc(manual)) != EOF)
		if (c != ',')
			matched = c == wanted[matched] ? matched + 1 : c == wanted[0];
	fclose(manual);
	cr_assert(!wanted[matched], "doc/limits.md lacks '%s'", wanted);
}

ParameterizedTestParameters(api, limit)
{
	static size_t rows[COUNT(limits)];

	for (size_t i = 0; i < COUNT(rows); i++)
		rows[i] = i;
	return cr_make_param_array(size_t, rows, COUNT(rows));
}

ParameterizedTest(size_t *row, api, limit)
{
	const struct limit *limit = &limits[*row];
	uint64_t value;

	pair = pair_open((struct setup){ .qp.qp_type = limit->ask ? DPV_QPT_RC : DPV_QPT_UD,
					 .device.log = "error" });
	xrcd = dpv_open_xrcd(pair.a.device, -1);
	value = value_of(limit);
	if (limit->ask) {
		check_refusal(limit, limit->ask(value + 1), value);
		assert_ok(limit->ask(value));
	} else {
		check_count(limit, value);
	}
	assert_ok(dpv_close_xrcd(xrcd));
	pair_close(&pair);
	check_manual(limit, value);
}
