/* SPDX-License-Identifier: BSD-3-Clause */
/* How the services differ, as far as a test cares. */
#ifndef DPV_APP_PERF_SERVICE_H
#define DPV_APP_PERF_SERVICE_H

#include <stdbool.h>

#include <dpverbs/verbs.h>

enum test_service {
	SERVICE_RC,
	SERVICE_UC,
	SERVICE_UD,
	SERVICE_RD,
	SERVICE_XRC,
	SERVICE_SRD,
	SERVICE_RAW,
	SERVICES
};

enum test_op { OP_SEND, OP_WRITE, OP_READ, OP_FETCH_ADD, OP_CMP_SWAP };

enum service_trait {
	RELIABLE = 1 << 0,
	UNORDERED = 1 << 1, /* Requests arrive and complete in any order, and each says so. */
	CONNECTED = 1 << 2, /* A QP has one peer. */
	DATAGRAMS = 1 << 3, /* A SEND is one packet, and no path MTU is agreed. */
	HAS_QKEY = 1 << 4,
	USES_AH = 1 << 5, /* And a SEND's receive starts with a struct dpv_grh. */
	FRAMED = 1 << 6,  /* We write the headers: see raw.h. */
};

struct service {
	enum dpv_qp_type qp_type; /* Of the QPs that send. */
	enum test_op last_op;     /* It has all those before, too. */
	unsigned int traits;
};

static const struct service services[SERVICES] = {
	[SERVICE_RC] = { DPV_QPT_RC, OP_CMP_SWAP, RELIABLE | CONNECTED },
	[SERVICE_UC] = { DPV_QPT_UC, OP_WRITE, CONNECTED },
	[SERVICE_UD] = { DPV_QPT_UD, OP_SEND, DATAGRAMS | HAS_QKEY | USES_AH },
	[SERVICE_RD] = { DPV_QPT_RD, OP_CMP_SWAP, RELIABLE | HAS_QKEY },
	[SERVICE_XRC] = { DPV_QPT_XRC_SEND, OP_CMP_SWAP, RELIABLE | CONNECTED },
	[SERVICE_SRD] = { DPV_QPT_SRD, OP_READ,
			  RELIABLE | UNORDERED | DATAGRAMS | HAS_QKEY | USES_AH },
	[SERVICE_RAW] = { DPV_QPT_RAW_ETHERTYPE, OP_SEND, DATAGRAMS | FRAMED },
};

#endif
