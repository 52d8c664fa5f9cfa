/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The public API, driven from stdin, on the device that the DPV_ variables describe.
 *
 * A line is a verb and its arguments, with handles and addresses as plain numbers. The answer is
 * a line of JSON: the verb's results, "errno", and "error" if that is not 0.
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>

#include <dpverbs/cm.h>

#include "line.h"

enum { MAX_SGE = 4, MAX_COUNTERS = 128 };

static struct dpv_device *device;
static alignas(8) uint8_t memory[32768];
static struct dpv_wc latest_wc;

static void *next_pointer(void)
{
	return (void *)(uintptr_t)next_number();
}

static union dpv_gid next_gid(void)
{
	union dpv_gid gid;

	if (dpv_parse_gid(next_word(), &gid))
		errx(2, "%s", dpv_last_error());
	return gid;
}

static void next_route(struct dpv_ah_attr *attr)
{
	struct dpv_global_route *route = &attr->grh;

	route->dgid = next_gid();
	route->flow_label = next_number();
	route->hop_limit = next_number();
	route->traffic_class = next_number();
	route->sgid_index = next_number();
	attr->sl = next_number();
}

static void next_bind_info(struct dpv_mw_bind_info *info)
{
	info->mr = next_pointer();
	info->addr = next_number();
	info->length = next_number();
	info->mw_access_flags = next_number();
}

/* The rest of the line, as triples of address, length and key. */
static int next_sges(struct dpv_sge sges[MAX_SGE])
{
	int count = 0;

	for (; more_words() && count < MAX_SGE; count++) {
		sges[count].addr = next_number();
		sges[count].length = next_number();
		sges[count].lkey = next_number();
	}
	return count;
}

static void put_number(const char *name, uint64_t value)
{
	printf("\"%s\": %" PRIu64 ", ", name, value);
}

static void put_bytes(const char *name, const void *bytes, size_t len)
{
	printf("\"%s\": ", name);
	print_bytes(bytes, len);
	printf(", ");
}

/* In hexadecimal, which needs no escapes. */
static void put_text(const char *name, const char *text)
{
	put_bytes(name, text, text ? strlen(text) : 0);
}

static int put_handle(const void *handle)
{
	if (!handle)
		return -errno;
	put_number("handle", (uintptr_t)handle);
	return 0;
}

static int do_store(void)
{
	size_t offset = next_number() % sizeof(memory);

	next_bytes(memory + offset, sizeof(memory) - offset);
	return 0;
}

static int do_load(void)
{
	put_number("addr", (uintptr_t)memory);
	put_bytes("bytes", memory, sizeof(memory));
	return 0;
}

static int do_query_port(void)
{
	struct dpv_port_attr info = { 0 };
	int ret = dpv_query_port(device, &info);

	put_bytes("mac", info.mac, sizeof(info.mac));
	put_number("state", info.state);
	put_number("link_mtu", info.link_mtu);
	put_number("active_mtu", DPV_MTU_BYTES(info.active_mtu));
	return ret;
}

static int do_query_counters(void)
{
	struct dpv_counter counters[MAX_COUNTERS];
	int count = dpv_query_counters(device, counters, MAX_COUNTERS);

	for (int i = 0; i < count && i < MAX_COUNTERS; i++)
		put_number(counters[i].name, counters[i].value);
	return count;
}

static int do_set_neighbour(void)
{
	union dpv_gid gid = next_gid();
	uint8_t mac[6] = { 0 };

	if (!more_words())
		return dpv_set_neighbour(device, &gid, NULL);
	next_bytes(mac, sizeof(mac));
	return dpv_set_neighbour(device, &gid, mac);
}

static int do_alloc_pd(void)
{
	return put_handle(dpv_alloc_pd(device));
}

static int do_dealloc_pd(void)
{
	return dpv_dealloc_pd(next_pointer());
}

static int do_reg_mr(void)
{
	struct dpv_pd *pd = next_pointer();
	void *addr = next_pointer();
	size_t length = next_number();
	struct dpv_mr *mr = dpv_reg_mr(pd, addr, length, next_number());

	if (!mr)
		return -errno;
	put_number("lkey", dpv_mr_lkey(mr));
	put_number("rkey", dpv_mr_rkey(mr));
	return put_handle(mr);
}

static int do_dereg_mr(void)
{
	return dpv_dereg_mr(next_pointer());
}

static int do_alloc_mw(void)
{
	struct dpv_pd *pd = next_pointer();
	struct dpv_mw *mw = dpv_alloc_mw(pd, next_number());

	if (!mw)
		return -errno;
	put_number("rkey", dpv_mw_rkey(mw));
	return put_handle(mw);
}

static int do_dealloc_mw(void)
{
	return dpv_dealloc_mw(next_pointer());
}

static int do_bind_mw(void)
{
	struct dpv_qp *qp = next_pointer();
	struct dpv_mw_bind bind = { .wr_id = next_number(), .send_flags = DPV_SEND_SIGNALED };
	struct dpv_mw *mw = next_pointer();
	int ret;

	next_bind_info(&bind.bind_info);
	ret = dpv_bind_mw(qp, mw, &bind);
	put_number("rkey", dpv_mw_rkey(mw));
	return ret;
}

static int do_create_ah(void)
{
	struct dpv_ah_attr attr = { 0 };
	struct dpv_pd *pd = next_pointer();

	next_route(&attr);
	return put_handle(dpv_create_ah(pd, &attr));
}

static int do_create_ah_from_wc(void)
{
	struct dpv_pd *pd = next_pointer();

	return put_handle(dpv_create_ah_from_wc(pd, &latest_wc, next_pointer()));
}

static int do_destroy_ah(void)
{
	return dpv_destroy_ah(next_pointer());
}

static int do_open_xrcd(void)
{
	return put_handle(dpv_open_xrcd(device, -1));
}

static int do_close_xrcd(void)
{
	return dpv_close_xrcd(next_pointer());
}

static int do_alloc_rdd(void)
{
	return put_handle(dpv_alloc_rdd(device));
}

static int do_dealloc_rdd(void)
{
	return dpv_dealloc_rdd(next_pointer());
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

static int do_create_cq(void)
{
	struct dpv_cq_init_attr attr = { .cqe = next_number() };

	return put_handle(dpv_create_cq(device, &attr));
}

static int do_destroy_cq(void)
{
	return dpv_destroy_cq(next_pointer());
}

static int do_poll_cq(void)
{
	struct dpv_wc wc;
	int count = dpv_poll_cq(next_pointer(), 1, &wc);

	if (count <= 0)
		return count;
	put_number("wr_id", wc.wr_id);
	put_text("status", dpv_wc_status_str(wc.status));
	put_number("opcode", wc.opcode);
	put_number("byte_len", wc.byte_len);
	put_number("qp_num", wc.qp_num);
	latest_wc = wc;
	if (wc.status != DPV_WC_SUCCESS)
		return 0;
	if (wc.wc_flags & DPV_WC_WITH_IMM)
		put_bytes("imm", &wc.imm_data, sizeof(wc.imm_data));
	if (wc.wc_flags & DPV_WC_WITH_INV)
		put_number("invalidated_rkey", wc.invalidated_rkey);
	put_number("grh", !!(wc.wc_flags & DPV_WC_GRH));
	put_number("src_qp", wc.src_qp);
	put_number("eec_num", wc.eec_num);
	put_number("srq_num", wc.srq_num);
	return 0;
}

static int do_get_async_event(void)
{
	struct dpv_async_event event = { 0 };
	int ret = dpv_get_async_event(device, &event, 0);

	if (ret)
		return ret == -EAGAIN ? 0 : ret;
	put_text("event", dpv_event_type_str(event.event_type));
	put_number("element", (uintptr_t)event.element.qp);
	return 0;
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

static void next_operands(struct dpv_send_wr *wr)
{
	switch (wr->opcode) {
	case DPV_WR_ATOMIC_CMP_AND_SWP:
	case DPV_WR_ATOMIC_FETCH_AND_ADD:
	case DPV_WR_ATOMIC_WRITE:
		wr->wr.atomic.remote_addr = next_number();
		wr->wr.atomic.rkey = next_number();
		wr->wr.atomic.compare_add = next_number();
		wr->wr.atomic.swap = next_number();
		break;
	case DPV_WR_FLUSH:
		wr->wr.flush.remote_addr = next_number();
		wr->wr.flush.rkey = next_number();
		wr->wr.flush.length = next_number();
		wr->wr.flush.type = next_number();
		wr->wr.flush.level = next_number();
		break;
	case DPV_WR_BIND_MW:
		wr->wr.bind_mw.mw = next_pointer();
		wr->wr.bind_mw.rkey = next_number();
		next_bind_info(&wr->wr.bind_mw.bind_info);
		break;
	case DPV_WR_LOCAL_INV:
	case DPV_WR_SEND_WITH_INV:
		wr->invalidate_rkey = next_number();
		break;
	default:
		wr->wr.rdma.remote_addr = next_number();
		wr->wr.rdma.rkey = next_number();
	}
}

/* An address handle, EE context or XRC SRQ, as suits the QP; and then a QP and Q_Key. */
static void next_destination(struct dpv_qp *qp, struct dpv_send_wr *wr)
{
	struct dpv_qp_init_attr attr = { 0 };
	uint64_t way = next_number();
	uint32_t qp_num = next_number(), qkey = next_number();

	dpv_query_qp_init_attr(qp, &attr);
	if (attr.qp_type == DPV_QPT_XRC_SEND) {
		wr->wr.xrc.remote_srqn = way;
	} else if (attr.qp_type == DPV_QPT_RD) {
		wr->wr.rd.eec_num = way;
		wr->wr.rd.remote_qpn = qp_num;
		wr->wr.rd.remote_qkey = qkey;
	} else {
		wr->wr.ud.ah = (void *)(uintptr_t)way;
		wr->wr.ud.remote_qpn = qp_num;
		wr->wr.ud.remote_qkey = qkey;
	}
}

static int do_post_send(void)
{
	struct dpv_sge sges[MAX_SGE];
	struct dpv_send_wr wr = { .sg_list = sges };
	struct dpv_qp *qp = next_pointer();

	wr.wr_id = next_number();
	wr.opcode = next_number();
	wr.send_flags = next_number();
	next_bytes((uint8_t *)&wr.imm_data, sizeof(wr.imm_data));
	next_destination(qp, &wr);
	next_operands(&wr);
	wr.num_sge = next_sges(sges);
	return dpv_post_send(qp, &wr, NULL);
}

static int do_post_recv(void)
{
	struct dpv_sge sges[MAX_SGE];
	struct dpv_recv_wr wr = { .sg_list = sges };
	struct dpv_qp *qp = next_pointer();

	wr.wr_id = next_number();
	wr.num_sge = next_sges(sges);
	return dpv_post_recv(qp, &wr, NULL);
}

static int do_post_srq_recv(void)
{
	struct dpv_sge sges[MAX_SGE];
	struct dpv_recv_wr wr = { .sg_list = sges };
	struct dpv_srq *srq = next_pointer();

	wr.wr_id = next_number();
	wr.num_sge = next_sges(sges);
	return dpv_post_srq_recv(srq, &wr, NULL);
}

/* The id gets a channel of its own. */
static int do_cm_create_id(void)
{
	struct dpv_cm_id_attr attr = { .channel = dpv_cm_create_channel(device),
				       .port_space = next_number() };

	put_number("channel", (uintptr_t)attr.channel);
	return put_handle(dpv_cm_create_id(device, &attr));
}

static int do_cm_destroy_id(void)
{
	return dpv_cm_destroy_id(next_pointer());
}

static int do_cm_destroy_channel(void)
{
	return dpv_cm_destroy_channel(next_pointer());
}

static int do_cm_listen(void)
{
	struct dpv_cm_id *id = next_pointer();

	return dpv_cm_listen(id, &(struct dpv_cm_addr){ .port = next_number() }, 0);
}

static struct dpv_cm_param next_cm_param(void)
{
	struct dpv_cm_param param = { .qp_num = next_number(), .timeout_ms = 60000 };

	if (more_words())
		param.qkey = next_number();
	return param;
}

static int do_cm_connect(void)
{
	struct dpv_cm_id *id = next_pointer();
	struct dpv_cm_addr peer = { .gid = next_gid() };
	struct dpv_cm_param param;

	peer.port = next_number();
	param = next_cm_param();
	return dpv_cm_connect(id, &peer, &param);
}

static int do_cm_accept(void)
{
	struct dpv_cm_id *id = next_pointer();
	struct dpv_cm_param param = next_cm_param();

	return dpv_cm_accept(id, &param);
}

static int do_cm_query_id(void)
{
	struct dpv_cm_id_info info = { 0 };
	int ret = dpv_cm_query_id(next_pointer(), &info);

	put_number("qp_type", info.qp_type);
	put_number("qp_num", info.qp_num);
	put_number("qkey", info.qkey);
	return ret;
}

static int do_cm_establish(void)
{
	return dpv_cm_establish(next_pointer());
}

static int do_cm_get_event(void)
{
	struct dpv_cm_event event;
	struct dpv_qp_attr attr = { .qp_state = DPV_QPS_RTS };
	unsigned int mask;
	int ret = dpv_cm_get_event(next_pointer(), &event, -1);

	if (ret)
		return ret;
	put_text("event", dpv_cm_event_type_str(event.type));
	put_number("outcome", -event.status);
	if (!dpv_cm_init_qp_attr(event.id, &attr, &mask)) {
		put_number("sq_psn", attr.sq_psn);
		put_number("dest_qp", attr.dest_qp_num);
	}
	return put_handle(event.id);
}

static const struct {
	const char *name;
	int (*run)(void);
} verbs[] = {
	{ "store", do_store },
	{ "load", do_load },
	{ "query_port", do_query_port },
	{ "query_counters", do_query_counters },
	{ "set_neighbour", do_set_neighbour },
	{ "alloc_pd", do_alloc_pd },
	{ "dealloc_pd", do_dealloc_pd },
	{ "reg_mr", do_reg_mr },
	{ "dereg_mr", do_dereg_mr },
	{ "alloc_mw", do_alloc_mw },
	{ "dealloc_mw", do_dealloc_mw },
	{ "bind_mw", do_bind_mw },
	{ "create_ah", do_create_ah },
	{ "create_ah_from_wc", do_create_ah_from_wc },
	{ "destroy_ah", do_destroy_ah },
	{ "open_xrcd", do_open_xrcd },
	{ "close_xrcd", do_close_xrcd },
	{ "alloc_rdd", do_alloc_rdd },
	{ "dealloc_rdd", do_dealloc_rdd },
	{ "create_srq", do_create_srq },
	{ "destroy_srq", do_destroy_srq },
	{ "create_cq", do_create_cq },
	{ "destroy_cq", do_destroy_cq },
	{ "poll_cq", do_poll_cq },
	{ "get_async_event", do_get_async_event },
	{ "create_qp", do_create_qp },
	{ "destroy_qp", do_destroy_qp },
	{ "modify_qp", do_modify_qp },
	{ "query_qp", do_query_qp },
	{ "create_eec", do_create_eec },
	{ "destroy_eec", do_destroy_eec },
	{ "modify_eec", do_modify_eec },
	{ "query_eec", do_query_eec },
	{ "attach_mcast", do_attach_mcast },
	{ "detach_mcast", do_detach_mcast },
	{ "post_send", do_post_send },
	{ "post_recv", do_post_recv },
	{ "post_srq_recv", do_post_srq_recv },
	{ "cm_create_id", do_cm_create_id },
	{ "cm_destroy_id", do_cm_destroy_id },
	{ "cm_destroy_channel", do_cm_destroy_channel },
	{ "cm_listen", do_cm_listen },
	{ "cm_connect", do_cm_connect },
	{ "cm_accept", do_cm_accept },
	{ "cm_query_id", do_cm_query_id },
	{ "cm_establish", do_cm_establish },
	{ "cm_get_event", do_cm_get_event },
};

static int run_verb(const char *name)
{
	for (size_t i = 0; i < sizeof(verbs) / sizeof(verbs[0]); i++)
		if (!strcmp(verbs[i].name, name))
			return verbs[i].run();
	errx(2, "no verb is called %s", name);
}

int main(void)
{
	device = dpv_open_device(NULL);
	if (!device)
		errx(1, "%s", dpv_last_error());
	while (next_line()) {
		int ret;

		putchar('{');
		ret = run_verb(next_word());
		if (ret < 0)
			put_text("error", dpv_last_error());
		printf("\"errno\": %d}\n", ret < 0 ? -ret : 0);
	}
	if (dpv_close_device(device))
		errx(1, "%s", dpv_last_error());
	return 0;
}
