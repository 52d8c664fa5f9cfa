/* SPDX-License-Identifier: BSD-3-Clause */
#include "remote.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../host/member.h"

typedef int remote_function(struct end *end, struct remote *remote);

static void open_end(struct end *end, struct remote *remote, struct setup setup, int domain_fd)
{
	struct dpv_device *device = open_device(&setup);

	if (setup.qp.qp_type == DPV_QPT_XRC_RECV)
		setup.qp.xrcd = dpv_open_xrcd(device, domain_fd);
	end_open(end, device, &setup);
	end->xrcd = setup.qp.xrcd;
	assert_ok(dpv_dereg_mr(end->mr));
	end->bytes = remote->bytes;
	end->mr = dpv_reg_mr(end->pd, end->bytes, LONG, ALL_ACCESS | DPV_ACCESS_FLUSH_GLOBAL);
	if (!end->srq)
		end_start(end, &setup);
	remote->rkey = dpv_mr_rkey(end->mr);
	remote->qp_num = dpv_qp_num(end->qp);
	remote->srq_num = dpv_srq_num(end->srq);
}

/* A child cannot report a failed assertion, so the parent sees one as a missing answer. */
static _Noreturn void serve(int fd, struct remote *remote, struct setup setup, int domain_fd)
{
	remote_function *function;
	struct end end;
	int result = 0;

	open_end(&end, remote, setup, domain_fd);
	while (write(fd, &result, sizeof(result)) > 0 && read(fd, &function, sizeof(function)) > 0)
		result = function(&end, remote);
	_exit(1);
}

static int await_answer(const struct remote *remote)
{
	struct pollfd answer = { .fd = remote->fd, .events = POLLIN };
	int result = 0;

	cr_assert(poll(&answer, 1, 1000 * PATIENCE_SECONDS) == 1 &&
			  read(remote->fd, &result, sizeof(result)) > 0,
		  "the other process has failed");
	return result;
}

struct remote *remote_start(struct setup setup, int domain_fd)
{
	struct remote *remote = mmap(NULL, sizeof(*remote), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int fds[2];
	pid_t pid;

	cr_assert_neq(remote, MAP_FAILED);
	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, fds));
	setup.device.progress = DPV_PROGRESS_AUTO;
	setup.device.log = "error";
	setup.bytes = 1;
	pid = fork_child();
	if (!pid)
		serve(fds[1], remote, setup, domain_fd);
	close(fds[1]);
	remote->pid = pid;
	remote->fd = fds[0];
	await_answer(remote);
	return remote;
}

void remote_stop(const struct remote *remote)
{
	int status;

	assert_ok(kill(remote->pid, SIGSTOP));
	cr_assert(waitpid(remote->pid, &status, WUNTRACED) == remote->pid && WIFSTOPPED(status));
}

/* The memory stays, for the test to look at. */
void remote_kill(struct remote *remote)
{
	if (!remote->pid)
		return;
	assert_ok(kill(remote->pid, SIGKILL));
	cr_assert_eq(await_child(remote->pid), SIGKILL);
	close(remote->fd);
	remote->pid = 0;
}

int remote_call(struct remote *remote, remote_function *function)
{
	cr_assert_gt(write(remote->fd, &function, sizeof(function)), 0);
	return await_answer(remote);
}

static int do_reset(struct end *end, struct remote *remote)
{
	return set_state(end->qp, DPV_QPS_RESET) || dpv_query_endpoint(end->qp, &remote->endpoint);
}

static int do_connect(struct end *end, struct remote *remote)
{
	return dpv_connect_qp(end->qp, &remote->peer, NULL, 0);
}

void remote_connect(struct remote *remote, struct end *initiator, const struct setup *setup)
{
	assert_ok(set_state(initiator->qp, DPV_QPS_RESET));
	assert_ok(remote_call(remote, do_reset));
	assert_ok(dpv_connect_qp(initiator->qp, &remote->endpoint, &setup->attr, setup->mask));
	assert_ok(dpv_query_endpoint(initiator->qp, &remote->peer));
	assert_ok(remote_call(remote, do_connect));
}

static int do_receive(struct end *end, struct remote *remote)
{
	return post_receive(end, remote->offset, remote->length);
}

void remote_receive(struct remote *remote, size_t offset, uint32_t length)
{
	remote->offset = offset;
	remote->length = length;
	assert_ok(remote_call(remote, do_receive));
}

static int do_poll(struct end *end, struct remote *remote)
{
	return dpv_poll_cq(end->cq, 1, &remote->wc);
}

struct dpv_wc remote_next_wc(struct remote *remote)
{
	double limit = seconds() + PATIENCE_SECONDS;
	int count;

	while (!(count = remote_call(remote, do_poll)) && seconds() < limit)
		usleep(100);
	cr_assert_eq(count, 1, "no completion came");
	return remote->wc;
}

void remote_expect_no_wc(struct remote *remote)
{
	cr_assert_eq(remote_call(remote, do_poll), 0);
}

void prepare_remote(struct work *work, const struct end *from, const struct remote *to,
		    enum dpv_wr_opcode opcode, size_t offset, uint32_t length)
{
	prepare(work, from, from, opcode, offset, length);
	aim(work, (uintptr_t)to->bytes + offset, to->rkey);
	if (from->ah)
		work->wr.wr.ud.remote_qpn = to->qp_num;
	else
		work->wr.wr.xrc.remote_srqn = to->srq_num;
}

void post_remote(struct end *from, const struct remote *to, enum dpv_wr_opcode opcode,
		 size_t offset, uint32_t length)
{
	struct work work;

	prepare_remote(&work, from, to, opcode, offset, length);
	assert_ok(submit(from, &work));
}
