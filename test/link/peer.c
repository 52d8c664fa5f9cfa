/* SPDX-License-Identifier: BSD-3-Clause */
/* The other end of a memif link, for tests to kill: it floods the port named, and drains it. */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <dpverbs/verbs.h>

#include "drivers.h"
#include "frames.h"
#include "util/clock.h"

enum { LIFETIME_SECONDS = 60 };

static volatile sig_atomic_t stopping;

static void stop(int number)
{
	stopping = number;
}

static void step(struct link *link)
{
	struct frame frames[LINK_BURST];
	unsigned int count = link_reserve(link, frames, LINK_BURST), sent;

	for (unsigned int i = 0; i < count; i++)
		frame_fill(&frames[i], stranger_mac, link->info.mac, i,
			   mixed_length(i, link->info.mtu));
	sent = link_send(link, frames, count);
	link_release(link, frames + sent, count - sent);
	link_release(link, frames, link_receive(link, frames, LINK_BURST));
	link_maintain(link, clock_now());
}

int main(int argc, char **argv)
{
	struct link *link;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	alarm(LIFETIME_SECONDS);
	signal(SIGTERM, stop);
	link = ethdev_open(argc == 2 ? argv[1] : "", NULL, 1);
	if (!link) {
		fprintf(stderr, "peer: %s\n", dpv_last_error());
		return 1;
	}
	while (!stopping)
		step(link);
	return link_close(link) != 0;
}
