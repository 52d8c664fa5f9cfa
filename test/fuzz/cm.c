/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager: ids that listen and connect, with the script between them. */
#include "rig.h"
#include "wire/mad.h"

enum { IDS = 8, LISTENERS = 2, PORT = 7000 };

static const uint8_t private_data[DPV_CM_MAX_PRIVATE_DATA + 4];

static struct {
	struct dpv_pd *pd;
	struct dpv_cq *cq;
	struct dpv_xrcd *xrcd;
	struct dpv_rdd *rdd;
	struct dpv_cm_channel *channel;
	bool ignores_events, accepts_at_once;
	struct user {
		struct dpv_cm_id *id;
		struct dpv_qp *qp;
		struct dpv_eec *eec;
	} users[IDS];
} cm;

static void destroy_qp(struct user *user)
{
	MUST(!user->qp || !dpv_destroy_qp(user->qp));
	MUST(!user->eec || !dpv_destroy_eec(user->eec));
	*user = (struct user){ .id = user->id };
}

static void destroy(struct user *user)
{
	MUST(!user->id || !dpv_cm_destroy_id(user->id));
	user->id = NULL;
	destroy_qp(user);
}

static void create(struct user *user, bool is_datagram)
{
	const struct dpv_cm_id_attr attr = { .channel = cm.channel,
					     .port_space = is_datagram ? DPV_CM_PS_UDP : 0 };

	destroy(user);
	user->id = dpv_cm_create_id(rig_device, &attr);
	MUST(user->id);
}

/* It may be of a type that does not suit. */
static void give_qp(struct user *user, enum dpv_qp_type type)
{
	const struct dpv_qp_init_attr attr = { .send_cq = type == DPV_QPT_XRC_RECV ? NULL : cm.cq,
					       .cap = { .max_send_wr = 2, .max_recv_wr = 2 },
					       .qp_type = type,
					       .xrcd = cm.xrcd };

	if (user->qp || user->eec || rarely())
		return;
	if (type == DPV_QPT_RD)
		user->eec = dpv_cm_create_eec(user->id, cm.rdd);
	else
		user->qp = dpv_cm_create_qp(user->id, cm.pd, &attr);
}

static struct dpv_cm_param pick_terms(const struct user *user)
{
	struct dpv_cm_param param = { .private_data = private_data };

	param.qp_num = user->qp || user->eec ? 0 : 100;
	if (!rarely())
		return param;
	param.private_data_len = pick(sizeof(private_data));
	param.flags = pick(4);
	param.responder_resources = take(1);
	param.initiator_depth = take(1);
	param.path_mtu = pick(DPV_MTU_4096 + 1);
	param.timeout_ms = take(1);
	return param;
}

static void listen_at(struct user *user, bool is_datagram)
{
	create(user, is_datagram);
	dpv_cm_listen(user->id, &(struct dpv_cm_addr){ .port = PORT }, pick(3));
}

static void dial(struct user *user)
{
	struct dpv_cm_addr peer = { .gid = subnet_gid(pick(OWN_GIDS), 1), .port = PORT };
	const struct dpv_cm_param param = pick_terms(user);

	peer.gid.raw[15] += rarely();
	peer.port += rarely();
	dpv_cm_connect(user->id, &peer, &param);
}

static void connect_anew(void)
{
	static const enum dpv_qp_type types[] = { DPV_QPT_RC, DPV_QPT_UC, DPV_QPT_XRC_SEND,
						  DPV_QPT_RD, DPV_QPT_UD, DPV_QPT_SRD };
	struct user *user = &cm.users[LISTENERS + pick(IDS - LISTENERS)];
	enum dpv_qp_type type = PICK(types);

	create(user, type == DPV_QPT_UD || type == DPV_QPT_SRD);
	give_qp(user, type);
	dial(user);
}

static void accept_request(struct user *user)
{
	struct dpv_cm_id_info info;
	struct dpv_cm_param param;

	MUST(!dpv_cm_query_id(user->id, &info));
	EXPECT(info.private_data_len <= sizeof(info.private_data), "the private data overflows");
	give_qp(user, info.qp_type);
	param = pick_terms(user);
	dpv_cm_accept(user->id, &param);
}

static void use(const struct user *user)
{
	struct dpv_qp_attr attr = { .qp_state = DPV_QPS_INIT + pick(3) };
	unsigned int mask;

	dpv_cm_init_qp_attr(user->id, &attr, &mask);
	dpv_post_send(user->qp, &(struct dpv_send_wr){ .opcode = DPV_WR_RDMA_WRITE }, NULL);
}

static void call(void)
{
	struct user *user = &PICK(cm.users);
	uint32_t choice = pick(10);

	if (!user->id || choice == 9)
		cm.ignores_events = rarely();
	else if (choice == 0)
		accept_request(user);
	else if (choice == 1)
		dpv_cm_reject(user->id, private_data, pick(sizeof(private_data)));
	else if (choice == 2)
		dpv_cm_establish(user->id);
	else if (choice == 3)
		dpv_cm_disconnect(user->id);
	else if (choice == 4)
		dial(user);
	else if (choice == 5)
		use(user);
	else if (choice == 6)
		destroy_qp(user);
	else if (choice == 7)
		destroy(user);
	else
		listen_at(user, pick(2));
}

/* Another message with the same ids, or with the sender's and receiver's exchanged. */
static void turn_message(void)
{
	struct parcel *parcel = wire_first();
	struct cm_message message;
	struct packet packet;
	struct frame frame;

	if (!parcel)
		return;
	frame = parcel_frame(parcel);
	if (packet_parse(&frame, &packet) != FRAME_ROCE || packet.length != MAD_LEN ||
	    !cm_message_parse(packet.payload, &message))
		return;
	message.attribute = CM_REQ + pick(CM_SIDR_REP - CM_REQ + 1);
	message.reason = pick(32);
	message.status = message.reason % 8;
	if (pick(2))
		RTE_SWAP(message.local_id, message.remote_id);
	cm_message_build((uint8_t *)packet.payload, &message);
	mend_sums(parcel);
}

static void take_request(struct dpv_cm_id *id)
{
	for (struct user *user = cm.users; user < cm.users + IDS; user++) {
		if (user->id)
			continue;
		user->id = id;
		if (cm.accepts_at_once)
			accept_request(user);
		return;
	}
	MUST(!dpv_cm_destroy_id(id));
}

static bool attend(void)
{
	struct dpv_cm_event event;
	struct dpv_wc wcs[16];

	dpv_poll_cq(cm.cq, RTE_DIM(wcs), wcs);
	if (cm.ignores_events || dpv_cm_get_event(cm.channel, &event, 0))
		return false;
	if (event.type == DPV_CM_EVENT_CONNECT_REQUEST)
		take_request(event.id);
	return true;
}

void fuzz_cm(void)
{
	static action *const actions[] = { connect_anew, call, rig_corrupt_message, call,
					   turn_message };
	static const struct role role = { actions, RTE_DIM(actions), attend };
	struct link *link = nic_open(rarely());

	link->info.mtu = pick(2) ? MAX_LINK_MTU : 1500;
	rig_open(link, &role);
	memset(&cm, 0, sizeof(cm));
	cm.pd = dpv_alloc_pd(rig_device);
	cm.cq = dpv_create_cq(rig_device, &(struct dpv_cq_init_attr){ .cqe = 32 });
	cm.xrcd = dpv_open_xrcd(rig_device, -1);
	cm.rdd = dpv_alloc_rdd(rig_device);
	cm.channel = dpv_cm_create_channel(rig_device);
	cm.accepts_at_once = pick(4) < 3;
	for (uint32_t i = 0; i < LISTENERS; i++)
		listen_at(&cm.users[i], i);
	rig_play();
	for (uint32_t i = 0; i < IDS; i++)
		destroy(&cm.users[i]);
	MUST(!dpv_cm_destroy_channel(cm.channel) && !dpv_dealloc_rdd(cm.rdd) &&
	     !dpv_close_xrcd(cm.xrcd) && !dpv_destroy_cq(cm.cq) && !dpv_dealloc_pd(cm.pd));
	rig_close();
}
