/* SPDX-License-Identifier: BSD-3-Clause */
/* A frame in the fuzzer's hands. */
#ifndef FUZZ_PARCEL_H
#define FUZZ_PARCEL_H

#include "fuzz.h"
#include "wire/packet.h"

/* A port may deliver more than we would send. */
enum { PARCEL_ROOM = FRAME_ROOM + 192 };

struct parcel {
	uint32_t length;
	uint8_t bytes[PARCEL_ROOM];
};

static inline struct frame parcel_frame(struct parcel *parcel)
{
	return (struct frame){ .data = parcel->bytes, .len = parcel->length };
}

/* mend.c, which shares no code with the library's parser and builder. */

/* Make the IP and UDP lengths agree with the frame's. */
void mend_lengths(struct parcel *parcel);

/* Set the checksums of IPv4, ICMP, ICMPv6 and IGMP, and the ICRC. Returns whether any was wrong. */
bool mend_sums(struct parcel *parcel);

/* tamper.c */

/* A RoCE frame, with a payload of zeros if the packet has none. */
void parcel_build(struct parcel *parcel, const struct header_template *headers,
		  const struct packet *packet);

/* Change a field, some bytes or the length, as the script says. It is then mostly mended. */
void tamper(struct parcel *parcel);

/* The same, within what a RoCE frame carries for the layer above. */
void tamper_with_payload(struct parcel *parcel);

/* Overwrite 1, 2, 4 or 8 bytes with a variation of the big-endian number that they hold. */
void scribble(uint8_t *bytes, uint32_t length);

/* specimen.c */

enum { SPECIMEN_VLAN = 5 };

/* The addresses of the device under test, and of its neighbours: IPv4, IPv6, and both tagged. */
#define OWN_ADDRESSES "192.0.2.1/24,2001:db8::1/64,198.51.100.1/24@5,2001:db8:5::1/64@5"
enum { OWN_GIDS = 4 };
extern const uint8_t own_mac[MAC_LEN];

/* Host 1 is the device. */
union dpv_gid subnet_gid(unsigned int index, uint8_t host);
union dpv_gid group_gid(unsigned int index, uint8_t group);

/* From a host of a subnet to the device. */
void specimen_headers(struct header_template *headers, unsigned int index, uint8_t host,
		      uint32_t dest_qp);

/* A sound ARP, ICMP, IGMP, neighbour discovery or MLD message. */
void specimen_of_signalling(struct parcel *parcel);

#endif
