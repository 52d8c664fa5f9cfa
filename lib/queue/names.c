/* SPDX-License-Identifier: BSD-3-Clause */
/* The names of work requests, and of how they end. */
#include <rte_common.h>

#include "queue/wqe.h"

const char *wr_name(uint8_t opcode)
{
#define NAME(opcode) [DPV_WR_##opcode] = #opcode
	static const char *const names[WR_OPCODES] = {
		NAME(RDMA_WRITE),
		NAME(RDMA_WRITE_WITH_IMM),
		NAME(SEND),
		NAME(SEND_WITH_IMM),
		NAME(RDMA_READ),
		NAME(ATOMIC_CMP_AND_SWP),
		NAME(ATOMIC_FETCH_AND_ADD),
		NAME(LOCAL_INV),
		NAME(BIND_MW),
		NAME(SEND_WITH_INV),
		NAME(FLUSH),
		NAME(ATOMIC_WRITE),
		[WR_RESYNC] = "RESYNC",
	};
#undef NAME

	return names[opcode];
}

const char *dpv_wc_status_str(enum dpv_wc_status status)
{
#define NAME(status) [DPV_WC_##status] = #status
	static const char *const names[] = {
		NAME(SUCCESS),         NAME(LOC_LEN_ERR),       NAME(LOC_PROT_ERR),
		NAME(WR_FLUSH_ERR),    NAME(BAD_RESP_ERR),      NAME(LOC_ACCESS_ERR),
		NAME(REM_INV_REQ_ERR), NAME(REM_ACCESS_ERR),    NAME(REM_OP_ERR),
		NAME(RETRY_EXC_ERR),   NAME(RNR_RETRY_EXC_ERR), NAME(LOC_QP_OP_ERR),
		NAME(MW_BIND_ERR),     NAME(LOC_RDD_VIOL_ERR),  NAME(REM_INV_RD_REQ_ERR),
		NAME(REM_ABORT_ERR),   NAME(INV_EECN_ERR),      NAME(INV_EEC_STATE_ERR),
	};
#undef NAME

	return (size_t)status < RTE_DIM(names) && names[status] ? names[status] : "UNKNOWN";
}
