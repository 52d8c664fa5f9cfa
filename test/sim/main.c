/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the simulator on any seeds: to replay a failure, or to search for one. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "sim.h"
#include "tally.h"

enum { EXIT_USAGE = 2 };

struct options {
	uint64_t first, last;
	enum trace_mode mode;
	bool has_seeds;
	bool tally;
	uint64_t (*run)(uint64_t seed, enum trace_mode mode);
};

static const char usage[] =
	"usage: sim (--seed N | --seeds FIRST-LAST) [--walk | --service NAME] [--trace] [--tally]\n"
	"\n"
	"  --walk     run RC, UC and UD under random control calls; qN is a QP and mN a message\n"
	"  --service  run rd, xrc, srd or raw; pN is a QP or SRQ, and mN a message\n"
	"  --trace    print every event; hN is a host, fN a flow, and PSNs count from its first\n"
	"  --tally    print how often each fault, feature and recovery occurred\n";

/* Returns what follows the number, or NULL if there is none. */
static const char *parse_number(const char *text, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, 10);
	return isdigit((unsigned char)*text) && !errno ? end : NULL;
}

static bool parse_seeds(const char *text, struct options *options)
{
	text = parse_number(text, &options->first);
	options->last = options->first;
	if (text && *text == '-')
		text = parse_number(text + 1, &options->last);
	return text && !*text && options->first <= options->last;
}

static bool parse_service(const char *name, struct options *options)
{
	options->run = !strcmp(name, "rd")    ? rd_run
		       : !strcmp(name, "xrc") ? xrc_run
		       : !strcmp(name, "srd") ? srd_run
		       : !strcmp(name, "raw") ? raw_run
					      : NULL;
	return options->run;
}

static bool parse_options(int argc, char **argv, struct options *options)
{
	static const struct option known[] = {
		{ "seed", required_argument, NULL, 's' },
		{ "seeds", required_argument, NULL, 's' },
		{ "trace", no_argument, NULL, 't' },
		{ "tally", no_argument, NULL, 'c' },
		{ "walk", no_argument, NULL, 'w' },
		{ "service", required_argument, NULL, 'v' },
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, "", known, NULL)) != -1) {
		if (option == 't')
			options->mode = TRACE_PRINT;
		else if (option == 'w')
			options->run = walk_run;
		else if (option == 'c')
			options->tally = true;
		else if (option == 's' && parse_seeds(optarg, options))
			options->has_seeds = true;
		else if (option != 'v' || !parse_service(optarg, options))
			return false;
	}
	return options->has_seeds && optind == argc;
}

int main(int argc, char **argv)
{
	struct options options = { .run = sim_run };
	uint64_t seed;

	if (!parse_options(argc, argv, &options)) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	/* A crash must not take the end of the trace with it. */
	setvbuf(stdout, NULL, _IOLBF, 0);
	seed = options.first;
	do
		options.run(seed, options.mode);
	while (seed++ != options.last);
	if (options.tally)
		tally_print(stdout);
	printf("seeds %" PRIu64 "-%" PRIu64 " passed\n", options.first, options.last);
	return EXIT_SUCCESS;
}
