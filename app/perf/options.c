/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/options.h"

#include <stdio.h>
#include <string.h>

#include <dpvtext/word.h>

#include "cli/failure.h"
#include "cli/parse.h"
#include "cli/util.h"

#define MAX_SIZE       (2 * GIB)
#define MAX_ITERATIONS UINT64_C(1000000000000)
#define MAX_QPS        65536
#define DEFAULT_PORT   18515

enum { FLAG_OP = FLAG_FIRST_FREE, FLAG_VERIFY, FLAG_SRQ, FLAG_LINK, FLAG_SERVER };

static const char *const op_names[] = { "send", "write", "read", "fetch-add", "cmp-swap", NULL };
static const char *const link_names[] = { "memif", "tap", "af_packet", "host", NULL };
static const char *const service_names[] = { "RC", "UC", "UD", "RD", "XRC", "SRD", "RAW", NULL };

static const char short_flags[] = COMMON_SHORT_FLAGS "c:s:n:D:q:t:m:abe";
static const struct option long_flags[] = {
	COMMON_LONG_FLAGS,
	{ "connection", required_argument, NULL, 'c' },
	{ "size", required_argument, NULL, 's' },
	{ "iters", required_argument, NULL, 'n' },
	{ "duration", required_argument, NULL, 'D' },
	{ "qp", required_argument, NULL, 'q' },
	{ "tx-depth", required_argument, NULL, 't' },
	{ "mtu", required_argument, NULL, 'm' },
	{ "all", no_argument, NULL, 'a' },
	{ "bidirectional", no_argument, NULL, 'b' },
	{ "events", no_argument, NULL, 'e' },
	{ "srq", no_argument, NULL, FLAG_SRQ },
	{ "op", required_argument, NULL, FLAG_OP },
	{ "verify", no_argument, NULL, FLAG_VERIFY },
	{ "link", required_argument, NULL, FLAG_LINK },
	{ "server", optional_argument, NULL, FLAG_SERVER },
	{ 0 },
};

const char *kind_name(enum test_kind kind)
{
	return kind == TEST_BW ? "bw" : "lat";
}

const char *service_name(enum test_service service)
{
	return service_names[service];
}

const char *op_name(enum test_op op)
{
	return op_names[op];
}

const char *link_name(enum link_kind link)
{
	return link == LINK_NULL ? "null" : link_names[link];
}

void options_print_help(enum test_kind kind)
{
	bool bw = kind == TEST_BW;

	printf("usage: dpv %s [FLAGS] [ADDRESS]\n"
	       "       dpv %s --server [DEVICE FLAGS] [ADDRESS]\n\n"
	       "Measure %s against the server at ADDRESS, or else against a peer that is started\n"
	       "in a second process. ADDRESS is HOST, HOST:PORT, [IPv6]:PORT or, for a server, "
	       ":PORT.\n"
	       "The default port is %d. A server runs one client's test, and exits.\n\n"
	       "Test:\n"
	       "  -c, --connection TYPE   RC (default), RD or XRC; SRD (send, write and read); UC "
	       "(send\n"
	       "                          and write); UD or RAW (send)\n"
	       "      --op OP             send (default), write, read, fetch-add or cmp-swap\n"
	       "  -s, --size BYTES        0 to 2G, such as 4096, 64K or 1MiB (default %s)\n"
	       "  -a, --all               every power of two from 2 bytes to 8 MiB, or to the MTU\n"
	       "                          for a send on UD, SRD or RAW\n"
	       "  -n, --iters COUNT       %s on each QP (the default suits the size)\n"
	       "  -D, --duration SECONDS  run for a time instead, such as 5, 500ms or 2min\n"
	       "  -q, --qp COUNT          queue pairs (default 1)\n",
	       kind_name(kind), kind_name(kind), bw ? "bandwidth" : "latency", DEFAULT_PORT,
	       bw ? "64K" : "64", bw ? "messages" : "round trips");
	if (bw)
		puts("  -t, --tx-depth COUNT    messages in flight on each QP (the default suits "
		     "the size)\n"
		     "  -b, --bidirectional     both ends send at once");
	puts("  -m, --mtu BYTES         256, 512, 1024, 2048 or 4096 (default: the link's "
	     "largest)\n"
	     "      --srq               the QPs of each end share one receive queue\n"
	     "  -e, --events            sleep until a completion comes, instead of polling\n"
	     "      --verify            compare every byte where it lands\n"
	     "      --link LINK         to a peer of our own: memif (default), host, or tap or "
	     "af_packet\n"
	     "                          in a private network namespace. On --port net_null0, dpv "
	     "bw on\n"
	     "                          UC, UD or RAW measures the transmit path alone");
	print_common_help();
}

static int parse_mtu(const char *text, uint32_t *mtu)
{
	uint64_t bytes;

	if (parse_size("-m", text, UINT64_MAX, &bytes))
		return -1;
	for (*mtu = DPV_MTU_256; *mtu <= DPV_MTU_4096; ++*mtu)
		if (DPV_MTU_BYTES(*mtu) == bytes)
			return 0;
	return fail_usage("-m takes 256, 512, 1024, 2048 or 4096, not '%s'", text);
}

static int take_flag(void *context, int flag)
{
	struct options *options = context;
	struct test *test = &options->test;

	switch (flag) {
	case 'c':
		return parse_name("-c", optarg, service_names, &test->service);
	case 's':
		options->size_given = true;
		return parse_size("-s", optarg, MAX_SIZE, &test->size);
	case 'n':
		return parse_count("-n", optarg, 1, MAX_ITERATIONS, &test->iterations);
	case 'D':
		return parse_seconds("-D", optarg, &test->nanoseconds);
	case 'q':
		return parse_positive("-q", optarg, MAX_QPS, &test->qps);
	case 't':
		return parse_positive("-t", optarg, MAX_DEPTH, &test->depth);
	case 'm':
		return parse_mtu(optarg, &test->mtu);
	case 'a':
		options->all_sizes = true;
		return 0;
	case 'b':
		test->both_ways = true;
		return 0;
	case 'e':
		test->events = true;
		return 0;
	case FLAG_SRQ:
		test->srq = true;
		return 0;
	case FLAG_OP:
		return parse_name("--op", optarg, op_names, &test->op);
	case FLAG_VERIFY:
		test->verify = true;
		return 0;
	case FLAG_LINK:
		options->link_given = true;
		return parse_name("--link", optarg, link_names, &options->link);
	case FLAG_SERVER:
		options->server = true;
		options->address_text = optarg;
		return 0;
	default:
		abort();
	}
}

static int check_combination(const struct options *options)
{
	const struct test *test = &options->test;

	if (test->iterations && test->nanoseconds)
		return fail_usage("give -n or -D, not both");
	if (options->size_given && options->all_sizes)
		return fail_usage("give -s or -a, not both");
	if (options->link_given && options->common.device.port)
		return fail_usage("give --link or --port, not both");
	if (test->kind == TEST_LAT && (test->both_ways || test->depth))
		return fail_usage("%s is for dpv bw: dpv lat has one message in flight",
				  test->both_ways ? "-b" : "-t");
	return 0;
}

static int check_operation(const struct test *test)
{
	static const char *const choices[] = { "send", "send or write", "send, write or read" };
	const char *name = service_name(test->service);
	enum test_op last = services[test->service].last_op;

	if (test->op > last && last < ARRAY_SIZE(choices))
		return fail_usage("%s has no --op %s: choose %s", name, op_name(test->op),
				  choices[last]);
	if (test->srq && test->service == SERVICE_RD)
		return fail_usage("RD has no --srq: each QP has its own receives");
	if (test->srq && test->op != OP_SEND)
		return fail_usage("--srq is for --op send, whose data lands in receives");
	if (test->events && test_spins_on_memory(test))
		return fail_usage(
			"-e has nothing to wait for in %s's WRITE latency, where the peer "
			"gets no completion",
			name);
	return 0;
}

static int check_size(const struct test *test)
{
	if (test_is_atomic(test) && test->size != ATOMIC_SIZE)
		return fail_usage("--op %s acts on 8 bytes, and no other size", op_name(test->op));
	if (test_spins_on_memory(test) && !test->size)
		return fail_usage("WRITE latency needs at least 1 byte, for the peer to wait on");
	return 0;
}

static int choose_sizes(struct options *options)
{
	struct test *test = &options->test;

	if (options->all_sizes)
		test->size = 2;
	else if (!options->size_given && test_is_atomic(test))
		test->size = ATOMIC_SIZE;
	else if (!options->size_given)
		test->size = test->kind == TEST_BW ? 64 * KIB : 64;
	options->last_size = options->all_sizes ? 8 * MIB : test->size;
	return check_size(test);
}

static int check_transmit_only(const struct test *test)
{
	const char *needy = test->verify ? "--verify" : test->both_ways ? "-b" : NULL;

	if (test->kind == TEST_LAT)
		needy = "dpv lat";
	if (test->srq)
		needy = "--srq";
	return needy ? fail_usage("%s needs a peer, and net_null has none", needy) : 0;
}

static int choose_address(struct options *options)
{
	if (options->link_given)
		return fail_usage(
			"--link is for a peer that dpv starts: between hosts, give --port");
	options->link = LINK_REMOTE;
	options->address.port = DEFAULT_PORT;
	if (!options->address_text)
		return 0;
	return parse_host_port(options->address_text, DEFAULT_PORT, &options->address);
}

static int choose_link(struct options *options)
{
	const char *port = options->common.device.port;
	struct word name = word_of(port ? port : "");

	if (options->server || options->address_text)
		return choose_address(options);
	if (options->link_given || !port)
		return 0;
	if (!word_skip(&name, "net_null"))
		return fail_usage(
			"the port '%s' (--port or DPV_PORT) needs a peer: give its address, "
			"or --server, or a --link",
			port);
	options->link = LINK_NULL;
	return test_is_reliable(&options->test) ? 0 : check_transmit_only(&options->test);
}

int options_parse(struct options *options, enum test_kind kind, int argc, char **argv)
{
	static const struct syntax syntax = { short_flags, long_flags, take_flag };

	*options = (struct options){ .test = { .kind = kind, .qps = 1 } };
	if (read_flags(&syntax, &options->common, options, argc, argv))
		return -1;
	if (options->common.help || options->common.version)
		return 0;
	if (optind < argc && !options->address_text)
		options->address_text = argv[optind++];
	if (optind < argc)
		return fail_usage("unexpected '%s': give one address", argv[optind]);
	if (check_combination(options) || check_operation(&options->test) ||
	    choose_sizes(options) || device_config_from_environment(&options->common.device))
		return -1;
	options->test.lossy = options->common.device.faults != NULL;
	return choose_link(options);
}

static bool is_in_range(const struct test *test, uint32_t mtu)
{
	return test->service < SERVICES && test->op <= OP_CMP_SWAP && test->size <= MAX_SIZE &&
	       test->iterations <= MAX_ITERATIONS && !test->iterations != !test->nanoseconds &&
	       test->qps && test->qps <= MAX_QPS && test->depth && test->depth <= MAX_DEPTH &&
	       test->mtu >= DPV_MTU_256 && test->mtu <= mtu &&
	       (!test_is_one_packet(test) || test->size <= DPV_MTU_BYTES(test->mtu)) &&
	       (test->kind == TEST_BW || (test->depth == 1 && !test->both_ways));
}

int options_check_received(const struct test *test, enum test_kind kind, uint32_t mtu)
{
	if (test->kind != kind || !is_in_range(test, mtu))
		return fail("the client described a test that is out of range");
	return check_operation(test) || check_size(test) ? -1 : 0;
}

int options_sizes(const struct options *options, uint32_t mtu, uint64_t *first, uint64_t *last)
{
	uint64_t limit = test_is_one_packet(&options->test) ? DPV_MTU_BYTES(mtu) : MAX_SIZE;

	if (options->size_given && options->test.size > limit)
		return fail_usage("a SEND on %s is one packet, so -s may not exceed the MTU of %u",
				  service_name(options->test.service), DPV_MTU_BYTES(mtu));
	*first = min(options->test.size, limit);
	*last = min(options->last_size, limit);
	return 0;
}

/* Enough for a steady figure, in well under a second on memif. */
static uint64_t default_iterations(const struct test *test)
{
	uint64_t size = max(test->size, 1);
	uint64_t total = test->kind == TEST_BW ? min(2 * GIB / size, 1000000)
					       : min(256 * MIB / size, 100000);

	return max(total / test->qps, 2);
}

/* Twice the RC window of 256 packets, so that the send queue never runs dry. */
static uint32_t default_depth(const struct test *test)
{
	uint64_t total = clamp(2 * MIB / max(test->size, 1), 2, 512);
	uint64_t least = clamp(MIB / test->qps, 2, 32);

	/* QPs share that, but keep enough to post in lists unless there are very many. */
	return max(total / test->qps, min(total, least));
}

struct test options_test(const struct options *options, uint64_t size)
{
	struct test test = options->test;

	test.size = size;
	if (!test.iterations && !test.nanoseconds)
		test.iterations = default_iterations(&test);
	if (!test.depth)
		test.depth = test.kind == TEST_BW ? default_depth(&test) : 1;
	return test;
}
