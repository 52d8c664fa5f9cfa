/* SPDX-License-Identifier: BSD-3-Clause */
#include "link/link.h"

unsigned int link_receive_nothing(struct link *link, struct frame *frames, unsigned int max)
{
	(void)link, (void)frames, (void)max;
	return 0;
}

uint64_t link_maintain_nothing(struct link *link, uint64_t now)
{
	(void)link, (void)now;
	return NEVER;
}

void link_count(const struct link *link, struct counters *sum)
{
	for (struct link_counts *counts = link->info.counts; counts; counts = counts->below) {
		if (counts->refresh)
			counts->refresh(counts);
		counters_add(sum, &counts->counters);
	}
}
