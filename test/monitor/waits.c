/* SPDX-License-Identifier: BSD-3-Clause */
/* What a QP says that it is waiting for. */
#include <unistd.h>

#include "reading.h"

/* A device that is kept off its CPU after a step says that it waits for the next. */
static void expect_wait(const struct end *end, const char *words)
{
	const char *text;

	do {
		dpv_progress(end->device);
		text = dump_of(end->qp);
	} while (strstr(text, "the application to poll"));
	assert_has(text, words);
}

#define WAITS_FOR "\nwaiting for: "

static const struct setup patient = { .attr.max_rd_atomic = 1,
				      .mask = DPV_QP_TIMEOUT | DPV_QP_MAX_QP_RD_ATOMIC };

Test(waits, for_the_application)
{
	struct pair pair = pair_open((struct setup){ .unconnected = true });

	expect_wait(&pair.a, WAITS_FOR "the application to take it to RTR");
	ends_connect(&pair.a, &pair.b, &(struct setup){ 0 });
	expect_wait(&pair.a, WAITS_FOR "nothing");
	usleep(110000);
	assert_has(dump_of(pair.a.qp), WAITS_FOR "the application to poll");
	assert_ok(set_state(pair.a.qp, DPV_QPS_SQD));
	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 8));
	expect_wait(&pair.a, WAITS_FOR "the application to take it from SQD");
	expect_wait(&pair.a, "posted: 1 sends, 0 receives");
	assert_ok(set_state(pair.a.qp, DPV_QPS_ERR));
	expect_wait(&pair.a, "\nerror: the application moved");
	pair_close(&pair);
}

Test(waits, for_a_receive_until_there_is_one)
{
	static const enum dpv_qp_type types[] = { DPV_QPT_RC, DPV_QPT_XRC_SEND, DPV_QPT_RD,
						  DPV_QPT_SRD };

	for (size_t i = 0; i < COUNT(types); i++) {
		struct pair pair = pair_open((struct setup){ .qp.qp_type = types[i] });

		assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 8));
		await_counter(pair.a.device, "rx_rnr_naks", 1);
		while (counter(pair.a.device, "rx_rnr_naks") < 4) {
			expect_wait(&pair.a, WAITS_FOR "the peer to post a receive");
			if (types[i] == DPV_QPT_RC || types[i] == DPV_QPT_SRD)
				expect_wait(&pair.b, WAITS_FOR "the application to post a receive");
		}
		assert_ok(post_receive(&pair.b, 0, GRH + 8));
		expect_status(&pair.a, DPV_WC_SUCCESS);
		expect_wait(&pair.a, WAITS_FOR "nothing");
		expect_wait(&pair.b, WAITS_FOR "nothing");
		pair_close(&pair);
	}
}

Test(waits, for_a_mac)
{
	struct end end = open_deserted(patient, false);

	expect_wait(&end, WAITS_FOR "nothing");
	assert_ok(post(&end, &end, DPV_WR_SEND, 0, 8));
	expect_wait(&end, WAITS_FOR "its next hop to answer ARP");
	close_deserted(&end);
}

static void expect_second_to_wait(enum dpv_wr_opcode opcode, unsigned int flags, const char *words)
{
	struct end end = open_deserted(patient, true);
	struct work work;

	assert_ok(post(&end, &end, DPV_WR_RDMA_READ, 0, 8));
	expect_wait(&end, WAITS_FOR "the peer to answer what was sent\n");
	prepare(&work, &end, &end, opcode, 0, 8);
	work.wr.send_flags |= flags;
	assert_ok(submit(&end, &work));
	expect_wait(&end, words);
	close_deserted(&end);
}

Test(waits, behind_a_read)
{
	expect_second_to_wait(DPV_WR_RDMA_READ, 0, WAITS_FOR "answers, since max_rd_atomic");
	expect_second_to_wait(DPV_WR_RDMA_WRITE, DPV_SEND_FENCE, WAITS_FOR "earlier requests");
}

Test(waits, for_the_window)
{
	struct setup setup = patient;
	struct end end;

	setup.bytes = 1 << 24;
	end = open_deserted(setup, true);
	assert_ok(post(&end, &end, DPV_WR_RDMA_WRITE, 0, setup.bytes));
	settle(end.device);
	expect_wait(&end, WAITS_FOR "answers, since its congestion window");
	close_deserted(&end);
}

Test(waits, for_a_resend_to_be_answered)
{
	struct end end = open_deserted((struct setup){ 0 }, true);

	assert_ok(post(&end, &end, DPV_WR_RDMA_WRITE, 0, 8));
	await_counter(end.device, "timeouts", 1);
	expect_wait(&end, WAITS_FOR "the peer to answer what was sent again");
	close_deserted(&end);
}
