/* SPDX-License-Identifier: BSD-3-Clause */
/* Work requests, and packets that no QP has sent. */
#include "service.h"
#include "wire/aeth.h"

enum { LONGEST = 17000 };

static int add_pieces(struct ticket *ticket, struct dpv_sge *sges, uint32_t length, bool is_inline)
{
	int count = rarely() ? (int)pick(MAX_PIECES + 1) : 1;

	for (int i = 0; i < count; i++)
		sges[i] = ticket_add(ticket, i ? pick_length(LONGEST) : length, is_inline);
	return count;
}

static void post_receive(struct end *end)
{
	uint32_t index = service.xrcd ? pick(SRQS) : 0;
	bool is_shared = service.xrcd || end->srq;
	struct ticket *ticket =
		ticket_issue(is_shared ? (void *)&service.srqs[index] : end, true, true);
	struct dpv_sge sges[MAX_PIECES];
	struct dpv_recv_wr wr = { .sg_list = sges };

	if (!ticket)
		return;
	wr.wr_id = ticket_id(ticket);
	wr.num_sge = add_pieces(ticket, sges, pick(4) == 3 ? pick_length(LONGEST) : LONGEST, false);
	if (is_shared ? dpv_post_srq_recv(service.srqs[index], &wr, NULL)
		      : dpv_post_recv(end->qp, &wr, NULL))
		ticket_cancel(ticket);
}

void post_receives(struct end *end, uint32_t count)
{
	while (count--)
		post_receive(end);
}

void service_post_recv(void)
{
	struct end *end = pick_working_end();

	post_receives(end, 1 + pick(3));
}

/* What is passed to the far slot comes back, and so a stand-in serves it. */
static uint32_t pick_srq_num(void)
{
	uint32_t choice = pick(2 * SRQS), number = dpv_srq_num(service.srqs[choice % SRQS]);

	return mostly(choice < SRQS ? number : far_number(number));
}

static uint32_t context_of(const struct end *end)
{
	return dpv_eec_num(service.ends[(end - service.ends) % 2].eec);
}

static void address(const struct end *end, struct dpv_send_wr *wr)
{
	uint32_t qp_num = mostly(dpv_qp_num(peer_of(end)->qp) ^ service.detour);

	if (service.xrcd) {
		wr->wr.xrc.remote_srqn = pick_srq_num();
	} else if (service.rdd) {
		wr->wr.rd.eec_num = mostly(context_of(end));
		wr->wr.rd.remote_qpn = qp_num;
		wr->wr.rd.remote_qkey = QKEY;
	} else {
		bool is_to_group = end->type == DPV_QPT_UD && pick(4) == 3;

		wr->wr.ud.ah = is_to_group ? service.group_ah : service.ah;
		wr->wr.ud.remote_qpn = is_to_group ? DPV_MULTICAST_QPN : qp_num;
		wr->wr.ud.remote_qkey = QKEY;
	}
}

static enum dpv_wr_opcode pick_opcode(enum dpv_qp_type type)
{
	/* Each type has the first so many. */
	static const enum dpv_wr_opcode opcodes[] = {
		DPV_WR_SEND,
		DPV_WR_SEND_WITH_IMM,
		DPV_WR_RDMA_WRITE,
		DPV_WR_RDMA_WRITE_WITH_IMM,
		DPV_WR_RDMA_READ,
		DPV_WR_BIND_MW,
		DPV_WR_LOCAL_INV,
		DPV_WR_RDMA_READ,
		DPV_WR_SEND_WITH_INV,
		DPV_WR_ATOMIC_CMP_AND_SWP,
		DPV_WR_ATOMIC_FETCH_AND_ADD,
		DPV_WR_FLUSH,
		DPV_WR_ATOMIC_WRITE,
	};
	static const uint8_t counts[] = { [DPV_QPT_RAW_ETHERTYPE] = 1,
					  [DPV_QPT_RAW_IPV6] = 1,
					  [DPV_QPT_UD] = 2,
					  [DPV_QPT_SRD] = 5,
					  [DPV_QPT_UC] = 7 };

	return opcodes[pick(counts[type] ? counts[type] : RTE_DIM(opcodes))];
}

static bool is_atomic(enum dpv_wr_opcode opcode)
{
	return opcode == DPV_WR_ATOMIC_CMP_AND_SWP || opcode == DPV_WR_ATOMIC_FETCH_AND_ADD;
}

static void describe(struct dpv_send_wr *wr, struct ticket *ticket, uint32_t longest)
{
	bool is_word = is_atomic(wr->opcode) || wr->opcode == DPV_WR_ATOMIC_WRITE;
	bool is_send = wr->opcode == DPV_WR_SEND || wr->opcode == DPV_WR_SEND_WITH_IMM ||
		       wr->opcode == DPV_WR_SEND_WITH_INV;
	struct dpv_sge remote = { .length = is_word ? sizeof(uint64_t) : pick_length(longest) };

	wr->invalidate_rkey = grants_window_key();
	if (wr->opcode == DPV_WR_LOCAL_INV)
		return;
	if (wr->opcode == DPV_WR_BIND_MW) {
		wr->wr.bind_mw.mw = grants_bind(DPV_MW_TYPE_2, &wr->wr.bind_mw.bind_info);
		wr->wr.bind_mw.rkey = DPV_INC_RKEY(dpv_mw_rkey(wr->wr.bind_mw.mw));
		return;
	}
	if (!is_send)
		remote = grants_aim(remote.length);
	wr->wr.rdma.remote_addr = remote.addr;
	if (is_word) {
		/* An atomic that changed nothing would leave no trace. */
		wr->wr.atomic.compare_add = 1;
		wr->wr.atomic.rkey = remote.lkey;
	} else {
		wr->wr.rdma.rkey = remote.lkey;
	}
	if (wr->opcode == DPV_WR_FLUSH) {
		wr->wr.flush.length = remote.length;
		wr->wr.flush.type = DPV_FLUSH_GLOBAL;
		wr->wr.flush.level = pick(2);
	} else if (wr->opcode != DPV_WR_ATOMIC_WRITE) {
		wr->num_sge = add_pieces(ticket, wr->sg_list, remote.length,
					 wr->send_flags & DPV_SEND_INLINE);
	}
}

static int post_described(struct end *end, struct dpv_send_wr *wr, struct ticket *ticket)
{
	struct dpv_mw_bind bind = { .wr_id = wr->wr_id, .send_flags = DPV_SEND_SIGNALED };
	bool is_one_packet = end->type >= DPV_QPT_UD && end->type <= DPV_QPT_RAW_ETHERTYPE;

	if (wr->opcode == DPV_WR_BIND_MW && pick(2))
		return dpv_bind_mw(end->qp, grants_bind(DPV_MW_TYPE_1, &bind.bind_info), &bind);
	describe(wr, ticket, is_one_packet ? FRAME_ROOM : LONGEST);
	address(end, wr);
	return dpv_post_send(end->qp, wr, NULL);
}

static void post_send(struct end *end, enum dpv_wr_opcode opcode)
{
	static const unsigned int flags[] = {
		DPV_SEND_SIGNALED,
		DPV_SEND_SIGNALED,
		DPV_SEND_SIGNALED,
		0,
		DPV_SEND_SIGNALED | DPV_SEND_MORE,
		DPV_SEND_SIGNALED | DPV_SEND_FENCE,
		DPV_SEND_SIGNALED | DPV_SEND_SOLICITED,
		DPV_SEND_SIGNALED | DPV_SEND_INLINE,
	};
	struct dpv_sge sges[MAX_PIECES];
	struct dpv_send_wr wr = { .sg_list = sges, .opcode = opcode };
	struct ticket *ticket;

	wr.send_flags = PICK(flags);
	ticket = ticket_issue(end, wr.opcode == DPV_WR_RDMA_READ || is_atomic(wr.opcode),
			      wr.send_flags & DPV_SEND_SIGNALED);
	if (!ticket)
		return;
	wr.wr_id = ticket_id(ticket);
	if (post_described(end, &wr, ticket))
		ticket_cancel(ticket);
	grants_note_bind();
}

void post_bind(struct end *end)
{
	post_send(end, DPV_WR_BIND_MW);
}

/* The same choices may be made many times over, to fill windows and queues. */
void service_post_send(void)
{
	struct end *end = pick_working_end();
	uint32_t count = rarely() ? 1 + pick(32) : 1;
	size_t mark = script_left();

	if (end->type == DPV_QPT_XRC_RECV)
		end = peer_of(end);
	while (count--) {
		script_rewind(mark);
		post_send(end, pick_opcode(end->type));
	}
}

static void forge_raw(struct parcel *parcel, const struct end *end)
{
	uint32_t parity = (end - service.ends) % 2, index = service.gid_index | 1;
	struct header_template headers;

	specimen_headers(&headers, index, 2, 0);
	parcel_build(parcel, &headers, &(struct packet){ .length = pick_length(4096) });
	if (end->type == DPV_QPT_RAW_IPV6) {
		parcel->bytes[headers.ip_offset + 6] = RAW_PROTOCOL + parity;
	} else {
		parcel->bytes[headers.ip_offset - 2] = RAW_ETHERTYPE >> 8;
		parcel->bytes[headers.ip_offset - 1] = RAW_ETHERTYPE % 256 + parity;
	}
}

/* A request gets the next PSN, and a response one of the last few that were sent. */
static uint32_t live_psn(const struct end *end, bool is_response)
{
	struct dpv_eec *eec = service.ends[(end - service.ends) % 2].eec;
	struct dpv_qp_attr attr;

	MUST(!(eec ? dpv_query_eec(eec, &attr) : dpv_query_qp(end->qp, &attr)));
	return mostly(is_response ? attr.sq_psn - 1 - pick(4) : attr.rq_psn);
}

static void forge_packet(struct packet *packet, const struct end *end)
{
	static const uint8_t syndromes[] = {
		CREDITS_UNLIMITED,    SYNDROME_ACK,           SYNDROME_RNR | 1,
		NAK_PSN_SEQUENCE,     NAK_INVALID_REQUEST,    NAK_REMOTE_ACCESS,
		NAK_REMOTE_OPERATION, NAK_INVALID_RD_REQUEST,
	};
	uint32_t properties = opcode_table[packet->opcode].properties;
	uint32_t mtu = DPV_MTU_BYTES(service.attr.path_mtu);
	struct dpv_sge remote = { 0 };

	if (properties & HAS_PAYLOAD)
		packet->length = properties & IS_LAST ? pick_length(mtu) : mtu;
	if (properties & (IS_ATOMIC | IS_ATOMIC_WRITE))
		remote = grants_aim(sizeof(uint64_t));
	else if (properties & HAS_RETH)
		remote = grants_aim(properties & IS_WRITE && properties & IS_LAST
					    ? packet->length
					    : pick_length(LONGEST));
	packet->va = remote.addr;
	packet->rkey = remote.lkey;
	packet->dma_length = remote.length;
	packet->psn = live_psn(end, properties & IS_RESPONSE);
	packet->syndrome = properties & HAS_AETH ? PICK(syndromes) : 0;
	packet->context = service.xrcd ? pick_srq_num() : context_of(end);
}

void service_forge(void)
{
	static const struct srdeth session = { .session = 1 };
	const struct end *end = pick_working_end();
	struct packet packet = { .opcode = service.opcodes + pick(32),
				 .ack_req = true,
				 .swap_add = 1,
				 .invalidate_rkey = grants_window_key(),
				 .qkey = QKEY,
				 .source_qp = dpv_qp_num(peer_of(end)->qp) ^ service.detour,
				 .dest_qp = dpv_qp_num(end->qp),
				 .pkey = 0xffff,
				 .placement = DPV_FLUSH_GLOBAL,
				 .vendor = &session };
	struct header_template headers;

	if (end->type == DPV_QPT_RAW_ETHERTYPE || end->type == DPV_QPT_RAW_IPV6) {
		forge_raw(wire_insert(), end);
		return;
	}
	if (packet.opcode % 32 == 31)
		packet.opcode = OPCODE_CNP;
	forge_packet(&packet, end);
	specimen_headers(&headers, service.gid_index, 1, packet.dest_qp);
	parcel_build(wire_insert(), &headers, &packet);
	if (pick(4) < 3)
		rig_flow(1);
}
