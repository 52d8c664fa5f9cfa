/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/roles.h"

#include "cli/util.h"
#include "perf/report.h"

static int measure_with_server(struct end *end, const struct test *test, struct result *result)
{
	struct message message = { .type = MSG_TEST };

	if (end_is_alone(end))
		return measure(end, test, result);
	message.test = *test;
	if (channel_send(&end->channel, &message) || measure(end, test, result) ||
	    end_expect(end, MSG_TALLY, &message))
		return -1;
	result_merge(result, test, &message.tally);
	return 0;
}

static int choose_mtu(const struct end *end, const struct test *test, uint32_t *mtu)
{
	bool datagrams = test_has(test, DATAGRAMS);
	/* Only a path may exceed its port's MTU, within a host whose shared port has less. */
	uint32_t largest = datagrams ? min(end->mtu, end->port.active_mtu) : end->mtu;

	*mtu = test->mtu ? test->mtu : largest;
	if (*mtu > largest)
		return fail_usage("-m %u is too large for %s, which carries at most %u",
				  DPV_MTU_BYTES(*mtu),
				  end_is_remote(end) ? "the path" : end_link_name(end),
				  DPV_MTU_BYTES(largest));
	if (*mtu < largest && datagrams && test->op != OP_SEND)
		return fail_usage("-m cannot change %s's --op %s, which uses the port's MTU of %u",
				  service_name(test->service), op_name(test->op),
				  DPV_MTU_BYTES(largest));
	return 0;
}

static int run_test(struct end *end, const struct test *test, bool json)
{
	struct result result = { 0 };
	int failed;

	failed = flush_output() || measure_with_server(end, test, &result);
	if (json && result.started)
		report_json(end, test, &result, failed ? failure_text() : NULL);
	else if (!failed)
		report_row(end, test, &result);
	return flush_output() || failed ? -1 : 0;
}

int client_run(struct end *end, const struct options *options)
{
	uint32_t mtu;
	uint64_t first, last;

	if (choose_mtu(end, &options->test, &mtu) || options_sizes(options, mtu, &first, &last))
		return -1;
	for (uint64_t size = first; size <= last; size = max(2 * size, 1)) {
		struct test test = options_test(options, size);

		test.mtu = mtu;
		test.lossy |= end->peer_is_lossy;
		if (!options->common.json && size == first)
			report_heading(end, &test);
		if (run_test(end, &test, options->common.json))
			return -1;
	}
	if (end_is_alone(end))
		return 0;
	return channel_send(&end->channel, &(struct message){ .type = MSG_QUIT });
}

int server_run(struct end *end, enum test_kind kind)
{
	struct message message;
	struct result result;

	while (!end_receive(end, &message)) {
		if (message.type == MSG_QUIT)
			return 0;
		if (message.type != MSG_TEST)
			return fail("the peer sent control message %u between tests", message.type);
		if (options_check_received(&message.test, kind, end->mtu) ||
		    measure(end, &message.test, &result))
			break;
		message.type = MSG_TALLY;
		message.tally = result.tally;
		if (channel_send(&end->channel, &message))
			break;
	}
	return -1;
}
