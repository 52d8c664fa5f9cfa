/* SPDX-License-Identifier: BSD-3-Clause */
/* Control calls on a service's QPs, at any moment. */
#include "service.h"

enum {
	PATH = DPV_QP_AV | DPV_QP_PATH_MTU | DPV_QP_SQ_PSN,
	RETRIES = DPV_QP_TIMEOUT | DPV_QP_RETRY_CNT | DPV_QP_RNR_RETRY,
	READS = DPV_QP_MAX_QP_RD_ATOMIC | DPV_QP_MAX_DEST_RD_ATOMIC,
};

void end_create(struct end *end)
{
	uint32_t parity = (end - service.ends) % 2;
	const struct dpv_qp_init_attr attr = {
		.send_cq = end->type == DPV_QPT_XRC_RECV ? NULL : service.cq,
		.cap = { .max_send_wr = 32,
			 .max_recv_wr = 16,
			 .max_send_sge = MAX_PIECES,
			 .max_recv_sge = MAX_PIECES },
		.qp_type = end->type,
		.srq = end->srq,
		.xrcd = service.xrcd,
		.rdd = service.rdd,
		.raw_protocol = end->type == DPV_QPT_RAW_ETHERTYPE ? RAW_ETHERTYPE + parity
				: end->type == DPV_QPT_RAW_IPV6    ? RAW_PROTOCOL + parity
								   : 0,
	};

	end->qp = dpv_create_qp(pd, &attr);
	MUST(end->qp);
	script_learn(dpv_qp_num(end->qp));
}

static struct dpv_endpoint endpoint_of(uint32_t number)
{
	return (struct dpv_endpoint){ .gid = service.attr.ah_attr.grh.dgid,
				      .qp_num = number ^ service.detour,
				      .psn = service.attr.sq_psn };
}

/* It fails if it is connected already, or its CQ has overflowed. */
void end_connect(struct end *end)
{
	static const unsigned int masks[] = {
		[DPV_QPT_RC] = PATH | RETRIES | READS,
		[DPV_QPT_UC] = PATH,
		[DPV_QPT_UD] = DPV_QP_QKEY,
		[DPV_QPT_RD] = DPV_QP_QKEY,
		[DPV_QPT_XRC_SEND] = PATH | RETRIES | READS,
		[DPV_QPT_XRC_RECV] = PATH | RETRIES | READS,
		[DPV_QPT_SRD] = DPV_QP_QKEY | RETRIES,
	};
	struct dpv_endpoint peer = endpoint_of(dpv_qp_num(peer_of(end)->qp));
	unsigned int mask = masks[end->type];

	dpv_connect_qp(end->qp, mask & DPV_QP_AV ? &peer : NULL, &service.attr, mask);
	if (!end->eec)
		return;
	peer = endpoint_of(dpv_eec_num(peer_of(end)->eec));
	dpv_connect_eec(end->eec, &peer, &service.attr, PATH | RETRIES);
}

static void toggle_group(struct end *end)
{
	if (!(end->is_in_group ? dpv_detach_mcast : dpv_attach_mcast)(end->qp, &service.group))
		end->is_in_group ^= true;
}

void end_destroy(struct end *end)
{
	if (end->is_in_group)
		toggle_group(end);
	MUST(!dpv_destroy_qp(end->qp));
	service_attend();
	tickets_drop(end);
}

static void move(struct end *end, enum dpv_qp_state state, bool is_context)
{
	const struct dpv_qp_attr attr = { .qp_state = state, .en_sqd_async_notify = 1 };
	unsigned int mask = DPV_QP_STATE | (state == DPV_QPS_SQD ? DPV_QP_EN_SQD_ASYNC_NOTIFY : 0);

	if (is_context && end->eec) {
		dpv_modify_eec(end->eec, &attr, mask);
	} else if (!dpv_modify_qp(end->qp, &attr, mask) && state == DPV_QPS_RESET) {
		service_attend();
		tickets_drop(end);
	}
}

static void reconnect(struct end *end, bool is_context)
{
	move(end, DPV_QPS_RESET, is_context);
	end_connect(end);
}

struct end *pick_working_end(void)
{
	struct end *end = pick_end();

	if ((dpv_qp_error(end->qp) || dpv_qp_error(peer_of(end)->qp)) && !rarely()) {
		reconnect(peer_of(end), false);
		reconnect(end, false);
	}
	return end;
}

static void modify(struct end *end)
{
	static const unsigned int masks[] = { DPV_QP_ACCESS_FLAGS,     DPV_QP_PKEY_INDEX,
					      DPV_QP_MIN_RNR_TIMER,    DPV_QP_QKEY,
					      DPV_QP_TIMEOUT,          DPV_QP_RETRY_CNT,
					      DPV_QP_MAX_QP_RD_ATOMIC, DPV_QP_MAX_DEST_RD_ATOMIC };
	uint8_t value = pick(32);
	const struct dpv_qp_attr attr = { .qp_access_flags = value & ~DPV_ACCESS_MW_BIND,
					  .pkey_index = value % 3,
					  .min_rnr_timer = value,
					  .qkey = value,
					  .timeout = value,
					  .retry_cnt = value % 8,
					  .max_rd_atomic = value,
					  .max_dest_rd_atomic = value };

	dpv_modify_qp(end->qp, &attr, PICK(masks));
}

/* An XRC SRQ may go at any time, and any other only if no QP has it. */
static void replace_srq(uint32_t index)
{
	if (dpv_destroy_srq(service.srqs[index]))
		return;
	service_attend();
	tickets_drop(&service.srqs[index]);
	srq_create(index);
}

static void take_events(void)
{
	struct dpv_async_event event;

	while (!dpv_get_async_event(rig_device, &event, 0))
		;
}

void service_control(void)
{
	static const enum dpv_qp_state states[] = { DPV_QPS_RTS, DPV_QPS_SQD, DPV_QPS_RTS,
						    DPV_QPS_SQD, DPV_QPS_ERR, DPV_QPS_RESET };
	struct end *end = pick_end();
	uint32_t choice = take(1);
	bool is_context = choice & 0x80;

	switch (choice % 12) {
	case 0:
	case 1:
		reconnect(peer_of(end), is_context);
		reconnect(end, is_context);
		break;
	case 2:
		reconnect(end, is_context);
		break;
	case 3:
		end_destroy(end);
		end_create(end);
		end_connect(end);
		break;
	case 4:
		modify(end);
		break;
	case 5:
		grants_change();
		break;
	case 6:
		(end->type == DPV_QPT_UD ? toggle_group : modify)(end);
		break;
	case 7:
		replace_srq(pick(SRQS));
		break;
	case 8:
		take_events();
		break;
	default:
		move(end, PICK(states), is_context);
	}
}
