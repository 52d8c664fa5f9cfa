/* SPDX-License-Identifier: BSD-3-Clause */
/* The dpv command's flags. Nothing that they name is opened. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cli/failure.h"
#include "fuzz.h"
#include "machine.h"
#include "options.h"
#include "perf/options.h"

WRAPPED(failure_set) __attribute__((format(printf, 2, 3)));

/* The real one keeps only the first cause of a process. */
void __wrap_failure_set(int status __rte_unused, const char *format, ...)
{
	char sentence[FAILURE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(sentence, sizeof(sentence), format, args);
	va_end(args);
	dpv_set_error(EINVAL, "%s", sentence);
}

bool parse_flags(int count, char **lines)
{
	enum test_kind kind = strcmp(lines[0], "bw") ? TEST_LAT : TEST_BW;
	struct options options;
	uint64_t first, last;
	struct test test;

	optind = 0;
	if (options_parse(&options, kind, count, lines))
		return false;
	if (options.common.help || options.common.version)
		return true;
	if (!options.test.mtu)
		options.test.mtu = DPV_MTU_4096;
	if (options_sizes(&options, options.test.mtu, &first, &last))
		return false;
	test = options_test(&options, first);
	EXPECT(!options_check_received(&test, kind, DPV_MTU_4096),
	       "a server would refuse the test that these flags describe: %s", dpv_last_error());
	return true;
}
