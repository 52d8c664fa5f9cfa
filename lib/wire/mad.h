/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager's management datagrams (MADs), and the IP header in their private data. */
#ifndef DPV_WIRE_MAD_H
#define DPV_WIRE_MAD_H

#include <dpverbs/cm.h>

#include "wire/gid.h"

enum { GSI_QP = 1, MAD_LEN = 256 };

#define GSI_QKEY UINT32_C(0x80010000)

enum cm_attribute {
	CM_REQ = 0x10,
	CM_MRA,
	CM_REJ,
	CM_REP,
	CM_RTU,
	CM_DREQ,
	CM_DREP,
	CM_SIDR_REQ,
	CM_SIDR_REP,
};

/* Which message an MRA or REJ is about. */
enum { ABOUT_REQ, ABOUT_REP, ABOUT_OTHER };

enum { CM_SERVICE_RC, CM_SERVICE_UC, CM_SERVICE_RD, CM_SERVICE_EXTENDED };
enum { CM_EXTENDED_XRC = 1 };

enum reject_reason {
	REJ_NO_QP = 1,
	REJ_NO_RESOURCES = 3,
	REJ_TIMEOUT = 4,
	REJ_UNSUPPORTED = 5,
	REJ_INVALID_COMM_ID = 6,
	REJ_INVALID_SERVICE_ID = 8,
	REJ_INVALID_SERVICE_TYPE = 9,
	REJ_STALE_CONNECTION = 10,
	REJ_INVALID_MTU = 26,
	REJ_CONSUMER = 28,
};

enum { SIDR_SUCCESS, SIDR_UNSUPPORTED, SIDR_REJECTED, SIDR_NO_QP };

/* Any of the messages, in host byte order. Fields that it lacks are zero. */
struct cm_message {
	uint64_t transaction_id;
	uint64_t service_id;
	uint64_t ca_guid;
	uint64_t reject_info; /* The first eight bytes. */
	uint32_t attribute;
	/* As the sender sees them. SIDR's request ID is local in a request, remote in a reply. */
	uint32_t local_id;
	uint32_t remote_id;
	uint32_t qkey;
	uint32_t qp_num;
	uint32_t eec_num;
	uint32_t starting_psn; /* That the sender expects to receive. */
	uint32_t flow_label;
	uint16_t pkey;
	uint16_t local_lid;
	uint16_t remote_lid;
	uint16_t reason;
	uint8_t responder_resources;
	uint8_t initiator_depth;
	uint8_t service_type;
	uint8_t extended_service;
	uint8_t flow_control;
	uint8_t remote_cm_timeout;
	uint8_t local_cm_timeout;
	uint8_t max_cm_retries;
	uint8_t retry_count;
	uint8_t rnr_retry_count;
	uint8_t path_mtu;
	uint8_t srq;
	uint8_t packet_rate;
	uint8_t traffic_class;
	uint8_t hop_limit;
	uint8_t sl;
	uint8_t ack_timeout;
	uint8_t target_ack_delay;
	uint8_t about;
	uint8_t service_timeout;
	uint8_t reject_info_length;
	uint8_t status;
	union dpv_gid local_gid;
	union dpv_gid remote_gid;

	/* A request's IP header. A version other than 4 or 6 means that it has none. */
	uint8_t ip_version;
	uint16_t source_port;
	union dpv_gid source_ip;
	union dpv_gid dest_ip;

	uint8_t private_data[DPV_CM_MAX_PRIVATE_DATA]; /* What follows that header. */
};

static inline bool cm_is_request(uint32_t attribute)
{
	return attribute == CM_REQ || attribute == CM_SIDR_REQ;
}

/* Whether a request, or the reply to it, names what it connects in its EE context field. */
static inline bool cm_connects_by_eec(const struct cm_message *request,
				      const struct cm_message *message)
{
	return request->service_type == CM_SERVICE_RD ||
	       (request->service_type == CM_SERVICE_EXTENDED && message->attribute != CM_REQ);
}

/* The number of that QP or EE context. */
static inline uint32_t cm_connected_num(const struct cm_message *request,
					const struct cm_message *message)
{
	return cm_connects_by_eec(request, message) ? message->eec_num : message->qp_num;
}

static inline uint64_t service_id_of(uint32_t port_space, uint16_t port)
{
	return (uint64_t)port_space << 16 | port;
}

/* The bytes of private_data that a message carries. */
uint32_t cm_private_room(uint32_t attribute);

/* False unless it is one of these messages. */
bool cm_message_parse(const uint8_t mad[MAD_LEN], struct cm_message *message);

void cm_message_build(uint8_t mad[MAD_LEN], const struct cm_message *message);

#endif
