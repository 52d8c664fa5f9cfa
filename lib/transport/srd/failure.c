/* SPDX-License-Identifier: BSD-3-Clause */
/* Why a send failed. Its QP goes on, and so has no error to tell. */
#include <rte_common.h>

#include "transport/srd/srd.h"

static const char *const causes[] = {
	[DPV_WC_LOC_LEN_ERR] = "a READ response has the wrong length",
	[DPV_WC_LOC_QP_OP_ERR] = "its address handle is of another protection domain, or there is "
				 "no room for another peer",
	[DPV_WC_LOC_PROT_ERR] = "an L_Key is wrong, or its region lacks the range or the right",
	[DPV_WC_BAD_RESP_ERR] = "the peer's response is of the wrong kind",
	[DPV_WC_REM_INV_REQ_ERR] = "the peer found it invalid: check the size of its receive, and "
				   "that its path MTU is no smaller",
	[DPV_WC_REM_ACCESS_ERR] = "the peer refused access: the R_Key is wrong, the range lies "
				  "outside its region, or the region or QP lacks that right",
	[DPV_WC_REM_OP_ERR] = "the peer could not use its receive's buffer, or its CQ overflowed",
	[DPV_WC_RETRY_EXC_ERR] = "the peer did not answer: it is gone, or the network drops frames "
				 "of this size",
	[DPV_WC_RNR_RETRY_EXC_ERR] = "the peer posted no receive within rnr_retry resends",
	[DPV_WC_REM_INV_RD_REQ_ERR] = "the peer has no such SRD QP ready, or the Q_Key is wrong",
	[DPV_WC_REM_ABORT_ERR] = "the peer has restarted or forgotten us, and cannot tell whether "
				 "it had the message",
};

void srd_tell_failure(struct qp *qp, const struct send_wqe *wqe, enum dpv_wc_status status,
		      const struct flow *flow)
{
	const char *cause = status < RTE_DIM(causes) ? causes[status] : NULL;

	if (status == DPV_WC_RETRY_EXC_ERR && flow && !flow->serial) {
		qp_count(qp, COUNT_tx_unresolved);
		cause = no_mac_cause;
	}
	if (!cause || qp->srd->told_statuses & 1U << status)
		return;
	qp->srd->told_statuses |= 1U << status;
	qp->site->send_failed(qp, wqe, status, cause);
}
