/* SPDX-License-Identifier: BSD-3-Clause */
/* Devices with every option, and the objects that traffic alone does not need. */
#include <stdio.h>
#include <sys/mman.h>

#include <dpverbs/cm.h>

#include "duo.h"

static struct dpv_device_config config = { .ip = "192.0.2.1,2001:db8::1", .log = "off" };

static void ignore(struct dpv_cq *cq, void *context)
{
	(void)cq, (void)context;
}

static void use_queues(struct dpv_device *device, struct dpv_pd *pd)
{
	struct dpv_comp_channel *channel;
	struct dpv_cq *cq, *calling;
	struct dpv_srq *srq;
	struct dpv_qp *qp;

	TRY(channel = dpv_create_comp_channel(device));
	TRY(cq = dpv_create_cq(device, &(struct dpv_cq_init_attr){ .channel = channel }));
	TRY(!dpv_resize_cq(cq, 4096));
	TRY(calling = dpv_create_cq(device, &(struct dpv_cq_init_attr){ .callback = ignore }));
	TRY(srq = dpv_create_srq(pd, NULL));
	TRY(qp = dpv_create_qp(pd, &(struct dpv_qp_init_attr){ .send_cq = cq,
							       .srq = srq,
							       .qp_type = DPV_QPT_RAW_IPV6,
							       .raw_protocol = NEXT_HEADER }));
	assert_ok(dpv_destroy_qp(qp));
	assert_ok(dpv_destroy_srq(srq));
	assert_ok(dpv_destroy_cq(calling));
	assert_ok(dpv_destroy_cq(cq));
	assert_ok(dpv_destroy_comp_channel(channel));
}

static void use_memory(struct dpv_pd *pd)
{
	static uint8_t bytes[100];
	struct dpv_mr *mr;
	struct dpv_mw *mw;

	TRY(mr = dpv_reg_mr(pd, bytes, sizeof(bytes), ALL_ACCESS));
	TRY(!dpv_rereg_mr(mr, DPV_REREG_MR_CHANGE_TRANSLATION, NULL, bytes, 1, 0));
	TRY(mw = dpv_alloc_mw(pd, DPV_MW_TYPE_2));
	assert_ok(dpv_dealloc_mw(mw));
	assert_ok(dpv_dereg_mr(mr));
}

static void use_addresses(struct dpv_device *device)
{
	static const uint8_t mac[6] = { 2 };
	struct dpv_cm_event event;
	struct dpv_cm_id *id;
	union dpv_gid gid;

	assert_ok(dpv_parse_gid("192.0.2.2", &gid));
	TRY(!dpv_set_neighbour(device, &gid, mac));
	TRY(id = dpv_cm_create_id(device, NULL));
	TRY(!dpv_cm_listen(id, NULL, 0));
	TRY(dpv_cm_wait(id, &event, 0) == -EAGAIN);
	assert_ok(dpv_cm_destroy_id(id));
}

static void every_object(void)
{
	struct dpv_device *device;
	struct dpv_pd *pd;

	TRY(device = dpv_open_device(&config));
	TRY(pd = dpv_alloc_pd(device));
	use_queues(device, pd);
	use_memory(pd);
	use_addresses(device);
	assert_ok(dpv_dealloc_pd(pd));
	assert_ok(dpv_close_device(device));
}

static bool has_missed_share;

static struct dpv_device *open_noting_cause(const struct dpv_device_config *host)
{
	struct dpv_device *device = dpv_open_device(host);

	has_missed_share |= !device && strstr(dpv_last_error(), "shared port");
	return device;
}

/* The kernel is asked whether an address is the machine's, by a socket that sends nothing. */
static void strangers(void)
{
	const struct dpv_device_config host = { .port = own_host_link(),
						.log = "off",
						.progress = DPV_PROGRESS_CALLER };
	struct dpv_cm_addr ipv4, ipv6;
	struct dpv_device *device;
	struct dpv_cm_id *id;

	assert_ok(dpv_cm_parse_addr("203.0.113.77", 1, &ipv4));
	assert_ok(dpv_cm_parse_addr("2001:db8::77", 1, &ipv6));
	TRY(device = open_noting_cause(&host));
	/* A device opens without its monitor's socket if need be. */
	shortage_excuses();
	TRY(id = dpv_cm_create_id(device, NULL));
	TRY(dpv_cm_bind(id, &ipv4) == -EADDRNOTAVAIL);
	TRY(dpv_cm_resolve(id, &ipv4) == -ENETUNREACH);
	TRY(dpv_cm_resolve(id, &ipv6) == -ENETUNREACH);
	cr_assert(!shortage_excuses() || strcmp(allocators.victim, "socket") != 0,
		  "a call went on without its socket");
	assert_ok(dpv_cm_destroy_id(id));
	assert_ok(dpv_close_device(device));
}

Test(shortage, no_address_is_taken_for_a_strangers_for_want_of_a_socket)
{
	allocators.spares_buffers = true;
	sweep(strangers, 20);
	cr_assert(has_missed_share);
}

Test(shortage, every_object_with_workers_faults_and_a_capture)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", memfd_create("capture", 0));
	config.port = own_host_link();
	allocators.spares_buffers = true;
	config.workers = 2;
	config.faults = "drop=0.1";
	config.capture = path;
	sweep(every_object, 60);
}

Test(shortage, every_object_on_a_dpdk_port)
{
	config.port = "net_null0";
	/* EAL starts once for a process, and keeps its threads. */
	assert_ok(dpv_close_device(dpv_open_device(&config)));
	allocators.spares_dpdk = true;
	sweep(every_object, 60);
}
