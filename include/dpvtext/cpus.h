/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef DPV_TEXT_CPUS_H
#define DPV_TEXT_CPUS_H

#include <sched.h>

#include <dpvtext/number.h>

/* "2" or "0, 4-7". The highest CPU named may be one that the set has no room for. */
static inline bool read_cpu_list(struct word list, cpu_set_t *cpus, uint64_t *highest)
{
	CPU_ZERO(cpus);
	*highest = 0;
	while (list.text) {
		struct word to = word_cut(&list, ','), from = word_cut(&to, '-');
		uint64_t first, last;

		if (!read_digits(from, 10, &first) ||
		    !read_digits(to.text ? to : from, 10, &last) || last < first)
			return false;
		if (last > *highest)
			*highest = last;
		for (; first <= last && first < CPU_SETSIZE; first++)
			CPU_SET(first, cpus);
	}
	return true;
}

#endif
