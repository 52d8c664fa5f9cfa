/* SPDX-License-Identifier: BSD-3-Clause */
#include "echo.h"

#include <stdlib.h>

/* Each message is several packets at any MTU. A server has a second buffer for each in flight. */
enum { WORDS = 1100, SIZE = WORDS * sizeof(uint64_t), IN_FLIGHT = 4, BUFFERS = 2 * IN_FLIGHT };

struct completions completions_create(struct dpv_device *device)
{
	struct dpv_cq_init_attr attr = { .channel = dpv_create_comp_channel(device) };
	struct dpv_cq *cq = dpv_create_cq(device, &attr);

	CHECK(attr.channel && cq);
	return (struct completions){ attr.channel, cq };
}

struct dpv_wc completions_await(const struct completions *completions)
{
	struct dpv_wc wc;
	struct dpv_cq *cq;
	int count;

	while (!(count = dpv_poll_cq(completions->cq, 1, &wc))) {
		CHECK(!dpv_req_notify_cq(completions->cq, 0));
		count = dpv_poll_cq(completions->cq, 1, &wc);
		if (count)
			break;
		CHECK(!dpv_get_cq_event(completions->channel, &cq, -1));
	}
	CHECK(count == 1);
	return wc;
}

static uint64_t *buffer(const struct echo *echo, uint64_t index)
{
	return (uint64_t *)dpv_mr_addr(echo->mr) + index * WORDS;
}

static void post_receive(struct echo *echo, uint64_t index)
{
	struct dpv_sge sge = { (uintptr_t)buffer(echo, index), SIZE, dpv_mr_lkey(echo->mr) };
	struct dpv_recv_wr wr = { .wr_id = index, .sg_list = &sge, .num_sge = 1 };

	CHECK(!dpv_post_recv(echo->qp, &wr, NULL));
}

static void post_send(struct echo *echo, uint64_t index)
{
	struct dpv_sge sge = { (uintptr_t)buffer(echo, index), SIZE, dpv_mr_lkey(echo->mr) };
	struct dpv_send_wr wr = {
		.wr_id = index, .sg_list = &sge, .num_sge = 1, .opcode = DPV_WR_SEND
	};

	CHECK(!dpv_post_send(echo->qp, &wr, NULL));
}

struct echo *echo_create(struct dpv_device *device, struct dpv_pd *pd, struct dpv_cm_id *id)
{
	struct dpv_qp_init_attr attr = { .sq_sig_all = 1 };
	struct echo *echo = calloc(1, sizeof(*echo));

	CHECK(echo);
	echo->id = id;
	echo->salt = (uint64_t)arc4random() << 32;
	echo->completions = completions_create(device);
	attr.send_cq = echo->completions.cq;
	CHECK(echo->qp = dpv_cm_create_qp(id, pd, &attr));
	CHECK(echo->mr = dpv_alloc_mr(pd, (size_t)(BUFFERS + IN_FLIGHT) * SIZE,
				      DPV_ACCESS_LOCAL_WRITE));
	for (uint64_t index = 0; index < BUFFERS; index++)
		post_receive(echo, index);
	return echo;
}

static void *serve(void *argument)
{
	struct echo *echo = argument;
	struct dpv_wc wc;

	while ((wc = completions_await(&echo->completions)).status == DPV_WC_SUCCESS)
		(wc.opcode & DPV_WC_RECV ? post_send : post_receive)(echo, wc.wr_id);
	return echo;
}

void echo_serve(struct echo *echo)
{
	CHECK(!pthread_create(&echo->thread, NULL, serve, echo));
}

static uint64_t word_of(const struct echo *echo, uint64_t message, unsigned int word)
{
	return (echo->salt + message * WORDS + word) * UINT64_C(0x9e3779b97f4a7c15);
}

static void send_message(struct echo *echo, uint64_t message)
{
	uint64_t index = BUFFERS + message % IN_FLIGHT;

	for (unsigned int word = 0; word < WORDS; word++)
		buffer(echo, index)[word] = word_of(echo, message, word);
	post_send(echo, index);
}

static void take_echo(struct echo *echo, const struct dpv_wc *wc)
{
	uint64_t message = echo->verified;
	bool is_right = wc->byte_len == SIZE;

	for (unsigned int word = 0; word < WORDS; word++)
		is_right &= buffer(echo, wc->wr_id)[word] == word_of(echo, message, word);
	if (is_right)
		echo->verified++;
	else
		echo->failure = "wrong data";
	post_receive(echo, wc->wr_id);
}

static void *stream(void *argument)
{
	struct echo *echo = argument;
	uint64_t sent = 0, completed = 0;

	while (!echo->failure) {
		uint64_t done = completed < echo->verified ? completed : echo->verified;
		struct dpv_wc wc;

		while (!echo->must_stop && sent - done < IN_FLIGHT)
			send_message(echo, sent++);
		if (done == sent)
			break;
		wc = completions_await(&echo->completions);
		if (wc.status != DPV_WC_SUCCESS)
			echo->failure = dpv_wc_status_str(wc.status);
		else if (wc.opcode & DPV_WC_RECV)
			take_echo(echo, &wc);
		else
			completed++;
	}
	return NULL;
}

void echo_start(struct echo *echo)
{
	CHECK(!pthread_create(&echo->thread, NULL, stream, echo));
}

void echo_stop(struct echo *echo)
{
	echo->must_stop = true;
	CHECK(!pthread_join(echo->thread, NULL));
}
