/* SPDX-License-Identifier: BSD-3-Clause */
/* CQs, SRQs, QPs and EE contexts. */
#include <errno.h>

#include "puppet.h"

static int do_create_cq(void)
{
	struct dpv_cq_init_attr attr = { .cqe = next_number() };

	return put_handle(dpv_create_cq(device, &attr));
}

static int do_destroy_cq(void)
{
	return dpv_destroy_cq(next_pointer());
}

static int do_create_srq(void)
{
	struct dpv_srq_init_attr attr = { .attr.max_sge = MAX_SGE };
	struct dpv_pd *pd = next_pointer();
	struct dpv_srq *srq;

	if (more_words()) {
		attr.xrcd = next_pointer();
		attr.cq = next_pointer();
	}
	srq = dpv_create_srq(pd, &attr);
	put_number("srq_num", dpv_srq_num(srq));
	return put_handle(srq);
}

static int do_destroy_srq(void)
{
	return dpv_destroy_srq(next_pointer());
}

/* The line ends with the connection id that is to have the QP, or 0. So too for a context. */
static int do_create_qp(void)
{
	struct dpv_qp_init_attr attr = { .cap.max_send_sge = MAX_SGE, .cap.max_recv_sge = MAX_SGE };
	struct dpv_pd *pd = next_pointer();
	struct dpv_cm_id *id;
	struct dpv_qp *qp;

	attr.send_cq = next_pointer();
	attr.recv_cq = next_pointer();
	attr.qp_type = next_number();
	attr.srq = next_pointer();
	attr.xrcd = next_pointer();
	attr.rdd = next_pointer();
	attr.raw_protocol = next_number();
	id = next_pointer();
	qp = id ? dpv_cm_create_qp(id, pd, &attr) : dpv_create_qp(pd, &attr);
	if (!qp)
		return -errno;
	put_number("qp_num", dpv_qp_num(qp));
	return put_handle(qp);
}

static int do_destroy_qp(void)
{
	return dpv_destroy_qp(next_pointer());
}

static int do_create_eec(void)
{
	struct dpv_rdd *rdd = next_pointer();
	struct dpv_cm_id *id = next_pointer();
	struct dpv_eec *eec = id ? dpv_cm_create_eec(id, rdd) : dpv_create_eec(rdd);

	put_number("eec_num", dpv_eec_num(eec));
	return put_handle(eec);
}

static int do_destroy_eec(void)
{
	return dpv_destroy_eec(next_pointer());
}

/* Every attribute is on the line, and a mask before them says which count. */
static struct dpv_qp_attr next_qp_attr(void)
{
	struct dpv_qp_attr attr = { .port_num = 1 };

	attr.qp_state = next_number();
	attr.path_mtu = next_number();
	attr.rq_psn = next_number();
	attr.sq_psn = next_number();
	attr.dest_qp_num = next_number();
	attr.qp_access_flags = next_number();
	attr.max_rd_atomic = next_number();
	attr.max_dest_rd_atomic = next_number();
	attr.min_rnr_timer = next_number();
	attr.timeout = next_number();
	attr.retry_cnt = next_number();
	attr.rnr_retry = next_number();
	next_route(&attr.ah_attr);
	attr.qkey = next_number();
	attr.pkey_index = next_number();
	return attr;
}

static int do_modify_qp(void)
{
	struct dpv_qp *qp = next_pointer();
	unsigned int mask = next_number();
	struct dpv_qp_attr attr = next_qp_attr();

	return dpv_modify_qp(qp, &attr, mask);
}

static int do_modify_eec(void)
{
	struct dpv_eec *eec = next_pointer();
	unsigned int mask = next_number();
	struct dpv_qp_attr attr = next_qp_attr();

	return dpv_modify_eec(eec, &attr, mask);
}

static void put_qp_attr(const struct dpv_qp_attr *attr, const char *why)
{
	put_number("state", attr->qp_state);
	put_number("rq_psn", attr->rq_psn);
	put_number("sq_psn", attr->sq_psn);
	put_number("dest_qp", attr->dest_qp_num);
	put_text("why", why);
}

static int do_query_qp(void)
{
	struct dpv_qp *qp = next_pointer();
	struct dpv_qp_attr attr = { 0 };
	int ret = dpv_query_qp(qp, &attr);

	put_qp_attr(&attr, dpv_qp_error(qp));
	return ret;
}

static int do_query_eec(void)
{
	struct dpv_eec *eec = next_pointer();
	struct dpv_qp_attr attr = { 0 };
	int ret = dpv_query_eec(eec, &attr);

	put_qp_attr(&attr, dpv_eec_error(eec));
	return ret;
}

static int do_attach_mcast(void)
{
	struct dpv_qp *qp = next_pointer();
	union dpv_gid gid = next_gid();

	return dpv_attach_mcast(qp, &gid);
}

static int do_detach_mcast(void)
{
	struct dpv_qp *qp = next_pointer();
	union dpv_gid gid = next_gid();

	return dpv_detach_mcast(qp, &gid);
}

const struct verb queue_verbs[] = {
	{ "create_cq", do_create_cq },
	{ "destroy_cq", do_destroy_cq },
	{ "create_srq", do_create_srq },
	{ "destroy_srq", do_destroy_srq },
	{ "create_qp", do_create_qp },
	{ "destroy_qp", do_destroy_qp },
	{ "create_eec", do_create_eec },
	{ "destroy_eec", do_destroy_eec },
	{ "modify_qp", do_modify_qp },
	{ "modify_eec", do_modify_eec },
	{ "query_qp", do_query_qp },
	{ "query_eec", do_query_eec },
	{ "attach_mcast", do_attach_mcast },
	{ "detach_mcast", do_detach_mcast },
	{ NULL, NULL },
};
