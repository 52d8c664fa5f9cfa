/* SPDX-License-Identifier: BSD-3-Clause */
/* Lengths and checksums, without which a changed frame would get no further than the parser. */
#include <isa-l/crc.h>
#include <netinet/in.h>

#include "parcel.h"

enum { BTH_LEN = 12, BTH_RESERVED = 4, UDP_CHECKSUM = 6 };

struct layers {
	uint8_t *ip, *upper;
	uint32_t room; /* From upper to the end of the frame. */
	uint8_t protocol;
	bool is_ipv6;
};

static uint16_t get16(const uint8_t *field)
{
	return field[0] << 8 | field[1];
}

/* Returns whether that changed it. */
static bool put16(uint8_t *field, uint16_t value)
{
	bool differs = get16(field) != value;

	field[0] = value >> 8;
	field[1] = (uint8_t)value;
	return differs;
}

static bool find_layers(struct parcel *parcel, struct layers *layers)
{
	uint32_t offset = get16(parcel->bytes + 12) == 0x8100 ? ETHER_LEN + VLAN_LEN : ETHER_LEN;
	uint8_t *ip = parcel->bytes + offset;
	uint16_t type = get16(ip - 2);
	uint32_t header = type == 0x86dd ? IPV6_LEN : ip[0] % 16 * 4;

	*layers = (struct layers){ .ip = ip, .is_ipv6 = type == 0x86dd };
	layers->protocol = ip[layers->is_ipv6 ? 6 : 9];
	if (layers->is_ipv6 && layers->protocol == IPPROTO_HOPOPTS) {
		layers->protocol = ip[IPV6_LEN];
		header += 8 * (ip[IPV6_LEN + 1] + 1);
	}
	layers->upper = ip + header;
	layers->room = parcel->length - offset - header;
	return (layers->is_ipv6 || type == 0x0800) && header >= IPV4_LEN &&
	       offset + header <= parcel->length;
}

static uint8_t *length_field(const struct layers *layers)
{
	return layers->ip + (layers->is_ipv6 ? 4 : 2);
}

/* The headers that this field counts. */
static uint32_t counted_headers(const struct layers *layers)
{
	return layers->upper - layers->ip - (layers->is_ipv6 ? IPV6_LEN : 0);
}

void mend_lengths(struct parcel *parcel)
{
	struct layers layers;

	if (!find_layers(parcel, &layers))
		return;
	put16(length_field(&layers), counted_headers(&layers) + layers.room);
	if (layers.protocol == IPPROTO_UDP && layers.room >= UDP_LEN)
		put16(layers.upper + 4, layers.room);
}

static uint32_t add_up(const uint8_t *bytes, uint32_t length)
{
	uint32_t sum = 0;

	for (uint32_t i = 0; i < length; i++)
		sum += bytes[i] << (i % 2 ? 0 : 8);
	return sum;
}

static bool mend_checksum(uint8_t *bytes, uint32_t length, uint32_t offset, uint32_t sum)
{
	sum += add_up(bytes, length) - get16(bytes + offset);
	/* Both forms of zero are right. */
	if (sum + get16(bytes + offset) && (sum + get16(bytes + offset)) % 0xffff == 0)
		return false;
	while (sum >> 16)
		sum = (sum >> 16) + (sum & 0xffff);
	return put16(bytes + offset, ~sum);
}

static bool mend_icrc(const struct layers *layers, uint32_t length)
{
	enum { PREFIX = 8, TRANSPORT = UDP_LEN + BTH_LEN };
	uint32_t ip_len = layers->upper - layers->ip, crc;
	uint8_t head[PREFIX + IPV6_LEN + TRANSPORT], *ip = head + PREFIX;
	uint8_t *field = layers->upper + length - ICRC_LEN;
	bool differs;

	if (length < TRANSPORT + ICRC_LEN || ip_len > IPV6_LEN ||
	    get16(layers->upper + 2) != ROCE_UDP_PORT)
		return false;
	memset(head, 0xff, PREFIX);
	memcpy(ip, layers->ip, ip_len + TRANSPORT);
	if (layers->is_ipv6) {
		ip[0] |= 0x0f;
		ip[1] = ip[2] = ip[3] = ip[7] = 0xff;
	} else {
		ip[1] = ip[8] = ip[10] = ip[11] = 0xff;
	}
	put16(ip + ip_len + UDP_CHECKSUM, 0xffff);
	ip[ip_len + UDP_LEN + BTH_RESERVED] = 0xff;
	crc = crc32_gzip_refl(0, head, PREFIX + ip_len + TRANSPORT);
	crc = htole32(
		crc32_gzip_refl(crc, layers->upper + TRANSPORT, length - TRANSPORT - ICRC_LEN));
	differs = memcmp(field, &crc, ICRC_LEN) != 0;
	memcpy(field, &crc, ICRC_LEN);
	return differs;
}

bool mend_sums(struct parcel *parcel)
{
	struct layers layers;
	uint32_t length, pseudo = 0;
	bool differs;

	if (!find_layers(parcel, &layers))
		return false;
	differs = !layers.is_ipv6 && mend_checksum(layers.ip, layers.upper - layers.ip, 10, 0);
	length = get16(length_field(&layers)) - counted_headers(&layers);
	if (length > layers.room || length < 4)
		return differs;
	if (layers.protocol == IPPROTO_UDP)
		return mend_icrc(&layers, length) || differs;
	if (layers.is_ipv6)
		pseudo =
			add_up(layers.ip + 8, 2 * sizeof(union dpv_gid)) + length + layers.protocol;
	if (layers.protocol == IPPROTO_ICMP || layers.protocol == IPPROTO_IGMP ||
	    layers.protocol == IPPROTO_ICMPV6)
		differs |= mend_checksum(layers.upper, length, 2, pseudo);
	return differs;
}
