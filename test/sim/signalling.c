/* SPDX-License-Identifier: BSD-3-Clause */
#include "signalling.h"

#include <netinet/icmp6.h>
#include <netinet/igmp.h>
#include <string.h>

#include "address.h"
#include "packet.h"
#include "tally.h"
#include "trace.h"

/* The lengths of IGMP and MLD count the router alert that comes first. */
enum { IGMP_BYTES = 4 + 8, MLD_BYTES = 8 + 24, ND_BYTES = 32 };

static union dpv_gid gid_at(const uint8_t *bytes)
{
	union dpv_gid gid;

	memcpy(&gid, bytes, sizeof(gid));
	return gid;
}

static void check_igmp(uint32_t host, const uint8_t *frame)
{
	const uint8_t *ip = frame + IP_AT, *igmp = frame + IPV4_END + 4;
	const union dpv_gid dest = mapped_gid(ip + 16);
	bool joins = igmp[0] == IGMP_V2_MEMBERSHIP_REPORT;

	tally(joins ? "IGMP report" : "IGMP leave");
	EXPECT(ip[0] == 0x46 && ip[8] == 1 && ip[9] == IPPROTO_IGMP && !packet_sum(ip, 24, 0) &&
		       !packet_sum(igmp, 8, 0) && (joins || igmp[0] == IGMP_V2_LEAVE_GROUP),
	       "h%u: a malformed IGMP message", host);
	EXPECT(same_gid(dest, mapped_gid(joins ? igmp + 4 : (const uint8_t[]){ 224, 0, 0, 2 })) &&
		       packet_has_macs(frame, host, &dest),
	       "h%u: IGMP goes to the wrong place", host);
}

static void check_icmpv6(uint32_t host, const uint8_t *frame, const uint8_t *icmp, uint32_t length)
{
	const uint8_t *ip = frame + IP_AT;
	const union dpv_gid dest = gid_at(ip + 24);

	EXPECT(!packet_sum(icmp, length, packet_sum(ip + 8, 32, length + IPPROTO_ICMPV6)),
	       "h%u: a wrong ICMPv6 checksum", host);
	EXPECT(packet_has_macs(frame, host, &dest), "h%u: ICMPv6 has a wrong MAC", host);
}

static void check_mld(uint32_t host, const uint8_t *frame)
{
	static const union dpv_gid routers = { .raw = { 0xff, 2, [15] = 2 } };
	const uint8_t *ip = frame + IP_AT, *mld = frame + IPV6_END + 8;
	bool joins = mld[0] == MLD_LISTENER_REPORT;

	tally(joins ? "MLD report" : "MLD done");
	check_icmpv6(host, frame, mld, MLD_BYTES - 8);
	EXPECT(ip[6] == IPPROTO_HOPOPTS && ip[7] == 1 && ip[8] == 0xfe && ip[9] == 0x80 &&
		       (joins || mld[0] == MLD_LISTENER_REDUCTION) &&
		       same_gid(gid_at(ip + 24), joins ? gid_at(mld + 8) : routers),
	       "h%u: a wrong MLD message", host);
}

static void check_discovery(const struct scenario *scenario, uint32_t host, const uint8_t *frame)
{
	const uint8_t *ip = frame + IP_AT, *nd = frame + IPV6_END, *target = nd + 8;
	const union dpv_gid own = host_gid(scenario, host);
	const union dpv_gid solicited = {
		.raw = { 0xff, 2, [11] = 1, 0xff, target[13], target[14], target[15] },
	};
	bool asks = nd[0] == ND_NEIGHBOR_SOLICIT;
	uint8_t option[8] = { asks ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR, 1 };

	tally(asks ? "neighbour solicitation" : "neighbour advertisement");
	check_icmpv6(host, frame, nd, ND_BYTES);
	host_mac(host, option + 2);
	EXPECT(ip[7] == 255 && same_gid(gid_at(ip + 8), own) &&
		       !memcmp(nd + 24, option, sizeof(option)),
	       "h%u: neighbour discovery has a wrong hop limit, source or option", host);
	if (asks)
		EXPECT(scenario->uses_arp && same_gid(gid_at(ip + 24), solicited),
		       "h%u: a needless or misdirected solicitation", host);
	else
		EXPECT(nd[0] == ND_NEIGHBOR_ADVERT && same_gid(gid_at(target), own),
		       "h%u advertises what it does not have", host);
}

void signalling_check(const struct scenario *scenario, uint32_t host, const uint8_t *frame,
		      uint32_t length)
{
	bool is_ipv6 = packet_is_ipv6(frame);

	EXPECT(is_ipv6 == scenario->uses_ipv6, "h%u speaks the wrong IP version", host);
	EXPECT(length >= (is_ipv6 ? IPV6_END + ND_BYTES : IPV4_END + IGMP_BYTES),
	       "h%u: a frame of only %u bytes", host, length);
	if (!is_ipv6)
		check_igmp(host, frame);
	else if (frame[IP_AT + 6] == IPPROTO_ICMPV6)
		check_discovery(scenario, host, frame);
	else
		check_mld(host, frame);
}
