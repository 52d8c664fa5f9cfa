/* SPDX-License-Identifier: BSD-3-Clause */
/* One table of fields for each message serves both the parser and the builder. */
#include "wire/mad.h"

#include <stddef.h>

#include <rte_common.h>

enum { MAD_HEADER_LEN = 24, IP_HEADER_LEN = 36, REQ_LOCAL_GID = 56, REQ_REMOTE_GID = 72 };

/* Base version, class, class version and method. */
static const uint8_t preamble[] = { 1, 0x07, 2, 0x03 };

struct field {
	uint16_t member;
	uint16_t size;
	uint16_t first_bit; /* Counted from the top bit of the first byte. */
	uint16_t bits;
};

/* The specification's notation: a byte, a bit offset in it, and a length in bits. */
#define FIELD(name, byte, bit, bits)                                                          \
	{                                                                                     \
		offsetof(struct cm_message, name), RTE_SIZEOF_FIELD(struct cm_message, name), \
			8 * (byte) + (bit), bits                                              \
	}
#define IDS FIELD(local_id, 0, 0, 32), FIELD(remote_id, 4, 0, 32)

static const struct field header[] = { FIELD(transaction_id, 8, 0, 64),
				       FIELD(attribute, 16, 0, 16),
				       { 0 } };

/* clang-format off */
static const struct field req[] = {
	FIELD(local_id, 0, 0, 32),
	FIELD(service_id, 8, 0, 64),
	FIELD(ca_guid, 16, 0, 64),
	FIELD(qkey, 28, 0, 32),
	FIELD(qp_num, 32, 0, 24),
	FIELD(responder_resources, 35, 0, 8),
	FIELD(eec_num, 36, 0, 24),
	FIELD(initiator_depth, 39, 0, 8),
	FIELD(remote_cm_timeout, 43, 0, 5),
	FIELD(service_type, 43, 5, 2),
	FIELD(flow_control, 43, 7, 1),
	FIELD(starting_psn, 44, 0, 24),
	FIELD(local_cm_timeout, 47, 0, 5),
	FIELD(retry_count, 47, 5, 3),
	FIELD(pkey, 48, 0, 16),
	FIELD(path_mtu, 50, 0, 4),
	FIELD(rnr_retry_count, 50, 5, 3),
	FIELD(max_cm_retries, 51, 0, 4),
	FIELD(srq, 51, 4, 1),
	FIELD(extended_service, 51, 5, 3),
	FIELD(local_lid, 52, 0, 16),
	FIELD(remote_lid, 54, 0, 16),
	FIELD(flow_label, 88, 0, 20),
	FIELD(packet_rate, 91, 2, 6),
	FIELD(traffic_class, 92, 0, 8),
	FIELD(hop_limit, 93, 0, 8),
	FIELD(sl, 94, 0, 4),
	FIELD(ack_timeout, 95, 0, 5),
	{ 0 },
};

static const struct field mra[] = {
	IDS,
	FIELD(about, 8, 0, 2),
	FIELD(service_timeout, 9, 0, 5),
	{ 0 },
};

static const struct field rej[] = {
	IDS,
	FIELD(about, 8, 0, 2),
	FIELD(reject_info_length, 9, 0, 7),
	FIELD(reason, 10, 0, 16),
	FIELD(reject_info, 12, 0, 64),
	{ 0 },
};

static const struct field rep[] = {
	IDS,
	FIELD(qkey, 8, 0, 32),
	FIELD(qp_num, 12, 0, 24),
	FIELD(eec_num, 16, 0, 24),
	FIELD(starting_psn, 20, 0, 24),
	FIELD(responder_resources, 24, 0, 8),
	FIELD(initiator_depth, 25, 0, 8),
	FIELD(target_ack_delay, 26, 0, 5),
	FIELD(flow_control, 26, 7, 1),
	FIELD(rnr_retry_count, 27, 0, 3),
	FIELD(srq, 27, 3, 1),
	FIELD(ca_guid, 28, 0, 64),
	{ 0 },
};

static const struct field ids[] = { IDS, { 0 } };
static const struct field dreq[] = { IDS, FIELD(qp_num, 8, 0, 24), { 0 } };

static const struct field sidr_req[] = {
	FIELD(local_id, 0, 0, 32),
	FIELD(pkey, 4, 0, 16),
	FIELD(service_id, 8, 0, 64),
	{ 0 },
};

static const struct field sidr_rep[] = {
	FIELD(remote_id, 0, 0, 32),
	FIELD(status, 4, 0, 8),
	FIELD(qp_num, 8, 0, 24),
	FIELD(service_id, 12, 0, 64),
	FIELD(qkey, 20, 0, 32),
	{ 0 },
};

/* Private data runs from its offset to the end. We use none in the messages that have 0. */
static const struct layout {
	const struct field *fields;
	uint8_t private_offset;
} layouts[] = {
	[CM_REQ] = { req, 140 + IP_HEADER_LEN },
	[CM_MRA] = { mra, 0 },
	[CM_REJ] = { rej, 84 },
	[CM_REP] = { rep, 36 },
	[CM_RTU] = { ids, 0 },
	[CM_DREQ] = { dreq, 0 },
	[CM_DREP] = { ids, 0 },
	[CM_SIDR_REQ] = { sidr_req, 16 + IP_HEADER_LEN },
	[CM_SIDR_REP] = { sidr_rep, 96 },
};
/* clang-format on */

struct ip_header {
	uint8_t version;
	uint8_t ip_version; /* In the high four bits. */
	uint16_t source_port;
	union dpv_gid source_ip;
	union dpv_gid dest_ip;
} __attribute__((packed, may_alias));

uint32_t cm_private_room(uint32_t attribute)
{
	uint32_t offset = layouts[attribute].private_offset;

	return offset ? MAD_LEN - MAD_HEADER_LEN - offset : 0;
}

/* No field touches more than eight bytes, and eight from its first always lie in the MAD. */
static uint64_t word_at(const uint8_t *start, const struct field *field)
{
	uint64_t word;

	memcpy(&word, start + field->first_bit / 8, sizeof(word));
	return be64toh(word);
}

static void read_fields(const uint8_t *start, const struct field *field, struct cm_message *message)
{
	for (; field->bits; field++) {
		uint64_t value =
			word_at(start, field) << field->first_bit % 8 >> (64 - field->bits);
		void *member = (char *)message + field->member;

		if (field->size == sizeof(uint8_t))
			*(uint8_t *)member = value;
		else if (field->size == sizeof(uint16_t))
			*(uint16_t *)member = value;
		else if (field->size == sizeof(uint32_t))
			*(uint32_t *)member = value;
		else
			*(uint64_t *)member = value;
	}
}

static uint64_t member_value(const struct cm_message *message, const struct field *field)
{
	const void *member = (const char *)message + field->member;

	if (field->size == sizeof(uint8_t))
		return *(const uint8_t *)member;
	if (field->size == sizeof(uint16_t))
		return *(const uint16_t *)member;
	return field->size == sizeof(uint32_t) ? *(const uint32_t *)member
					       : *(const uint64_t *)member;
}

static void write_fields(uint8_t *start, const struct field *field,
			 const struct cm_message *message)
{
	for (; field->bits; field++) {
		uint64_t bits =
			member_value(message, field) << (64 - field->bits) >> field->first_bit % 8;
		uint64_t word = htobe64(word_at(start, field) | bits);

		memcpy(start + field->first_bit / 8, &word, sizeof(word));
	}
}

/* Here an IPv4 address follows twelve zeros, with no 0xffff. */
static void read_ip_header(const struct ip_header *ip, struct cm_message *message)
{
	message->ip_version = ip->version ? 0 : ip->ip_version >> 4;
	message->source_port = be16toh(ip->source_port);
	message->source_ip = ip->source_ip;
	message->dest_ip = ip->dest_ip;
	if (message->ip_version != 4)
		return;
	message->source_ip = gid_from_ipv4(gid_ipv4(&message->source_ip));
	message->dest_ip = gid_from_ipv4(gid_ipv4(&message->dest_ip));
}

static union dpv_gid unmapped(union dpv_gid gid)
{
	if (gid_is_ipv4(&gid))
		memset(gid.raw, 0, GID_IPV4_OFFSET);
	return gid;
}

bool cm_message_parse(const uint8_t mad[MAD_LEN], struct cm_message *message)
{
	const uint8_t *body = mad + MAD_HEADER_LEN, *private_data;

	*message = (struct cm_message){ 0 };
	read_fields(mad, header, message);
	if (memcmp(mad, preamble, sizeof(preamble)) != 0 || message->attribute < CM_REQ ||
	    message->attribute > CM_SIDR_REP)
		return false;
	read_fields(body, layouts[message->attribute].fields, message);
	private_data = body + layouts[message->attribute].private_offset;
	memcpy(message->private_data, private_data, cm_private_room(message->attribute));
	if (cm_is_request(message->attribute))
		read_ip_header((const void *)(private_data - IP_HEADER_LEN), message);
	if (message->attribute == CM_REQ) {
		memcpy(&message->local_gid, body + REQ_LOCAL_GID, sizeof(union dpv_gid));
		memcpy(&message->remote_gid, body + REQ_REMOTE_GID, sizeof(union dpv_gid));
	}
	return true;
}

void cm_message_build(uint8_t mad[MAD_LEN], const struct cm_message *message)
{
	uint8_t *body = mad + MAD_HEADER_LEN;
	uint8_t *private_data = body + layouts[message->attribute].private_offset;

	memset(mad, 0, MAD_LEN);
	memcpy(mad, preamble, sizeof(preamble));
	write_fields(mad, header, message);
	write_fields(body, layouts[message->attribute].fields, message);
	memcpy(private_data, message->private_data, cm_private_room(message->attribute));
	if (cm_is_request(message->attribute))
		*(struct ip_header *)(private_data - IP_HEADER_LEN) = (struct ip_header){
			.ip_version = message->ip_version << 4,
			.source_port = htobe16(message->source_port),
			.source_ip = unmapped(message->source_ip),
			.dest_ip = unmapped(message->dest_ip),
		};
	if (message->attribute == CM_REQ) {
		memcpy(body + REQ_LOCAL_GID, &message->local_gid, sizeof(union dpv_gid));
		memcpy(body + REQ_REMOTE_GID, &message->remote_gid, sizeof(union dpv_gid));
	}
}
