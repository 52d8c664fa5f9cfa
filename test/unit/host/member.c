/* SPDX-License-Identifier: BSD-3-Clause */
#include "member.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t fork_child(void)
{
	pid_t pid;

	own_host_link();
	pid = fork();
	cr_assert_geq(pid, 0);
	if (!pid)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pid;
}

int await_child(pid_t pid)
{
	int status;

	cr_assert_eq(waitpid(pid, &status, 0), pid);
	return status;
}

static bool trade(int fd, struct dpv_qp *qp, const struct dpv_mr *mr, uint8_t timeout,
		  struct offer *theirs)
{
	struct offer ours = { .addr = dpv_mr_iova(mr), .rkey = dpv_mr_rkey(mr) };
	char connected;

	return !dpv_query_endpoint(qp, &ours.endpoint) && write(fd, &ours, sizeof(ours)) > 0 &&
	       read(fd, theirs, sizeof(*theirs)) > 0 &&
	       !dpv_connect_qp(qp, &theirs->endpoint, &(struct dpv_qp_attr){ .timeout = timeout },
			       DPV_QP_TIMEOUT) &&
	       write(fd, "", 1) > 0 && read(fd, &connected, 1) > 0;
}

static void write_for_ever(struct dpv_qp *qp, struct dpv_cq *cq, const struct dpv_mr *mr,
			   const struct offer *to)
{
	struct dpv_sge sge = { dpv_mr_iova(mr), MEMBER_BYTES / 4, dpv_mr_lkey(mr) };
	struct dpv_send_wr wr = { .sg_list = &sge,
				  .num_sge = 1,
				  .send_flags = DPV_SEND_SIGNALED,
				  .wr.rdma = { to->addr, to->rkey } };
	struct dpv_wc wc;

	fill_pattern(dpv_mr_addr(mr), sge.length, 99);
	for (;;) {
		dpv_post_send(qp, &wr, NULL);
		dpv_poll_cq(cq, 1, &wc);
	}
}

/* Criterion's assertions do not work in a child, so its failure is the parent's short read. */
static _Noreturn void be_member(int fd, uint8_t timeout, struct member_setup setup)
{
	struct dpv_device *device = dpv_open_device(&setup.device);
	struct dpv_pd *pd = dpv_alloc_pd(device);
	struct dpv_mr *mr = dpv_alloc_mr(pd, MEMBER_BYTES, ALL_ACCESS);
	struct dpv_cq *cq = dpv_create_cq(device, NULL);
	/* With several workers, this one takes the first, which receives. */
	struct dpv_qp *spare = dpv_create_qp(
		pd, &(struct dpv_qp_init_attr){ .send_cq = dpv_create_cq(device, NULL) });
	struct dpv_qp *qp = dpv_create_qp(pd, &(struct dpv_qp_init_attr){ .send_cq = cq });
	struct dpv_async_event event;
	struct offer parent;

	if (setup.port && dpv_cm_listen(dpv_cm_create_id(device, NULL),
					&(struct dpv_cm_addr){ .port = setup.port }, 0))
		_exit(1);
	if (!spare || !trade(fd, qp, mr, timeout, &parent))
		_exit(1);
	if (setup.writes)
		write_for_ever(qp, cq, mr, &parent);
	for (;;)
		dpv_get_async_event(device, &event, -1);
}

struct member member_start(struct end *ours, uint8_t timeout, struct member_setup setup)
{
	struct member member;
	int fds[2];

	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, fds));
	setup.device.port = own_host_link();
	member.pid = fork_child();
	if (!member.pid)
		be_member(fds[1], timeout, setup);
	close(fds[1]);
	assert_ok(set_state(ours->qp, DPV_QPS_RESET));
	cr_assert(trade(fds[0], ours->qp, ours->mr, timeout, &member.offer));
	close(fds[0]);
	return member;
}

void member_kill(const struct member *member)
{
	kill(member->pid, SIGKILL);
	cr_assert_eq(await_child(member->pid), SIGKILL);
}

void post_to_member(struct end *ours, const struct member *member, enum dpv_wr_opcode opcode,
		    uint32_t length)
{
	struct work work;

	prepare(&work, ours, ours, opcode, opcode == DPV_WR_RDMA_READ ? MEMBER_BYTES / 2 : 0,
		length);
	aim(&work, member->offer.addr, member->offer.rkey);
	assert_ok(submit(ours, &work));
}

void member_check(struct end *ours, const struct member *member, uint32_t length)
{
	static uint64_t seed;

	fill_pattern(ours->bytes, length, ++seed);
	post_to_member(ours, member, DPV_WR_RDMA_WRITE, length);
	post_to_member(ours, member, DPV_WR_RDMA_READ, length);
	expect_status(ours, DPV_WC_SUCCESS);
	expect_status(ours, DPV_WC_SUCCESS);
	cr_assert(!memcmp(ours->bytes, ours->bytes + MEMBER_BYTES / 2, length));
}

int count_lines(const char *path, const char *text)
{
	FILE *file = fopen(path, "r");
	char line[512];
	int count = 0;

	cr_assert(file);
	while (fgets(line, sizeof(line), file))
		count += strstr(line, text) != NULL;
	fclose(file);
	return count;
}
