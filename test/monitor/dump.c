/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP's last events, and captures that start and stop. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "reading.h"

static unsigned int occurrences(const char *text, const char *words)
{
	unsigned int count = 0;

	for (; (text = strstr(text, words)); text++)
		count++;
	return count;
}

Test(dump, plain_traffic_leaves_no_event)
{
	struct pair pair = pair_open((struct setup){ 0 });

	assert_ok(post(&pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 8));
	expect_status(&pair.a, DPV_WC_SUCCESS);
	assert_has(dump_of(pair.b.qp), "events: none\n");
	pair_close(&pair);
}

Test(dump, it_is_cut_as_snprintf_would)
{
	struct pair pair = pair_open((struct setup){ .unconnected = true });
	int length = (int)strlen(dump_of(pair.a.qp));
	char text[8] = "xxxxxxx";

	cr_assert_eq(dpv_dump_qp(pair.a.qp, NULL, 0), length);
	cr_assert_eq(dpv_dump_qp(pair.a.qp, text, 6), length);
	cr_assert(!memcmp(text, "RC QP\0x", 7));
	assert_fails(dpv_dump_qp(pair.a.qp, NULL, 1), EINVAL, "NULL");
	assert_fails(dpv_dump_eec(NULL, text, 1), EINVAL, "NULL");
	pair_close(&pair);
}

Test(dump, a_long_cycle_of_refusals_takes_few_lines)
{
	struct pair pair = pair_open((struct setup){ 0 });
	const char *text;

	assert_ok(post(&pair.a, &pair.b, DPV_WR_SEND, 0, 8));
	await_counter(pair.a.device, "rx_rnr_naks", 40);
	text = dump_of(pair.a.qp);
	cr_assert_eq(occurrences(text, "  rx_rnr_naks x4"), 1, "%s", text);
	cr_assert_eq(occurrences(text, "  retransmits x"), 1, "%s", text);
	assert_has(text, "ACKNOWLEDGE (0x11) from 127.0.0.1");
	assert_has(text, "syndrome 0x26");
	pair_close(&pair);
}

static void send_with_qkey(struct pair *pair, uint32_t qkey)
{
	struct work work;

	prepare(&work, &pair->a, &pair->b, DPV_WR_SEND, 0, 8);
	work.wr.wr.ud.remote_qkey = qkey;
	assert_ok(submit(&pair->a, &work));
	expect_status(&pair->a, DPV_WC_SUCCESS);
	settle(pair->a.device);
}

Test(dump, it_has_the_latest_sixteen_events_oldest_first)
{
	const struct setup setup = { .qp.qp_type = DPV_QPT_UD };
	struct pair pair = pair_open(setup);
	const char *text;

	for (uint32_t qkey = 0x101; qkey <= 0x109; qkey++) {
		assert_ok(set_state(pair.b.qp, DPV_QPS_RESET));
		end_start(&pair.b, &setup);
		send_with_qkey(&pair, qkey);
	}
	text = dump_of(pair.b.qp);
	cr_assert_eq(occurrences(text, "  rx_bad_qkey: SEND_ONLY (0x64)"), 8, "%s", text);
	cr_assert_eq(occurrences(text, "  reset\n"), 8, "%s", text);
	assert_has(text, "rx_bad_qkey=9");
	assert_has(text, "Q_Key 0x102\n");
	cr_assert_str_eq(text + strlen(text) - strlen("Q_Key 0x109\n"), "Q_Key 0x109\n");
	pair_close(&pair);
}

Test(dump, an_srd_send_that_fails_is_an_event)
{
	struct pair pair = pair_open((struct setup){ .qp.qp_type = DPV_QPT_SRD });
	struct work work;

	prepare(&work, &pair.a, &pair.b, DPV_WR_RDMA_WRITE, 0, 8);
	aim(&work, 8, 0x1234);
	assert_ok(submit(&pair.a, &work));
	expect_status(&pair.a, DPV_WC_REM_ACCESS_ERR);
	assert_has(dump_of(pair.a.qp), "a send ended in REM_ACCESS_ERR");
	pair_close(&pair);
}

Test(dump, an_ee_context_names_its_peer)
{
	struct pair pair = pair_open((struct setup){ .qp.qp_type = DPV_QPT_RD });
	char text[1024], expected[64];

	cr_assert_gt(dpv_dump_eec(pair.a.eec, text, sizeof(text)), 0);
	snprintf(expected, sizeof(expected), "EEC QP 0x%06x (to QP 0x%06x ",
		 dpv_eec_num(pair.a.eec), dpv_eec_num(pair.b.eec));
	assert_has(text, expected);
	pair_close(&pair);
}

static void write_text(struct pair *pair, const char *text)
{
	snprintf((char *)pair->a.bytes, 16, "%s", text);
	assert_ok(post(&pair->a, &pair->b, DPV_WR_RDMA_WRITE, 0, 16));
	expect_status(&pair->a, DPV_WC_SUCCESS);
}

static bool file_has(int fd, const char *text)
{
	char bytes[4096];
	ssize_t length = pread(fd, bytes, sizeof(bytes), 0);

	return memmem(bytes, length, text, strlen(text));
}

Test(dump, a_capture_has_the_frames_from_its_start_to_its_stop)
{
	struct pair pair = pair_open((struct setup){ .device = { .progress = DPV_PROGRESS_AUTO,
								 .workers = 2,
								 .faults = "seed=1",
								 .log = "error" } });
	struct dpv_device *device = pair.a.device;
	int fd = memfd_create("capture", 0);
	double limit = seconds() + PATIENCE_SECONDS;
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	assert_fails(dpv_stop_capture(device), ENOENT, "not running");
	assert_fails(dpv_start_capture(device, "/nonexistent/x"), ENOENT, "/nonexistent/x");
	write_text(&pair, "before");
	assert_ok(dpv_start_capture(device, path));
	write_text(&pair, "during");
	while (!file_has(fd, "during") && !usleep(1000))
		cr_assert_lt(seconds(), limit, "an idle device never wrote its capture out");
	assert_fails(dpv_start_capture(device, path), EBUSY, "already");
	assert_ok(dpv_stop_capture(device));
	write_text(&pair, "after");
	cr_assert(file_has(fd, "during") && !file_has(fd, "before") && !file_has(fd, "after"));
	assert_ok(dpv_start_capture(device, path));
	write_text(&pair, "until closed");
	pair_close(&pair);
	cr_assert(file_has(fd, "until closed") && !file_has(fd, "during"));
}
