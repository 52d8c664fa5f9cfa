/* SPDX-License-Identifier: BSD-3-Clause */
/* One XRC connection reaches the SRQs of two processes, of which only one has a QP. */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <dpverbs/verbs.h>

#define CHECK(ok) ((ok) ? (void)0 : errx(1, "%s: %s", #ok, dpv_last_error()))

enum { RECEIVERS = 2, SIZE = 64 };

static struct dpv_device *device;
static struct dpv_pd *pd;
static struct dpv_cq *cq;

/* All three processes are on the host link. */
static void open_device(void)
{
	CHECK(device = dpv_open_device(NULL));
	CHECK(pd = dpv_alloc_pd(device));
	CHECK(cq = dpv_create_cq(device, NULL));
}

static void close_device(void)
{
	CHECK(!dpv_destroy_cq(cq) && !dpv_dealloc_pd(pd) && !dpv_close_device(device));
}

static void tell(int fd, const void *data, ssize_t size)
{
	if (send(fd, data, size, MSG_NOSIGNAL) != size)
		errx(1, "another process has failed");
}

static void hear(int fd, void *data, ssize_t size)
{
	if (recv(fd, data, size, MSG_WAITALL) != size)
		errx(1, "another process has failed");
}

static void connect_to(int fd, struct dpv_qp *qp)
{
	struct dpv_endpoint ours, theirs;

	CHECK(!dpv_query_endpoint(qp, &ours));
	tell(fd, &ours, sizeof(ours));
	hear(fd, &theirs, sizeof(theirs));
	CHECK(!dpv_connect_qp(qp, &theirs, NULL, 0));
}

/* A receiver polls until the sender closes its socket, since the target must serve until then. */
static void print_messages(int fd, const char *inbox)
{
	struct dpv_wc wc;
	char byte;

	for (bool is_over = false; !is_over;) {
		is_over = recv(fd, &byte, 1, MSG_DONTWAIT) == 0;
		if (dpv_poll_cq(cq, 1, &wc) == 1 && wc.status == DPV_WC_SUCCESS)
			printf("SRQ %u got \"%.*s\" through QP %u\n", wc.srq_num, (int)wc.byte_len,
			       inbox, wc.qp_num);
	}
}

static _Noreturn void be_receiver(int fd, FILE *domain, bool has_target)
{
	struct dpv_qp_init_attr init = { .qp_type = DPV_QPT_XRC_RECV };
	struct dpv_qp *target = NULL;
	struct dpv_srq *srq;
	struct dpv_mr *mr;

	/* Processes that name the same file share a domain. */
	open_device();
	CHECK(init.xrcd = dpv_open_xrcd(device, fileno(domain)));
	CHECK(srq = dpv_create_srq(pd, &(struct dpv_srq_init_attr){ .xrcd = init.xrcd, .cq = cq }));
	CHECK(mr = dpv_alloc_mr(pd, SIZE, DPV_ACCESS_LOCAL_WRITE));

	struct dpv_sge into = { dpv_mr_iova(mr), SIZE, dpv_mr_lkey(mr) };
	uint32_t srq_num = dpv_srq_num(srq);

	CHECK(!dpv_post_srq_recv(srq, &(struct dpv_recv_wr){ .sg_list = &into, .num_sge = 1 },
				 NULL));
	if (has_target) {
		CHECK(target = dpv_create_qp(NULL, &init));
		connect_to(fd, target);
	}
	tell(fd, &srq_num, sizeof(srq_num));
	print_messages(fd, dpv_mr_addr(mr));

	CHECK(!target || !dpv_destroy_qp(target));
	CHECK(!dpv_destroy_srq(srq) && !dpv_close_xrcd(init.xrcd) && !dpv_dereg_mr(mr));
	close_device();
	exit(0);
}

/* Each request names an SRQ, and the target passes it to that SRQ's process. */
static void send_to(struct dpv_qp *qp, uint32_t srq_num, const char *text)
{
	struct dpv_sge sge = { .addr = (uintptr_t)text, .length = strlen(text) };
	struct dpv_send_wr wr = { .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = DPV_WR_SEND,
				  .send_flags = DPV_SEND_INLINE | DPV_SEND_SIGNALED,
				  .wr.xrc.remote_srqn = srq_num };
	struct dpv_wc wc;
	int count;

	CHECK(!dpv_post_send(qp, &wr, NULL));
	while ((count = dpv_poll_cq(cq, 1, &wc)) == 0)
		;
	CHECK(count == 1);
	if (wc.status != DPV_WC_SUCCESS)
		errx(1, "a work request ended in %s", dpv_wc_status_str(wc.status));
}

static void be_sender(const int fds[RECEIVERS])
{
	static const char *const texts[RECEIVERS] = { "one", "two" };
	struct dpv_qp_init_attr init = { .qp_type = DPV_QPT_XRC_SEND };
	struct dpv_qp *qp;
	uint32_t srq_num;

	open_device();
	init.send_cq = cq;
	CHECK(qp = dpv_create_qp(pd, &init));
	connect_to(fds[0], qp);
	for (int i = 0; i < RECEIVERS; i++) {
		hear(fds[i], &srq_num, sizeof(srq_num));
		send_to(qp, srq_num, texts[i]);
	}
	CHECK(!dpv_destroy_qp(qp));
	close_device();
}

int main(void)
{
	FILE *domain = tmpfile();
	int fds[RECEIVERS], pair[2], status, failures = 0;

	for (int i = 0; i < RECEIVERS; i++) {
		pid_t pid = domain && !socketpair(AF_UNIX, SOCK_STREAM, 0, pair) ? fork() : -1;

		if (pid < 0)
			err(1, "cannot start a receiver");
		fds[i] = pair[0];
		for (int earlier = 0; !pid && earlier <= i; earlier++)
			close(fds[earlier]);
		if (!pid)
			be_receiver(pair[1], domain, i == 0);
		close(pair[1]);
	}
	be_sender(fds);
	for (int i = 0; i < RECEIVERS; i++) {
		close(fds[i]);
		failures += wait(&status) < 0 || status;
	}
	return failures != 0;
}
