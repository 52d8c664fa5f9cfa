/* SPDX-License-Identifier: BSD-3-Clause */
/* The host link's innermost part: buffers on the heap, with no peer to send them to. */
#include <string.h>

#include "drivers.h"
#include "fake.h"
#include "util/clock.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

Test(host, frames_sent_vanish)
{
	struct link *link = heap_open(1);
	struct frame frame;

	cr_assert_str_eq(link->info.name, "host");
	cr_assert_eq(link->info.mtu, MAX_LINK_MTU);
	cr_assert_eq(link->info.wait_fd, LINK_SILENT);
	cr_assert(link_is_up(link) && !link->info.uses_eal && !link->info.loops_back);
	for (int i = 0; i < 2000; i++)
		cr_assert_eq(offer(link, "oL", 0), 2);
	cr_assert_eq(link_receive(link, &frame, 1), 0);
	cr_assert_eq(link_maintain(link, 0), NEVER);
	cr_assert_eq(link_close(link), 0);
}

Test(host, buffers_run_out_and_the_last_back_is_first_out)
{
	static struct frame frames[4096];
	struct link *link = heap_open(1);
	unsigned int count = 0, got;
	struct frame again;

	while ((got = link_reserve(link, frames + count, 7))) {
		count += got;
		cr_assert_lt(count, 4000);
	}
	cr_assert_geq(count, 1024);
	for (unsigned int i = 0; i < count; i++) {
		memset(frames[i].data, 0, FRAME_ROOM);
		link_release(link, &frames[i], 1);
	}
	cr_assert_eq(link_reserve(link, &again, 1), 1);
	cr_assert_eq(again.data, frames[count - 1].data);
	link_release(link, &again, 1);
	link_close(link);
}

#ifdef __SANITIZE_ADDRESS__
Test(host, the_sanitizer_sees_overruns_and_late_use)
{
	struct link *link = heap_open(1);
	struct frame frame;

	link_reserve(link, &frame, 1);
	cr_assert(__asan_address_is_poisoned(frame.data + FRAME_ROOM));
	link_release(link, &frame, 1);
	cr_assert(__asan_address_is_poisoned(frame.data));
	link_close(link);
}
#endif
