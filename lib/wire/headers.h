/* SPDX-License-Identifier: BSD-3-Clause */
/* The layout of a RoCEv2 frame. Fields are big-endian, and may lie at any alignment. */
#ifndef DPV_WIRE_HEADERS_H
#define DPV_WIRE_HEADERS_H

#include <endian.h>
#include <stdint.h>

#include "wire/frame.h"

enum {
	VLAN_LEN = 4,
	IPV4_LEN = 20,
	IPV6_LEN = 40,
	UDP_LEN = 8,
	ICRC_LEN = 4,

	VLAN_ID_MASK = 0x0fff,
	VLAN_PRIORITY_SHIFT = 13,
	ROCE_UDP_PORT = 4791,
	PKEY_FULL_MEMBER = 0x8000,
	DEFAULT_PKEY = 0xffff,
	/* PSNs, MSNs and QP numbers. */
	MASK_24 = 0xffffff,
};

/* The low bits of the traffic class. */
enum { ECN_MASK = 0x03, ECN_CAPABLE = 0x02, ECN_MARKED = 0x03 };

#define MAX_MESSAGE (UINT32_C(1) << 31)

/* One partition, of which at least one of the two is a full member. */
static inline bool pkeys_match(uint16_t a, uint16_t b)
{
	return !((a ^ b) & ~PKEY_FULL_MEMBER) && (a | b) & PKEY_FULL_MEMBER;
}

/* The time that the code of an ACK or CM timeout stands for. */
static inline uint64_t timeout_ns(unsigned int code)
{
	return UINT64_C(4096) << code;
}

/* Base Transport Header. */
struct bth {
	uint8_t opcode;
	uint8_t flags;
	uint16_t pkey;
	uint32_t dest_qp; /* The high byte holds FECN and BECN. */
	uint32_t psn;     /* The high bit is AckReq. */
} __attribute__((packed, may_alias));

enum { BTH_SOLICITED = 0x80, BTH_MIG_REQ = 0x40, BTH_PAD_SHIFT = 4, BTH_VERSION_MASK = 0x0f };

#define BTH_ACK_REQ (UINT32_C(1) << 31)
#define BTH_BECN    (UINT32_C(1) << 30)

/* The Reliable Datagram and XRC Extended Transport Headers, which are alike. */
struct rdeth {
	uint32_t number; /* Of an EE context, or of an SRQ. */
} __attribute__((packed, may_alias));

/* Our own, for SRD: see doc/protocol-srd.md. */
struct srdeth {
	uint32_t session;
	uint8_t offset;
	uint8_t attempt;
	uint16_t age;
} __attribute__((packed, may_alias));

/* Our own, between an XRC target and its stand-in. It stays on the host, in host byte order. */
struct relayeth {
	uint64_t domain;
	/* Rises each time that the target turns to a process. 0 asks for a replay. */
	uint64_t turn;
	uint32_t target_qp;
	uint32_t connection; /* Random at first, and one more after each RESET of the target. */
	union {
		uint32_t psn;     /* In a request: the first that is unanswered. */
		uint32_t srq_num; /* In a response: an SRQ by which its sender can be reached. */
	};
	uint32_t msn; /* In a request: the one before that PSN. */
	uint32_t access;
	uint8_t mtu; /* An enum dpv_mtu. */
	uint8_t min_rnr_timer;
	uint16_t max_dest_rd_atomic;
} __attribute__((packed, may_alias));

/* Datagram Extended Transport Header. */
struct deth {
	uint32_t qkey;
	uint32_t source_qp;
} __attribute__((packed, may_alias));

/* Flush Extended Transport Header. */
struct feth {
	uint32_t selectivity_placement;
} __attribute__((packed, may_alias));

enum { FETH_PLACEMENT_MASK = 0x0f, FETH_SELECTIVITY_SHIFT = 4, FETH_SELECTIVITY_MASK = 0x03 };

/* RDMA Extended Transport Header. */
struct reth {
	uint64_t va;
	uint32_t rkey;
	uint32_t dma_length;
} __attribute__((packed, may_alias));

struct atomic_eth {
	uint64_t va;
	uint32_t rkey;
	uint64_t swap_add;
	uint64_t compare;
} __attribute__((packed, may_alias));

/* ACK Extended Transport Header. */
struct aeth {
	uint32_t syndrome_msn;
} __attribute__((packed, may_alias));

struct atomic_ack_eth {
	uint64_t original;
} __attribute__((packed, may_alias));

struct immdt {
	uint32_t data;
} __attribute__((packed, may_alias));

/* Invalidate Extended Transport Header. */
struct ieth {
	uint32_t rkey;
} __attribute__((packed, may_alias));

#endif
