/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive messages in a completion queue's callback, while the main thread sleeps. */
#include <err.h>
#include <errno.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>

#include <dpverbs/verbs.h>

#define CHECK(ok) ((ok) ? (void)0 : errx(1, "%s: %s", #ok, dpv_last_error()))

enum { SIZE = 64, MESSAGES = 3 };

struct listener {
	struct dpv_qp *qp;
	struct dpv_mr *mr;
	sem_t heard;
};

static void post_receive(const struct listener *bob)
{
	struct dpv_sge into = { (uintptr_t)dpv_mr_addr(bob->mr), SIZE, dpv_mr_lkey(bob->mr) };
	struct dpv_recv_wr wr = { .sg_list = &into, .num_sge = 1 };

	CHECK(!dpv_post_recv(bob->qp, &wr, NULL));
}

/* This runs on a thread of the library's, and may call verbs. */
static void on_completion(struct dpv_cq *cq, void *context)
{
	struct listener *bob = context;
	struct dpv_wc wc;
	int count;

	/* Arm, and then drain: the other way round, a completion in between would go unnoticed. */
	CHECK(!dpv_req_notify_cq(cq, 0));
	while ((count = dpv_poll_cq(cq, 1, &wc)) == 1) {
		if (wc.status != DPV_WC_SUCCESS)
			errx(1, "a work request ended in %s", dpv_wc_status_str(wc.status));
		printf("the callback got \"%.*s\"\n", (int)wc.byte_len,
		       (char *)dpv_mr_addr(bob->mr));
		post_receive(bob);
		sem_post(&bob->heard);
	}
	CHECK(count == 0);
}

static void say(struct dpv_qp *qp, const char *text)
{
	struct dpv_sge sge = { .addr = (uintptr_t)text, .length = strlen(text) };
	struct dpv_send_wr wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = DPV_WR_SEND,
		.send_flags = DPV_SEND_INLINE,
	};

	CHECK(!dpv_post_send(qp, &wr, NULL));
}

int main(void)
{
	static const char *const words[MESSAGES] = { "one", "two", "three" };
	/* Not the variable's choice: under "caller", nothing would move while we sleep. */
	struct dpv_device_config config = { .progress = DPV_PROGRESS_AUTO };
	struct listener bob;
	struct dpv_cq_init_attr cq_attr = { .callback = on_completion, .cq_context = &bob };
	struct dpv_device *device;
	struct dpv_pd *pd;
	struct dpv_cq *cq;
	struct dpv_qp *alice;
	struct dpv_endpoint alice_end, bob_end;

	sem_init(&bob.heard, 0, 0);
	CHECK(device = dpv_open_device(&config));
	CHECK(pd = dpv_alloc_pd(device));
	CHECK(bob.mr = dpv_alloc_mr(pd, SIZE, DPV_ACCESS_LOCAL_WRITE));
	CHECK(cq = dpv_create_cq(device, &cq_attr));
	CHECK(alice = dpv_create_qp(pd, &(struct dpv_qp_init_attr){ .send_cq = cq }));
	CHECK(bob.qp = dpv_create_qp(pd, &(struct dpv_qp_init_attr){ .send_cq = cq }));
	CHECK(!dpv_query_endpoint(alice, &alice_end) && !dpv_query_endpoint(bob.qp, &bob_end));
	CHECK(!dpv_connect_qp(alice, &bob_end, NULL, 0));
	CHECK(!dpv_connect_qp(bob.qp, &alice_end, NULL, 0));

	post_receive(&bob);
	CHECK(!dpv_req_notify_cq(cq, 0));
	for (int i = 0; i < MESSAGES; i++) {
		/* Unsignalled, so the callback sees only Bob's receives, and any failure. */
		say(alice, words[i]);
		while (sem_wait(&bob.heard) && errno == EINTR)
			;
	}

	/* Destroying the CQ waits for its callback to return. */
	CHECK(!dpv_destroy_qp(alice) && !dpv_destroy_qp(bob.qp) && !dpv_destroy_cq(cq));
	CHECK(!dpv_dereg_mr(bob.mr) && !dpv_dealloc_pd(pd) && !dpv_close_device(device));
	sem_destroy(&bob.heard);
	return 0;
}
