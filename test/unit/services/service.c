/* SPDX-License-Identifier: BSD-3-Clause */
#include "service.h"

#include "wire/slot.h"

enum { IMMEDIATE = 0x0a0b0c0d, UNTOUCHED = 0xee };

struct pair service_open(enum dpv_qp_type type, struct setup setup)
{
	setup.qp.qp_type = type;
	setup.access = DPV_ACCESS_MW_BIND | DPV_ACCESS_FLUSH_GLOBAL;
	setup.device.log = "error";
	if (!setup.bytes)
		setup.bytes = LONG;
	if (type == DPV_QPT_RAW_IPV6 && !setup.device.ip)
		setup.device.ip = IPV6;
	return pair_open(setup);
}

struct end rd_neighbour(const struct end *of)
{
	const struct setup setup = { .qp = { .qp_type = DPV_QPT_RD, .rdd = of->rdd } };
	struct end end;

	end_open(&end, of->device, &setup);
	end_start(&end, &setup);
	end.eec = of->eec;
	return end;
}

uint32_t nobody(const struct end *end)
{
	return (dpv_qp_num(end->qp) >> QP_SLOT_SHIFT << QP_SLOT_SHIFT) + 100000;
}

uint32_t no_process(const struct end *end)
{
	return nobody(end) ^ 1U << QP_SLOT_SHIFT;
}

uint32_t header_room(const struct end *end)
{
	return end->ah ? GRH : 0;
}

struct dpv_wc expect_wc(struct end *end, uint64_t wr_id, enum dpv_wc_status status)
{
	struct dpv_wc wc = next_wc(end);

	cr_assert(wc.wr_id == wr_id && wc.status == status,
		  "type %d: %lu ended in %s, not %lu in %s", end->type, (unsigned long)wc.wr_id,
		  dpv_wc_status_str(wc.status), (unsigned long)wr_id, dpv_wc_status_str(status));
	return wc;
}

static bool is_send(enum dpv_wr_opcode opcode)
{
	return opcode == DPV_WR_SEND || opcode == DPV_WR_SEND_WITH_IMM;
}

static void check_receive(struct end *from, struct end *to, enum dpv_wr_opcode opcode,
			  uint32_t length)
{
	struct dpv_wc wc = expect_wc(to, 0, DPV_WC_SUCCESS);

	cr_assert_eq(wc.qp_num, dpv_qp_num(to->qp));
	cr_assert_eq(wc.opcode, is_send(opcode) ? DPV_WC_RECV : DPV_WC_RECV_RDMA_WITH_IMM);
	cr_assert_eq(wc.byte_len, length + (wc.wc_flags & DPV_WC_GRH ? GRH : 0));
	cr_assert(!is_send(opcode) || !(wc.wc_flags & DPV_WC_GRH) == !to->ah);
	cr_assert_eq(wc.wc_flags & ~DPV_WC_GRH, opcode == DPV_WR_SEND ? 0 : DPV_WC_WITH_IMM);
	cr_assert(opcode == DPV_WR_SEND || wc.imm_data == IMMEDIATE);
	if (to->type == DPV_QPT_UD || to->type == DPV_QPT_SRD || to->type == DPV_QPT_RD)
		cr_assert_eq(wc.src_qp, dpv_qp_num(from->qp));
	if (to->eec)
		cr_assert_eq(wc.eec_num, dpv_eec_num(to->eec));
	if (to->srq)
		cr_assert_eq(wc.srq_num, dpv_srq_num(to->srq));
}

static void run(struct end *from, const struct end *to, enum dpv_wr_opcode opcode, uint32_t length)
{
	static const enum dpv_wc_opcode completes_as[] = {
		[DPV_WR_RDMA_WRITE] = DPV_WC_RDMA_WRITE,
		[DPV_WR_RDMA_WRITE_WITH_IMM] = DPV_WC_RDMA_WRITE,
		[DPV_WR_SEND] = DPV_WC_SEND,
		[DPV_WR_SEND_WITH_IMM] = DPV_WC_SEND,
		[DPV_WR_RDMA_READ] = DPV_WC_RDMA_READ,
		[DPV_WR_ATOMIC_CMP_AND_SWP] = DPV_WC_COMP_SWAP,
		[DPV_WR_ATOMIC_FETCH_AND_ADD] = DPV_WC_FETCH_ADD,
		[DPV_WR_FLUSH] = DPV_WC_FLUSH,
		[DPV_WR_ATOMIC_WRITE] = DPV_WC_ATOMIC_WRITE,
	};
	struct work work;
	struct dpv_wc wc;

	prepare(&work, from, to, opcode, 0, length);
	work.wr.imm_data = IMMEDIATE;
	assert_ok(submit(from, &work));
	wc = expect_wc(from, 0, DPV_WC_SUCCESS);
	cr_assert(wc.opcode == completes_as[opcode] && wc.qp_num == dpv_qp_num(from->qp));
}

static void check_transfer(struct end *from, struct end *to, enum dpv_wr_opcode opcode,
			   uint32_t length)
{
	static uint64_t seed;
	bool is_read = opcode == DPV_WR_RDMA_READ;
	bool takes_receive = !is_read && opcode != DPV_WR_RDMA_WRITE;
	uint32_t room = is_send(opcode) ? header_room(to) : 0;
	uint8_t *source = is_read ? to->bytes : from->bytes;
	uint8_t *sink = is_read ? from->bytes : to->bytes + room;

	fill_pattern(source, length, ++seed);
	memset(sink, UNTOUCHED, length + 1);
	if (takes_receive)
		assert_ok(post_receive(to, 0, is_send(opcode) ? room + length : 0));
	run(from, to, opcode, length);
	if (from->type == DPV_QPT_UC)
		settle(to->device);
	if (takes_receive)
		check_receive(from, to, opcode, length);
	cr_assert(!memcmp(sink, source, length) && sink[length] == UNTOUCHED,
		  "type %d, opcode %d, %u bytes", from->type, opcode, length);
}

/* The fixture compares with 1, adds 1, and swaps in or writes 2. */
static void check_word(struct end *from, struct end *to, enum dpv_wr_opcode opcode)
{
	uint64_t *theirs = (uint64_t *)to->bytes, *ours = (uint64_t *)from->bytes;
	uint64_t before = opcode == DPV_WR_ATOMIC_FETCH_AND_ADD ? 41 : 1;
	bool fetches = opcode != DPV_WR_FLUSH && opcode != DPV_WR_ATOMIC_WRITE;

	*ours = 0;
	*theirs = before;
	run(from, to, opcode, sizeof(*ours));
	cr_assert_eq(*ours, fetches ? before : 0);
	cr_assert_eq(*theirs, before + (opcode != DPV_WR_FLUSH));
}

void check_operation(struct end *from, struct end *to, enum dpv_wr_opcode opcode, uint32_t length)
{
	if (opcode <= DPV_WR_RDMA_READ)
		check_transfer(from, to, opcode, length);
	else
		check_word(from, to, opcode);
}

void start_long(struct end *from, struct end *to, enum dpv_wr_opcode opcode)
{
	uint8_t *source = opcode == DPV_WR_RDMA_READ ? to->bytes : from->bytes;
	uint8_t *sink = opcode == DPV_WR_RDMA_READ ? from->bytes : to->bytes;

	memset(source, 1, LONG);
	memset(sink, 0, LONG);
	if (is_send(opcode))
		assert_ok(post_receive(to, 0, LONG));
	assert_ok(post(from, to, opcode, 0, LONG));
	while (!sink[0])
		cr_assert(dpv_progress(from->device));
	cr_assert_eq(sink[LONG - 1], 0);
}

void drain(struct dpv_qp *qp)
{
	const struct dpv_qp_attr attr = { .qp_state = DPV_QPS_SQD, .en_sqd_async_notify = 1 };

	assert_ok(dpv_modify_qp(qp, &attr, DPV_QP_STATE | DPV_QP_EN_SQD_ASYNC_NOTIFY));
}
