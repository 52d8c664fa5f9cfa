/* SPDX-License-Identifier: BSD-3-Clause */
/* Connections of XRC QPs and of RD's contexts. */
#include "side.h"

static const enum dpv_qp_type types[] = { DPV_QPT_XRC_SEND, DPV_QPT_RD };
static struct dpv_cm_id *listener;
static struct dpv_xrcd *xrcd;
static struct dpv_srq *srq;
static struct dpv_rdd *rdds[HOSTS];

/* The RD QPs outlive every context. */
static struct side rd_qps[HOSTS];

static struct party {
	struct side side;
	struct dpv_eec *eec;
} a, b;

static void start(void)
{
	net_open();
	listener = new_listener(server, 0, 0);
	xrcd = dpv_open_xrcd(server->device, -1);
	srq = dpv_create_srq(server->pd,
			     &(struct dpv_srq_init_attr){ .xrcd = xrcd, .cq = server->cq });
	for (int i = 0; i < HOSTS; i++) {
		struct host *host = &net.hosts[i];
		struct dpv_qp_init_attr init = { .send_cq = host->cq, .qp_type = DPV_QPT_RD };

		init.rdd = rdds[i] = dpv_alloc_rdd(host->device);
		rd_qps[i] = (struct side){ host, .qp = dpv_create_qp(host->pd, &init) };
		assert_ok(dpv_connect_qp(rd_qps[i].qp, NULL,
					 &(struct dpv_qp_attr){ .qkey = QKEY + i }, DPV_QP_QKEY));
	}
}

static void stop(void)
{
	for (int i = 0; i < HOSTS; i++) {
		side_close(&rd_qps[i]);
		assert_ok(dpv_dealloc_rdd(rdds[i]));
	}
	assert_ok(dpv_destroy_srq(srq));
	assert_ok(dpv_close_xrcd(xrcd));
	assert_ok(dpv_cm_destroy_id(listener));
	net_close();
}

TestSuite(services, .init = start, .fini = stop);

static struct dpv_qp *try_qp(struct host *host, struct dpv_cm_id *id, enum dpv_qp_type type)
{
	const struct dpv_qp_init_attr init = { .send_cq = host->cq,
					       .qp_type = type,
					       .xrcd = host == server ? xrcd : NULL,
					       .rdd = rdds[host - net.hosts] };

	return dpv_cm_create_qp(id, host->pd, &init);
}

static struct party party_open(struct host *host, struct dpv_cm_id *id, enum dpv_qp_type type)
{
	struct party it = { .side = { host, id, .srq = srq } };

	if (type == DPV_QPT_RD)
		it.eec = dpv_cm_create_eec(id, rdds[host - net.hosts]);
	else
		it.side.qp = try_qp(host, id, host == server ? 0 : type);
	cr_assert(it.eec || it.side.qp, "%s", dpv_last_error());
	return it;
}

static void party_close(struct party *it, bool id_first)
{
	if (id_first)
		side_close(&it->side);
	assert_ok(it->eec ? dpv_destroy_eec(it->eec) : 0);
	if (!id_first)
		side_close(&it->side);
}

static struct dpv_qp_attr attr_of(const struct party *it)
{
	struct dpv_qp_attr attr;

	assert_ok(it->eec ? dpv_query_eec(it->eec, &attr) : dpv_query_qp(it->side.qp, &attr));
	return attr;
}

static struct dpv_cm_param terms_of(const struct party *it)
{
	int host = it->side.host == server;

	if (!it->eec)
		return (struct dpv_cm_param){ 0 };
	return (struct dpv_cm_param){ .qp_num = dpv_qp_num(rd_qps[host].qp), .qkey = QKEY + host };
}

static struct dpv_cm_id *request(void)
{
	const struct dpv_cm_param terms = terms_of(&a);

	assert_ok(dpv_cm_connect(a.side.id, addr(LISTENER), &terms));
	return expect(server, CONNECT_REQUEST, 0);
}

static void accept_request(struct dpv_cm_id *id)
{
	struct dpv_cm_param terms;

	cr_assert_eq(info_of(id).qp_type, a.eec ? DPV_QPT_RD : DPV_QPT_XRC_RECV);
	b = party_open(server, id, info_of(id).qp_type);
	terms = terms_of(&b);
	assert_ok(dpv_cm_accept(id, &terms));
	expect(client, ESTABLISHED, 0);
	expect(server, ESTABLISHED, 0);
}

/* It knows only what the other has said through the connection manager. */
static void send_by_context(const struct party *from)
{
	const struct dpv_cm_id_info info = info_of(from->side.id);
	int host = from->side.host == server;

	send_word(&rd_qps[host], &rd_qps[!host],
		  &(struct dpv_send_wr){
			  .wr.rd = { dpv_eec_num(from->eec), info.qp_num, info.qkey } });
}

static void use(void)
{
	if (a.eec) {
		send_by_context(&a);
		send_by_context(&b);
	} else {
		send_word(&a.side, &b.side,
			  &(struct dpv_send_wr){ .wr.xrc.remote_srqn = dpv_srq_num(srq) });
	}
}

/* It is refused once, and then tries again with the same id. */
static void converse(enum dpv_qp_type type, unsigned int variant)
{
	struct dpv_cm_id *refused;

	a = party_open(client, new_id(client, 0), type);
	refused = request();
	assert_ok(dpv_cm_reject(refused, "no", 2));
	assert_ok(dpv_cm_destroy_id(refused));
	expect(client, REJECTED, ECONNABORTED);
	cr_assert_eq(attr_of(&a).qp_state, DPV_QPS_INIT);
	accept_request(request());
	use();
	assert_ok(dpv_cm_disconnect(variant & 1 ? a.side.id : b.side.id));
	expect(client, DISCONNECTED, 0);
	expect(server, DISCONNECTED, 0);
	cr_assert(attr_of(&a).qp_state == DPV_QPS_ERR && attr_of(&b).qp_state == DPV_QPS_ERR);
	cr_assert_eq(state_of(rd_qps[CLIENT].qp), DPV_QPS_RTS);
	party_close(&a, variant & 2);
	party_close(&b, variant & 2);
	net_release();
	expect_quiet();
}

Test(services, each_message_survives_each_harm)
{
	static const struct harm harms[] = { { .drops = 2 }, { .doubles = true }, { .holds = 1 } };

	for (int kind = CM_REQ; kind <= CM_DREP; kind++) {
		for (size_t i = 0; i < COUNT(harms) * COUNT(types); i++) {
			net.harm[kind] = harms[i / COUNT(types)];
			converse(types[i % COUNT(types)], kind + i / 2);
		}
		net.harm[kind] = (struct harm){ 0 };
	}
}

Test(services, random_harm_to_all_frames)
{
	converse(DPV_QPT_RD, 0);
	net.chaos = 0.07;
	for (unsigned int seed = 1; seed <= 80; seed++) {
		net.prng.state = seed;
		converse(types[seed % 2], seed / 2);
	}
}

Test(services, the_terms_reach_both_ends_and_data_stands_in_for_the_rtu)
{
	net.harm[CM_RTU].drops = UINT32_MAX;
	for (size_t i = 0; i < COUNT(types); i++) {
		struct dpv_cm_param terms;

		a = party_open(client, new_id(client, DPV_CM_PS_TCP), types[i]);
		terms = terms_of(&a);
		terms.path_mtu = DPV_MTU_512;
		terms.ack_timeout = 11;
		terms.retry_count = 3;
		assert_ok(dpv_cm_connect(a.side.id, addr("[2001:db8::2]:7471"), &terms));
		b = party_open(server, expect(server, CONNECT_REQUEST, 0), types[i]);
		terms = terms_of(&b);
		assert_ok(dpv_cm_accept(b.side.id, &terms));
		expect(client, ESTABLISHED, 0);
		expect_quiet();
		cr_assert(attr_of(&a).timeout == 11 && attr_of(&a).retry_cnt == 3);
		cr_assert(attr_of(&a).path_mtu == DPV_MTU_512 &&
			  attr_of(&b).path_mtu == DPV_MTU_512);
		cr_assert_eq(info_of(a.side.id).qp_type, types[i]);
		use();
		expect(server, ESTABLISHED, 0);
		party_close(&a, i);
		expect(server, DISCONNECTED, 0);
		party_close(&b, i);
	}
}

Test(services, an_id_takes_only_what_suits_it)
{
	struct dpv_cm_id *id = new_id(server, 0), *datagram = new_id(client, DPV_CM_PS_UDP);

	assert_refused(try_qp(server, id, DPV_QPT_XRC_RECV), EINVAL, "does not suit");
	assert_refused(try_qp(server, id, DPV_QPT_RD), EINVAL, "dpv_cm_create_eec");
	assert_refused(try_qp(server, id, DPV_QPT_SRD), EINVAL, "does not suit");
	assert_refused(try_qp(server, id, DPV_QPT_RAW_IPV6), EINVAL, "does not suit");
	assert_refused(try_qp(client, datagram, DPV_QPT_XRC_SEND), EINVAL, "a UD QP");
	assert_refused(dpv_cm_create_eec(datagram, rdds[CLIENT]), EINVAL, "a UD QP");
	assert_refused(dpv_cm_create_eec(id, rdds[CLIENT]), EINVAL, "another device");
	assert_refused(dpv_cm_create_eec(id, NULL), EINVAL, "NULL");
	assert_refused(dpv_cm_create_eec(listener, rdds[SERVER]), EINVAL, "listens");
	b = party_open(server, id, DPV_QPT_RD);
	assert_refused(dpv_cm_create_eec(id, rdds[SERVER]), EINVAL, "already");
	assert_refused(try_qp(server, id, DPV_QPT_RC), EINVAL, "already");
	party_close(&b, false);
	assert_ok(dpv_cm_destroy_id(datagram));
}

Test(services, a_request_is_answered_only_in_kind)
{
	static const struct {
		enum dpv_qp_type asks, wrong;
		const char *needs;
	} cases[] = {
		{ DPV_QPT_XRC_SEND, DPV_QPT_RC, "XRC target" },
		{ DPV_QPT_XRC_SEND, DPV_QPT_XRC_SEND, "XRC target" },
		{ DPV_QPT_XRC_SEND, DPV_QPT_RD, "XRC target" },
		{ DPV_QPT_RD, DPV_QPT_RC, "context" },
		{ DPV_QPT_RD, DPV_QPT_XRC_RECV, "context" },
		{ DPV_QPT_RC, DPV_QPT_XRC_RECV, "RC" },
		{ DPV_QPT_RC, DPV_QPT_RD, "RC" },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		struct dpv_cm_id *id;

		a = party_open(client, new_id(client, 0), cases[i].asks);
		id = request();
		if (cases[i].wrong == DPV_QPT_RD)
			assert_refused(dpv_cm_create_eec(id, rdds[SERVER]), EINVAL, cases[i].needs);
		else
			assert_refused(try_qp(server, id, cases[i].wrong), EINVAL, cases[i].needs);
		assert_fails(dpv_cm_accept(id, &(struct dpv_cm_param){ .qp_num = 77,
								       .qp_type = cases[i].wrong }),
			     EINVAL, "needs");
		assert_ok(dpv_cm_destroy_id(id));
		expect(client, REJECTED, ECONNABORTED);
		party_close(&a, false);
	}
}

Test(services, callers_may_drive_their_own_xrc_qps)
{
	struct dpv_qp_init_attr init = { .send_cq = client->cq, .qp_type = DPV_QPT_XRC_SEND };
	struct dpv_cm_param terms = { .qp_type = DPV_QPT_XRC_SEND };

	a.side = (struct side){ client, new_id(client, 0), .qp = dpv_create_qp(client->pd, &init) };
	terms.qp_num = dpv_qp_num(a.side.qp);
	assert_ok(dpv_cm_connect(a.side.id, addr(LISTENER), &terms));
	init = (struct dpv_qp_init_attr){ .qp_type = DPV_QPT_XRC_RECV, .xrcd = xrcd };
	b.side = (struct side){ server, expect(server, CONNECT_REQUEST, 0),
				dpv_create_qp(NULL, &init), srq };
	side_drive(&b.side);
	assert_ok(dpv_cm_accept(b.side.id,
				&(struct dpv_cm_param){ .qp_num = dpv_qp_num(b.side.qp) }));
	expect(client, CONNECT_RESPONSE, 0);
	side_drive(&a.side);
	assert_ok(dpv_cm_establish(a.side.id));
	use();
	side_close(&a.side);
	side_close(&b.side);
}
