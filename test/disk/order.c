/* SPDX-License-Identifier: BSD-3-Clause */
/* What waits for what, with the controller's system calls held up. */
#include "gate.h"
#include "mock.h"

static void start(void)
{
	rig_open_plain();
	rig.attr.io = DPV_DISK_IO_THREADS;
	rig_serve();
	rig_attach((struct dpv_disk_attr){ 0 });
}

TestSuite(order, .init = start, .fini = rig_close);

static const struct dpv_disk_request a_flush = { .op = DPV_DISK_FLUSH };
static const struct dpv_disk_request a_write = { .op = DPV_DISK_WRITE };
static const struct dpv_disk_request a_fua_write = { .op = DPV_DISK_WRITE, .flags = DPV_DISK_FUA };

static void expect_to_await_sync(struct dpv_disk_request request)
{
	uint8_t block[BLOCK];
	struct job job;

	sync_gate.held = sync_gate.calls + 1;
	job_start(&job, request, 7);
	await(sync_gate.calls == sync_gate.held);
	/* Other work goes on, and by its end a status would have come. */
	assert_ok(transfer(DPV_DISK_READ, 0, block, BLOCK));
	cr_assert_eq(block[0], request.op == DPV_DISK_WRITE ? 7 : 0);
	cr_assert_not(job.has_ended);
	sync_gate.held = 0;
	assert_ok(job_await(&job));
}

Test(order, flush_and_fua_end_after_their_sync)
{
	expect_to_await_sync(a_flush);
	expect_to_await_sync(a_fua_write);
}

Test(order, a_sync_answers_no_flush_that_came_after_it_began)
{
	struct job first, second;
	uint8_t block[BLOCK] = { 1 };

	sync_gate.held = 1;
	job_start(&first, a_flush, 0);
	await(sync_gate.calls == 1);
	assert_ok(transfer(DPV_DISK_WRITE, 0, block, BLOCK));
	job_start(&second, a_flush, 0);
	assert_ok(transfer(DPV_DISK_READ, 0, block, BLOCK));
	sync_gate.held = 2;
	await(sync_gate.calls == 2);
	assert_ok(transfer(DPV_DISK_READ, 0, block, BLOCK));
	cr_assert_not(second.has_ended);
	sync_gate.held = 0;
	assert_ok(job_await(&first));
	assert_ok(job_await(&second));
}

Test(order, a_failed_sync_is_for_good)
{
	struct job job;

	sync_gate.error = EIO;
	assert_fails(flush(), EIO, "file failed");
	assert_fails(flush(), EIO, "file failed");
	job_start(&job, a_fua_write, 1);
	cr_assert_eq(job_await(&job), -EIO);
	job_start(&job, (struct dpv_disk_request){ .op = DPV_DISK_FLUSH, .lun = 1 }, 0);
	assert_ok(job_await(&job));
	assert_fails(dpv_disk_controller_close(rig.server), EIO, "may have lost writes");
	rig.server = NULL;
}

Test(order, a_failed_piece_fails_its_request_and_no_other)
{
	static uint8_t data[2 * MIB];

	write_gate.error = ENOSPC;
	assert_fails(transfer(DPV_DISK_WRITE, 0, data, sizeof(data)), EIO, "full");
	assert_ok(transfer(DPV_DISK_WRITE, 0, data, sizeof(data)));
}

/* The old connection's write is stuck in the kernel when a new one changes the same block. */
static void expect_to_land_last(struct dpv_disk_request request, uint8_t value)
{
	struct mock old = mock_attach(1);
	struct job job, beside;

	memset(old.data, 0xaa, BLOCK);
	write_gate.held = write_gate.calls + 1;
	mock_send_transfer(&old, SCSI_WRITE_16, 0, 1);
	await(write_gate.calls == write_gate.held);
	mock_close(&old);
	job_start(&job, request, value);
	job_start(&beside, (struct dpv_disk_request){ .op = DPV_DISK_WRITE, .offset = BLOCK }, 1);
	assert_ok(job_await(&beside));
	nap(A_WHILE_MS);
	cr_assert_not(job.has_ended);
	write_gate.held = 0;
	assert_ok(job_await(&job));
	cr_assert(file_has(0, 0, BLOCK, value));
}

Test(order, an_old_write_cannot_land_after_a_new_one)
{
	expect_to_land_last(a_write, 0xbb);
	expect_to_land_last((struct dpv_disk_request){ .op = DPV_DISK_UNMAP, .length = BLOCK }, 0);
}

Test(order, nor_after_the_same_hosts_resend_and_next_write)
{
	struct mock old = mock_attach(1), new = mock_open(rig.host_device);
	struct status status;

	memset(old.data, 0xaa, BLOCK);
	write_gate.held = 1;
	mock_send_transfer(&old, SCSI_WRITE_16, 0, 1);
	await(write_gate.calls == 1);
	new.hello = old.hello;
	new.hello.epoch = htobe64(2);
	cr_assert(!mock_dial(&new, ROLE_COMMAND) && !mock_dial(&new, ROLE_DATA));
	memset(new.data, 0xaa, BLOCK);
	mock_send_transfer(&new, SCSI_WRITE_16, 0, 1);
	nap(A_WHILE_MS);
	cr_assert_not(mock_poll(&new, &status, sizeof(status)));
	write_gate.held = 0;
	await(mock_poll(&new, &status, sizeof(status)));
	memset(new.data, 0xbb, BLOCK);
	mock_send_transfer(&new, SCSI_WRITE_16, 0, 1);
	await(mock_poll(&new, &status, sizeof(status)));
	cr_assert(file_has(0, 0, BLOCK, 0xbb));
	mock_close(&old);
	mock_close(&new);
}

Test(order, nor_the_later_range_of_an_old_unmap)
{
	enum { LIST_LEN = UNMAP_HEADER_LEN + 2 * UNMAP_DESCRIPTOR_LEN };
	struct mock old = mock_attach(1);
	struct command unmap = mock_transfer(&old, SCSI_WRITE_16, 0, 1);
	struct status status;
	struct job stuck, job;

	write_gate.held = 1;
	job_start(&stuck, a_write, 1);
	await(write_gate.calls == 1);
	memcpy(unmap.cdb, (uint8_t[CDB_LEN]){ SCSI_UNMAP, [8] = LIST_LEN }, CDB_LEN);
	put_be(old.data + 2, 2, LIST_LEN - UNMAP_HEADER_LEN);
	put_be(old.data + 16, 4, 1);
	put_be(old.data + 24, 8, 8);
	put_be(old.data + 32, 4, 1);
	mock_send(&old, &unmap, command_length(&unmap));
	/* Its data follows the list on one QP, so its status shows that the list has come. */
	mock_send_transfer(&old, SCSI_WRITE_16, 100, 1);
	await(mock_poll(&old, &status, sizeof(status)));
	job_start(&job, (struct dpv_disk_request){ .op = DPV_DISK_WRITE, .offset = 8 * BLOCK }, 2);
	nap(A_WHILE_MS);
	write_gate.held = 0;
	await(mock_poll(&old, &status, sizeof(status)));
	cr_assert(!job_await(&stuck) && !job_await(&job));
	cr_assert(file_has(0, 8 * BLOCK, BLOCK, 2));
	mock_close(&old);
}
