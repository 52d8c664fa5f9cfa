/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and destroying domains, contexts, XRC SRQs and the QPs that go with them. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../host/member.h"
#include "service.h"

#define QP(...)  (&(struct dpv_qp_init_attr){ __VA_ARGS__ })
#define SRQ(...) (&(struct dpv_srq_init_attr){ __VA_ARGS__ })

static struct pair rd, xrc;

/* They are on two devices. */
static void open_both(void)
{
	rd = service_open(DPV_QPT_RD, (struct setup){ 0 });
	xrc = service_open(DPV_QPT_XRC_SEND, (struct setup){ 0 });
}

static void close_both(void)
{
	pair_close(&rd);
	pair_close(&xrc);
}

TestSuite(service_objects, .init = open_both, .fini = close_both);

Test(service_objects, a_qp_needs_what_its_service_needs)
{
	struct dpv_srq *plain = dpv_create_srq(rd.a.pd, NULL);
	struct dpv_pd *pd = rd.a.pd;
	struct dpv_cq *cq = rd.a.cq;

	assert_refused(dpv_create_qp(pd, QP(.send_cq = cq, .qp_type = DPV_QPT_RD)), EINVAL, "rdd");
	assert_refused(dpv_create_qp(pd, QP(.qp_type = DPV_QPT_XRC_RECV)), EINVAL, "xrcd");
	assert_refused(dpv_create_qp(pd, QP(.qp_type = DPV_QPT_XRC_SEND)), EINVAL, "send_cq");
	assert_refused(dpv_create_qp(NULL, QP(.send_cq = cq, .qp_type = DPV_QPT_XRC_SEND)), EINVAL,
		       "pd");
	assert_refused(dpv_create_qp(xrc.a.pd, QP(.send_cq = xrc.a.cq, .qp_type = DPV_QPT_RD,
						  .rdd = rd.a.rdd)),
		       EINVAL, "device");
	assert_refused(dpv_create_qp(pd, QP(.send_cq = cq, .qp_type = DPV_QPT_RD, .rdd = rd.a.rdd,
					    .srq = plain)),
		       EINVAL, "SRQ");
	assert_refused(
		dpv_create_qp(pd, QP(.send_cq = cq, .qp_type = DPV_QPT_XRC_SEND, .srq = plain)),
		EINVAL, "SRQ");
	for (int type = 8; type <= 12; type += 4)
		assert_refused(dpv_create_qp(pd, QP(.send_cq = cq, .qp_type = type)), EOPNOTSUPP,
			       "qp_type");
	cr_assert_eq(dpv_srq_num(plain), 0);
	assert_ok(dpv_destroy_srq(plain));
}

Test(service_objects, a_qp_ignores_what_its_service_does_not_need)
{
	struct dpv_rdd *rdd = dpv_alloc_rdd(rd.a.device);
	struct dpv_xrcd *xrcd = dpv_open_xrcd(rd.a.device, -1);
	struct dpv_qp *qp =
		dpv_create_qp(rd.a.pd, QP(.send_cq = rd.a.cq, .rdd = rdd, .xrcd = xrcd));
	struct dpv_pd *pd = dpv_alloc_pd(xrc.b.device);
	struct dpv_qp *targets[] = {
		dpv_create_qp(NULL, QP(.qp_type = DPV_QPT_XRC_RECV, .xrcd = xrc.b.xrcd)),
		dpv_create_qp(pd, QP(.qp_type = DPV_QPT_XRC_RECV, .xrcd = xrc.b.xrcd)),
	};

	assert_ok(dpv_dealloc_rdd(rdd));
	assert_ok(dpv_close_xrcd(xrcd));
	assert_ok(dpv_dealloc_pd(pd));
	assert_ok(dpv_destroy_qp(qp));
	assert_ok(dpv_destroy_qp(targets[0]));
	assert_ok(dpv_destroy_qp(targets[1]));
}

Test(service_objects, an_xrc_srq_needs_a_domain_and_a_cq_of_its_device)
{
	struct dpv_pd *pd = xrc.b.pd;

	assert_refused(dpv_create_srq(pd, SRQ(.xrcd = xrc.b.xrcd)), EINVAL, "cq");
	assert_refused(dpv_create_srq(pd, SRQ(.cq = xrc.b.cq)), EINVAL, "xrcd");
	assert_refused(dpv_create_srq(pd, SRQ(.xrcd = xrc.b.xrcd, .cq = rd.a.cq)), EINVAL,
		       "device");
	assert_refused(dpv_create_srq(rd.a.pd, SRQ(.xrcd = xrc.b.xrcd, .cq = rd.a.cq)), EINVAL,
		       "device");
}

Test(service_objects, only_connected_types_take_a_peer_and_only_ud_joins_groups)
{
	struct dpv_endpoint endpoint;
	union dpv_gid group;

	assert_ok(dpv_parse_gid("239.1.2.3", &group));
	assert_fails(dpv_attach_mcast(rd.a.qp, &group), EINVAL, "UD");
	assert_ok(dpv_query_endpoint(xrc.b.qp, &endpoint));
	assert_ok(set_state(rd.a.qp, DPV_QPS_RESET));
	assert_ok(set_state(xrc.a.qp, DPV_QPS_RESET));
	assert_fails(dpv_connect_qp(rd.a.qp, &endpoint, NULL, 0), EINVAL, "peer");
	assert_fails(dpv_connect_qp(xrc.a.qp, NULL, NULL, 0), EINVAL, "peer");
}

Test(service_objects, null_handles_are_refused)
{
	struct dpv_endpoint endpoint = { 0 };
	struct dpv_qp_attr attr = { 0 };

	assert_refused(dpv_open_xrcd(NULL, -1), EINVAL, "NULL");
	assert_refused(dpv_alloc_rdd(NULL), EINVAL, "NULL");
	assert_refused(dpv_create_eec(NULL), EINVAL, "NULL");
	assert_fails(dpv_close_xrcd(NULL), EINVAL, "NULL");
	assert_fails(dpv_dealloc_rdd(NULL), EINVAL, "NULL");
	assert_fails(dpv_destroy_eec(NULL), EINVAL, "NULL");
	assert_fails(dpv_modify_eec(NULL, &attr, 0), EINVAL, "NULL");
	assert_fails(dpv_modify_eec(rd.a.eec, NULL, DPV_QP_STATE), EINVAL, "NULL");
	assert_fails(dpv_query_eec(NULL, &attr), EINVAL, "NULL");
	assert_fails(dpv_query_eec_endpoint(NULL, &endpoint), EINVAL, "NULL");
	assert_fails(dpv_connect_eec(NULL, &endpoint, NULL, 0), EINVAL, "NULL");
	cr_assert(!dpv_eec_num(NULL) && !dpv_srq_num(NULL) && !dpv_eec_error(NULL));
}

Test(service_objects, a_file_has_one_counted_domain_in_each_device)
{
	struct dpv_device *device = open_device(&(struct setup){ 0 });
	FILE *file = tmpfile(), *other = tmpfile();
	int copy = dup(fileno(file));
	struct dpv_xrcd *xrcd = dpv_open_xrcd(device, fileno(file));
	struct dpv_xrcd *others[] = { dpv_open_xrcd(device, fileno(other)),
				      dpv_open_xrcd(device, -1), dpv_open_xrcd(device, -1) };
	struct dpv_qp *target = dpv_create_qp(NULL, QP(.qp_type = DPV_QPT_XRC_RECV, .xrcd = xrcd));

	fclose(file);
	fclose(other);
	cr_assert_eq(dpv_open_xrcd(device, copy), xrcd);
	close(copy);
	assert_refused(dpv_open_xrcd(device, copy), EBADF, "an open file");
	cr_assert(others[0] != xrcd && others[1] != others[2]);
	for (size_t i = 0; i < COUNT(others); i++)
		assert_ok(dpv_close_xrcd(others[i]));
	assert_ok(dpv_close_xrcd(xrcd));
	assert_fails(dpv_close_xrcd(xrcd), EBUSY, "still has 1");
	assert_ok(dpv_destroy_qp(target));
	assert_fails(dpv_close_device(device), EBUSY, "domain");
	assert_ok(dpv_close_xrcd(xrcd));
	assert_ok(dpv_close_device(device));
}

Test(service_objects, an_rd_domain_keeps_its_device_open)
{
	struct dpv_device *device = open_device(&(struct setup){ 0 });
	struct dpv_rdd *rdd = dpv_alloc_rdd(device);

	assert_fails(dpv_close_device(device), EBUSY, "domain");
	assert_ok(dpv_dealloc_rdd(rdd));
	assert_ok(dpv_close_device(device));
}

Test(service_objects, contexts_and_xrc_srqs_count_as_qps)
{
	struct dpv_rdd *rdd = dpv_alloc_rdd(xrc.a.device);
	struct dpv_device_attr limits;
	struct dpv_eec **contexts;
	uint32_t count = 0;

	assert_ok(dpv_query_device(xrc.a.device, &limits));
	contexts = calloc(limits.max_qp, sizeof(void *));
	while (count < limits.max_qp && (contexts[count] = dpv_create_eec(rdd)))
		count++;
	cr_assert(errno == ENOSPC && count == limits.max_qp - 3, "%u: %s", count, dpv_last_error());
	assert_refused(dpv_create_srq(xrc.b.pd, SRQ(.xrcd = xrc.b.xrcd, .cq = xrc.b.cq)), ENOSPC,
		       "QPs");
	while (count--)
		assert_ok(dpv_destroy_eec(contexts[count]));
	free(contexts);
	assert_ok(dpv_dealloc_rdd(rdd));
}

/* Parts 0 and 1 are the QPs. Parts 2 and 3 are RD's contexts, and part 2 XRC's SRQ. */
static void destroy_part(struct pair *pair, unsigned int part)
{
	struct end *end = part % 2 ? &pair->a : &pair->b;

	if (end->rdd)
		assert_fails(dpv_dealloc_rdd(end->rdd), EBUSY, "still has");
	if (end->xrcd)
		assert_fails(dpv_close_xrcd(end->xrcd), EBUSY, "still has");
	if (part < 2) {
		destroy_qp(end);
	} else if (end->eec) {
		assert_ok(dpv_destroy_eec(end->eec));
		end->eec = NULL;
	} else if (end->srq) {
		assert_fails(dpv_destroy_cq(end->cq), EBUSY, "still serves");
		assert_ok(dpv_destroy_srq(end->srq));
		end->srq = NULL;
	}
}

static void destroy_in_order(struct pair *pair, unsigned int order)
{
	unsigned int parts[] = { 0, 1, 2, 3 };

	start_long(&pair->a, &pair->b, order % 2 ? DPV_WR_SEND : DPV_WR_RDMA_READ);
	order /= 2;
	for (unsigned int left = COUNT(parts); left; order /= left--) {
		destroy_part(pair, parts[order % left]);
		parts[order % left] = parts[left - 1];
		dpv_progress(pair->a.device);
	}
	settle(pair->a.device);
}

Test(service_objects, all_may_go_in_any_order_under_traffic_and_the_domain_goes_last)
{
	for (unsigned int order = 0; order < 2 * 24; order++) {
		destroy_in_order(&rd, order);
		destroy_in_order(&xrc, order);
		close_both();
		open_both();
	}
}

static bool is_dead_in_child(void)
{
	struct dpv_endpoint endpoint = { 0 };
	struct dpv_qp_attr attr = { .qp_state = DPV_QPS_ERR };

	return !dpv_alloc_rdd(rd.a.device) && !dpv_create_eec(rd.a.rdd) && errno == ENODEV &&
	       !dpv_open_xrcd(xrc.b.device, -1) && errno == ENODEV &&
	       !dpv_create_qp(NULL, QP(.qp_type = DPV_QPT_XRC_RECV, .xrcd = xrc.b.xrcd)) &&
	       errno == ENODEV && dpv_modify_eec(rd.a.eec, &attr, DPV_QP_STATE) == -ENODEV &&
	       dpv_query_eec(rd.a.eec, &attr) == -ENODEV &&
	       dpv_query_eec_endpoint(rd.a.eec, &endpoint) == -ENODEV &&
	       dpv_connect_eec(rd.a.eec, &endpoint, NULL, 0) == -ENODEV &&
	       post_receive(&xrc.b, 0, 1) == -ENODEV && !dpv_dealloc_rdd(rd.a.rdd) &&
	       !dpv_destroy_eec(rd.a.eec) && !dpv_close_xrcd(xrc.b.xrcd) &&
	       !dpv_destroy_srq(xrc.b.srq) && !dpv_destroy_qp(xrc.b.qp);
}

Test(service_objects, a_forked_child_can_neither_use_nor_harm_them)
{
	pid_t child = fork_child();

	if (!child)
		_exit(!is_dead_in_child());
	assert_ok(await_child(child));
	check_operation(&rd.a, &rd.b, DPV_WR_SEND, 1);
	check_operation(&xrc.a, &xrc.b, DPV_WR_SEND, 1);
}
