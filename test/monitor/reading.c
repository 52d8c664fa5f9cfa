/* SPDX-License-Identifier: BSD-3-Clause */
#include "reading.h"

const char *dump_of(struct dpv_qp *qp)
{
	static char text[8192];
	int length = dpv_dump_qp(qp, text, sizeof(text));

	cr_assert_eq(length, (int)strlen(text), "%s", dpv_last_error());
	return text;
}

uint64_t qp_counter(struct dpv_qp *qp, const char *name)
{
	struct dpv_counter counters[MAX_COUNTERS];

	return counter_among(counters, dpv_query_qp_counters(qp, counters, MAX_COUNTERS), name);
}

struct end open_deserted(struct setup setup, bool has_mac)
{
	struct dpv_endpoint peer = { .qp_num = 0x77 };
	struct end end;

	setup.device.ip = "192.0.2.1/24";
	setup.device.faults = "drop=1";
	end_open(&end, open_device(&setup), &setup);
	assert_ok(dpv_parse_gid("192.0.2.9", &peer.gid));
	if (has_mac)
		assert_ok(
			dpv_set_neighbour(end.device, &peer.gid, (uint8_t[]){ 2, 0, 0, 0, 0, 9 }));
	assert_ok(dpv_connect_qp(end.qp, &peer, &setup.attr, setup.mask));
	return end;
}

void close_deserted(struct end *end)
{
	end_close(end);
	assert_ok(dpv_close_device(end->device));
}
