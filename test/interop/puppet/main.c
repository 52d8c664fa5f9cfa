/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The public API, driven from stdin, on the device that the DPV_ variables describe.
 *
 * A line is a verb and its arguments, with handles and addresses as plain numbers. The answer is
 * a line of JSON: the verb's results, "errno", and "error" if that is not 0.
 */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "puppet.h"

struct dpv_device *device;

static int run_verb(const char *name)
{
	static const struct verb *const tables[] = { device_verbs, memory_verbs, queue_verbs,
						     work_verbs,   cm_verbs,     NULL };

	for (const struct verb *const *table = tables; *table; table++)
		for (const struct verb *verb = *table; verb->name; verb++)
			if (!strcmp(verb->name, name))
				return verb->run();
	errx(2, "no verb is called %s", name);
}

int main(void)
{
	device = dpv_open_device(NULL);
	if (!device)
		errx(1, "%s", dpv_last_error());
	while (next_line()) {
		int ret;

		putchar('{');
		ret = run_verb(next_word());
		if (ret < 0)
			put_text("error", dpv_last_error());
		printf("\"errno\": %d}\n", ret < 0 ? -ret : 0);
	}
	if (dpv_close_device(device))
		errx(1, "%s", dpv_last_error());
	return 0;
}
