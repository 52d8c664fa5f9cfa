/* SPDX-License-Identifier: BSD-3-Clause */
/* Every service between two processes' worth of devices, connected by hand and by the CM. */
#include <sys/mman.h>

#include <dpverbs/cm.h>

#include "duo.h"
#include "holdings.h"

static struct end a, b;

static void connect_to(struct end *end, const struct end *peer)
{
	struct dpv_qp_attr attr = { .timeout = SHORT_TIMEOUT, .qkey = QKEY };
	struct dpv_endpoint endpoint;
	struct dpv_ah_attr way = { 0 };

	if (end->eec) {
		assert_ok(dpv_query_eec_endpoint(peer->eec, &endpoint));
		TRY(!dpv_connect_eec(end->eec, &endpoint, &attr, DPV_QP_TIMEOUT));
	}
	assert_ok(dpv_query_endpoint(peer->qp, &endpoint));
	way.grh.dgid = endpoint.gid;
	switch (end->type) {
	case DPV_QPT_UD:
	case DPV_QPT_SRD:
		TRY(end->ah = dpv_create_ah(end->pd, &way));
		/* fall through */
	case DPV_QPT_RD:
		TRY(!dpv_connect_qp(end->qp, NULL, &attr, DPV_QP_QKEY));
		break;
	case DPV_QPT_RAW_ETHERTYPE:
		TRY(!dpv_connect_qp(end->qp, NULL, NULL, 0));
		break;
	default:
		TRY(!dpv_connect_qp(end->qp, &endpoint, &attr,
				    end->type == DPV_QPT_UC ? 0 : DPV_QP_TIMEOUT));
	}
}

static void open_ends(enum dpv_qp_type type)
{
	for (int i = 0; i < 2; i++) {
		struct end *end = i ? &b : &a;
		struct dpv_qp_init_attr init = end_prepare(end, duo[i], type);

		init.raw_protocol = ETHERTYPE + i;
		TRY(end->qp = dpv_create_qp(end->pd, &init));
		if (end->rdd)
			TRY(end->eec = dpv_create_eec(end->rdd));
	}
	connect_to(&a, &b);
	connect_to(&b, &a);
}

static void close_ends(void)
{
	end_close(&a);
	end_close(&b);
}

/* The target is of the first device, and so the second needs a stand-in for its SRQ. */
static void use_xrc(int file)
{
	struct dpv_qp_init_attr init = end_prepare(&a, duo[0], DPV_QPT_XRC_SEND);
	struct dpv_srq_init_attr srq = { 0 };
	struct dpv_xrcd *xrcd;

	TRY(a.qp = dpv_create_qp(a.pd, &init));
	init = end_prepare(&b, duo[1], DPV_QPT_XRC_RECV);
	TRY(xrcd = init.xrcd = dpv_open_xrcd(duo[0], file));
	TRY(b.qp = dpv_create_qp(NULL, &init));
	TRY(b.xrcd = srq.xrcd = dpv_open_xrcd(duo[1], file));
	srq.cq = b.cq;
	TRY(b.srq = dpv_create_srq(b.pd, &srq));
	connect_to(&a, &b);
	connect_to(&b, &a);
	exchange(&a, &b);
	close_ends();
	assert_ok(dpv_close_xrcd(xrcd));
}

/* A responder's room for READs grows while it holds some. */
static void deepen(struct dpv_qp *qp)
{
	const struct dpv_qp_attr attr = { .qp_state = DPV_QPS_SQD, .max_dest_rd_atomic = 64 };

	assert_ok(set_state(qp, DPV_QPS_SQD));
	TRY(!dpv_modify_qp(qp, &attr, DPV_QP_STATE | DPV_QP_MAX_DEST_RD_ATOMIC));
	assert_ok(set_state(qp, DPV_QPS_RTS));
}

static void first_message(void)
{
	duo_open((struct dpv_device_config){ .progress = DPV_PROGRESS_CALLER });
	open_ends(DPV_QPT_RC);
	exchange(&a, &b);
	close_ends();
	duo_close();
}

Test(shortage, devices_and_their_buffers)
{
	sweep(first_message, 150);
}

static int xrcd_file;

/* Reordering makes both ends keep early packets. */
static void every_service(void)
{
	static const enum dpv_qp_type types[] = { DPV_QPT_RC, DPV_QPT_UC,  DPV_QPT_UD,
						  DPV_QPT_RD, DPV_QPT_SRD, DPV_QPT_RAW_ETHERTYPE };

	duo_open_spared(DPV_PROGRESS_CALLER, "reorder=0.15");
	for (size_t i = 0; i < COUNT(types); i++) {
		open_ends(types[i]);
		exchange(&a, &b);
		if (types[i] == DPV_QPT_RC) {
			deepen(b.qp);
			exchange(&a, &b);
			cr_assert(allocators.victim || counter(duo[1], "rx_held"));
		}
		close_ends();
	}
	use_xrc(xrcd_file);
	duo_close();
}

Test(shortage, every_service)
{
	xrcd_file = memfd_create("xrcd", 0);
	sweep(every_service, 150);
}

static struct dpv_cm_channel *channels[2];

static struct dpv_cm_id *new_id(int side, enum dpv_cm_port_space space)
{
	const struct dpv_cm_id_attr attr = { .channel = channels[side], .port_space = space };
	struct dpv_cm_id *id;

	TRY(id = dpv_cm_create_id(duo[side], &attr));
	return id;
}

static void accept_request(struct dpv_cm_id *id, enum dpv_qp_type type)
{
	const struct dpv_qp_init_attr init = end_prepare(&b, duo[1], type);

	TRY(b.qp = dpv_cm_create_qp(id, b.pd, &init));
	TRY(!dpv_cm_accept(id, NULL));
}

/* Returns the listener's end of the connection, or NULL if the attempt failed. */
static struct dpv_cm_id *attempt(struct dpv_cm_id *id, const struct dpv_cm_addr *address)
{
	const struct dpv_cm_param param = { .ack_timeout = SHORT_TIMEOUT,
					    .timeout_ms = PATIENCE_SECONDS * 1000 };
	struct dpv_cm_id *accepted = NULL;
	struct dpv_cm_event event;

	TRY(!dpv_cm_connect(id, address, &param));
	while (dpv_cm_get_event(channels[0], &event, 0)) {
		if (!dpv_cm_get_event(channels[1], &event, 0) &&
		    event.type == DPV_CM_EVENT_CONNECT_REQUEST)
			accept_request(accepted = event.id, a.type);
		duo_run();
	}
	if (event.type == DPV_CM_EVENT_ESTABLISHED)
		return accepted;
	cr_assert((event.status == -ECONNRESET || event.status == -ENOMEM) && shortage_excuses(),
		  "%s after %s failed", dpv_last_error(), allocators.victim);
	if (accepted) {
		assert_ok(dpv_cm_destroy_id(accepted));
		end_close(&b);
	}
	return NULL;
}

static int descriptors_unwatched(void)
{
	int count;

	allocators_watch(false);
	count = open_descriptors();
	allocators_watch(true);
	return count;
}

static bool joins(struct dpv_cm_id *id, const union dpv_gid *group)
{
	int descriptors = descriptors_unwatched();
	int error = dpv_cm_join_multicast(id, group, NULL);

	cr_assert(!error || descriptors_unwatched() == descriptors,
		  "a failed join kept its socket");
	errno = -error;
	return !error;
}

static void connect_by_cm(enum dpv_cm_port_space space, enum dpv_qp_type type)
{
	const struct dpv_qp_init_attr init = end_prepare(&a, duo[0], type);
	struct dpv_cm_id *listener = new_id(1, space), *id = new_id(0, space), *accepted;
	struct dpv_cm_addr address, group;

	assert_ok(dpv_cm_parse_addr("127.0.0.1", 7471, &address));
	assert_ok(dpv_cm_parse_addr("239.0.0.1", 0, &group));
	TRY(!dpv_cm_listen(listener, &address, 0));
	TRY(a.qp = dpv_cm_create_qp(id, a.pd, &init));
	while (!(accepted = attempt(id, &address)))
		;
	if (type == DPV_QPT_RC) {
		exchange(&a, &b);
		TRY(!dpv_cm_disconnect(id));
	} else {
		TRY(joins(id, &group.gid));
		TRY(!dpv_detach_mcast(a.qp, &group.gid));
	}
	assert_ok(dpv_cm_destroy_id(accepted));
	assert_ok(dpv_cm_destroy_id(id));
	assert_ok(dpv_cm_destroy_id(listener));
	close_ends();
}

static void connections(void)
{
	duo_open_spared(DPV_PROGRESS_CALLER, NULL);
	for (int side = 0; side < 2; side++)
		TRY(channels[side] = dpv_cm_create_channel(duo[side]));
	connect_by_cm(DPV_CM_PS_TCP, DPV_QPT_RC);
	connect_by_cm(DPV_CM_PS_UDP, DPV_QPT_UD);
	for (int side = 0; side < 2; side++)
		assert_ok(dpv_cm_destroy_channel(channels[side]));
	duo_close();
}

Test(shortage, connections)
{
	sweep(connections, 50);
}
