/* SPDX-License-Identifier: BSD-3-Clause */
/* Where a send goes, on the services whose work requests say so. */
#include <inttypes.h>

#include "verbs/args.h"
#include "verbs/post.h"
#include "verbs/qp_rules.h"

static int check_number(const char *name, uint32_t number)
{
	return check_range(name, number, FIRST_QP_NUM, DPV_MULTICAST_QPN - 1);
}

/* Nothing else keeps a datagram within its frame. A QP that has no MTU yet can only flush it. */
static int check_fits(const struct dpv_qp *qp, uint64_t length, uint32_t tag_len)
{
	uint32_t mtu = qp->wqp.qp.conn.path.mtu;

	if (unlikely(length + tag_len > mtu) && mtu)
		return fail(EINVAL, "the datagram has %" PRIu64 " bytes, and the port's MTU %s %u",
			    length, qp_type_has(qp->type, IS_RAW) ? "allows" : "is", mtu - tag_len);
	return 0;
}

static int check_ud(const struct dpv_qp *qp, const struct dpv_send_wr *wr, uint64_t length)
{
	uint32_t qp_num = wr->wr.ud.remote_qpn;

	if (unlikely(wr->wr.ud.ah->wah.next_hop->is_group)) {
		if (qp_num != DPV_MULTICAST_QPN)
			return fail(EINVAL, "remote_qpn must be DPV_MULTICAST_QPN for a group");
	} else if (unlikely(!qp_num || qp_num >= DPV_MULTICAST_QPN)) {
		return check_range("remote_qpn", qp_num, 1, DPV_MULTICAST_QPN - 1);
	}
	return check_fits(qp, length, 0);
}

static int check_srd(const struct dpv_qp *qp, const struct dpv_send_wr *wr, uint64_t length)
{
	if (unlikely(wr->send_flags & DPV_SEND_FENCE))
		return fail(EINVAL, "SRD keeps no order, so a request cannot be fenced");
	if (unlikely(check_number("remote_qpn", wr->wr.ud.remote_qpn)))
		return -EINVAL;
	return wr_table[wr->opcode].operation == SEND_FIRST ? check_fits(qp, length, 0) : 0;
}

static int check_handle(const struct dpv_qp *qp, const struct dpv_send_wr *wr, uint64_t length)
{
	const struct dpv_ah *ah = wr->wr.ud.ah;

	if (unlikely(!ah))
		return fail(EINVAL, "a send's address handle is NULL");
	if (likely(qp->type == DPV_QPT_UD))
		return check_ud(qp, wr, length);
	if (unlikely(ah->wah.next_hop->is_group))
		return fail(EINVAL, "only a UD QP can send to a group");
	if (qp->type == DPV_QPT_SRD)
		return check_srd(qp, wr, length);
	if (!ah->wah.path.headers.is_ipv6)
		return fail(EINVAL,
			    "a raw IPv6 send needs a handle that leads over IPv6, not to %s",
			    GID_TEXT(&ah->wah.path.peer_ip));
	return check_fits(qp, length, ah->wah.path.headers.ip_offset - ETHER_LEN);
}

int check_address(const struct dpv_qp *qp, const struct dpv_send_wr *wr, uint64_t length)
{
	if (qp_type_has(qp->type, USES_AH))
		return check_handle(qp, wr, length);
	if (qp->type == DPV_QPT_XRC_SEND)
		return check_number("remote_srqn", wr->wr.xrc.remote_srqn);
	if (qp->type == DPV_QPT_RD)
		return check_number("remote_qpn", wr->wr.rd.remote_qpn);
	if (length < ETHER_LEN)
		return fail(EINVAL,
			    "the frame has %" PRIu64 " bytes, and its header alone needs %d",
			    length, ETHER_LEN);
	return check_fits(qp, length, 0);
}

void fill_address(struct dpv_qp *qp, struct send_wqe *wqe, const struct dpv_send_wr *wr)
{
	if (qp_type_has(qp->type, USES_AH)) {
		struct dpv_ah *ah = wr->wr.ud.ah;

		wqe->ud.path = likely(ah->pd == qp->pd) ? &ah->wah.path : NULL;
		wqe->ud.dest_qp = wr->wr.ud.remote_qpn;
		wqe->ud.qkey = wr->wr.ud.remote_qkey;
	} else if (qp->type == DPV_QPT_XRC_SEND) {
		wqe->context = wr->wr.xrc.remote_srqn;
	} else if (qp->type == DPV_QPT_RD) {
		wqe->rd = (struct rd_address){ wr->wr.rd.eec_num, wr->wr.rd.remote_qpn,
					       wr->wr.rd.remote_qkey };
	} else {
		wqe->ud.path = &qp->wqp.qp.conn.path;
	}
}
