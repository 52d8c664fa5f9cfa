/* SPDX-License-Identifier: BSD-3-Clause */
#include "ports.h"

TestSuite(null, .init = prefer_namespace);

Test(null, takes_everything_and_makes_nothing_up)
{
	static const char *const ports[] = { "net_null0", "net_null0,no-rx=0", "net_null0,copy=1" };

	for (size_t i = 0; i < sizeof(ports) / sizeof(*ports); i++) {
		struct link *link = open_port("%s", ports[i]);
		struct frame frame;
		uint32_t sent = 0;

		cr_assert(link_is_up(link) && link->info.uses_eal && !link->info.loops_back);
		cr_assert(link->info.mtu == MAX_LINK_MTU && link->info.wait_fd == LINK_SILENT);
		while (sent < 3000 && send_one(link, stranger_mac, sent, MIN_TEST_FRAME))
			sent++;
		cr_assert_eq(sent, 3000);
		cr_assert_eq(link_receive(link, &frame, 1), 0);
		link_close(link);
	}
}

Test(null, buffers_run_out_to_the_last_and_the_warmest_comes_first)
{
	static struct frame frames[4096];
	struct link *link = open_port("net_null0,mtu=1500");
	unsigned int count = 0, got;
	struct frame again;

	cr_assert_eq(link->info.mtu, 1500);
	while ((got = link_reserve(link, frames + count, 7)))
		count += got;
	cr_assert_geq(count, 1024);
	cr_assert_eq(link_reserve(link, &again, 1), 0);
	for (unsigned int i = 0; i < count; i++)
		link_release(link, &frames[i], 1);
	cr_assert_eq(link_reserve(link, &again, 1), 1);
	cr_assert_eq(again.data, frames[count - 1].data);
	link_release(link, &again, 1);
	link_close(link);
}
