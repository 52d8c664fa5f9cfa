/* SPDX-License-Identifier: BSD-3-Clause */
/* An XRC initiator that names another process's SRQ in the middle of a message. */
#include <stdio.h>

#include "remote.h"
#include "verbs/objects.h"

Test(xrc_midway, a_message_cannot_move_to_the_targets_own_process)
{
	struct setup setup = { .qp.qp_type = DPV_QPT_XRC_RECV, .bytes = LONG };
	FILE *domain = tmpfile();
	struct remote *owner = remote_start(setup, fileno(domain));
	struct remote *other = remote_start(setup, fileno(domain));
	struct send_wqe *wqe;
	struct end ours;

	fclose(domain);
	setup.qp.qp_type = DPV_QPT_XRC_SEND;
	setup.device.log = "error";
	end_open(&ours, open_device(&setup), &setup);
	remote_connect(owner, &ours, &(struct setup){ .attr.timeout = 0, .mask = DPV_QP_TIMEOUT });
	memset(ours.bytes, 1, LONG);
	post_remote(&ours, other, DPV_WR_RDMA_WRITE, 0, LONG);
	while (ours.qp->wqp.qp.conn.requester.high == ours.qp->wqp.qp.conn.requester.unacked)
		dpv_progress(ours.device);
	wqe = wq_oldest(&ours.qp->wqp.qp.sq);
	wqe->context = owner->srq_num;
	expect_status(&ours, DPV_WC_REM_INV_RD_REQ_ERR);
	cr_assert(other->bytes[0] && !other->bytes[LONG - 1] && is_all(owner->bytes, LONG, 0));
	remote_kill(owner);
	remote_kill(other);
	end_close(&ours);
	assert_ok(dpv_close_device(ours.device));
}
