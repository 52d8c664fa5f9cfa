/* SPDX-License-Identifier: BSD-3-Clause */
/* What packet_build() relies on, since it checks no length itself. */
#include "fixture.h"
#include "wire/packet.h"

Test(opcodes, each_fits_a_frame_with_its_longest_headers_and_payload)
{
	for (unsigned int opcode = 0; opcode <= UINT8_MAX; opcode++) {
		const struct opcode_info *info = &opcode_table[opcode];
		/* A relayed packet stays on the host, as untagged IPv4. */
		size_t network = info->properties & HAS_RELAYETH ? IPV4_LEN : VLAN_LEN + IPV6_LEN;
		size_t payload = info->properties & HAS_PAYLOAD ? DPV_MTU_BYTES(DPV_MTU_4096) : 0;
		size_t transport = sizeof(struct bth) + info->extension_len + payload + ICRC_LEN;

		cr_assert_leq(ETHER_LEN + network + UDP_LEN + transport, FRAME_ROOM, "opcode %#x",
			      opcode);
	}
}
