/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Preloaded into dpv, to show that it notices harm which no ICRC can catch. SABOTAGE is one of:
 *
 *   data   spoil the request that comes after SABOTAGE_AT others (at least 1)
 *   stale  send that request's predecessor again in its place
 *   twice  the same, under the predecessor's immediate data
 *   lose   have that request succeed as an empty WRITE, which delivers nothing
 *   deaf   refuse to wait for an event, or to post to an SRQ
 *   exit   have the peer end badly after a good run, as a sanitizer's finding would
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <dpverbs/verbs.h>

typedef int post_send_call(struct dpv_qp *, struct dpv_send_wr *, struct dpv_send_wr **);
typedef int get_cq_event_call(struct dpv_comp_channel *, struct dpv_cq **, int);
typedef int post_srq_recv_call(struct dpv_srq *, struct dpv_recv_wr *, struct dpv_recv_wr **);

static bool wanted(const char *kind)
{
	const char *chosen = getenv("SABOTAGE");

	return chosen && !strcmp(chosen, kind);
}

static bool in_peer(void)
{
	char name[16] = "";

	prctl(PR_GET_NAME, name);
	return !strcmp(name, "dpv-peer");
}

static void spoil(struct dpv_send_wr *wr, const struct dpv_send_wr *before, uint64_t before_data)
{
	bool pushes = wr->opcode <= DPV_WR_SEND_WITH_IMM;
	uint8_t *data = (uint8_t *)(uintptr_t)wr->sg_list->addr;

	if (wanted("twice"))
		wr->imm_data = before->imm_data;
	if (wanted("lose")) {
		wr->opcode = DPV_WR_RDMA_WRITE;
		wr->num_sge = 0;
	} else if ((wanted("stale") || wanted("twice")) && pushes) {
		memcpy(data, (void *)(uintptr_t)before_data, wr->sg_list->length - 1);
	} else if (wanted("stale")) {
		wr->wr.rdma.remote_addr = before->wr.rdma.remote_addr;
	} else if (pushes) {
		data[wr->sg_list->length - 2] ^= 1;
	} else if (wr->opcode == DPV_WR_RDMA_READ) {
		wr->wr.rdma.remote_addr += 8;
	} else {
		wr->wr.atomic.compare_add++;
	}
}

int dpv_post_send(struct dpv_qp *qp, struct dpv_send_wr *wr, struct dpv_send_wr **bad_wr)
{
	static struct dpv_send_wr before;
	static uint64_t before_data;
	static long posted;
	post_send_call *real = (post_send_call *)dlsym(RTLD_NEXT, "dpv_post_send");
	const char *at = getenv("SABOTAGE_AT");
	struct dpv_send_wr *spoilt = NULL, whole;
	int error;

	for (struct dpv_send_wr *each = wr; at && each && each->num_sge; each = each->next) {
		if (posted++ == strtol(at, NULL, 10) && before_data && !in_peer()) {
			spoilt = each;
			whole = *each;
			spoil(each, &before, before_data);
		}
		before = *each;
		before_data = each->sg_list->addr;
	}
	error = real(qp, wr, bad_wr);
	/* dpv uses its lists again. */
	if (spoilt)
		*spoilt = whole;
	return error;
}

int dpv_get_cq_event(struct dpv_comp_channel *channel, struct dpv_cq **cq, int timeout_ms)
{
	get_cq_event_call *real = (get_cq_event_call *)dlsym(RTLD_NEXT, "dpv_get_cq_event");

	return wanted("deaf") ? -EIO : real(channel, cq, timeout_ms);
}

int dpv_post_srq_recv(struct dpv_srq *srq, struct dpv_recv_wr *wr, struct dpv_recv_wr **bad_wr)
{
	post_srq_recv_call *real = (post_srq_recv_call *)dlsym(RTLD_NEXT, "dpv_post_srq_recv");

	return wanted("deaf") ? -EIO : real(srq, wr, bad_wr);
}

__attribute__((destructor)) static void end_badly(void)
{
	if (wanted("exit") && in_peer())
		_exit(23);
}
