/* SPDX-License-Identifier: BSD-3-Clause */
/* A controller that goes, and may come back. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "gate.h"
#include "rig.h"

TestSuite(recovery, .fini = rig_close);

static const struct dpv_disk_request a_write = { .op = DPV_DISK_WRITE };

Test(recovery, requests_wait_for_the_controller, .init = rig_start)
{
	struct job job;

	rig_stop_serving();
	job_start(&job, a_write, 7);
	await(!host_info().connected);
	cr_assert_eq(host_info().outstanding, 1);
	rig_serve();
	assert_ok(job_await(&job));
	cr_assert(file_has(0, 0, BLOCK, 7));
	cr_assert_geq(host_info().reconnects, 1);
}

static void *stop_serving(void *unused)
{
	rig_stop_serving();
	return unused;
}

Test(recovery, they_fail_after_the_timeout_until_it_is_back, .init = rig_open_plain)
{
	pthread_t stopper;
	struct job job;

	rig.attr.io = DPV_DISK_IO_THREADS;
	rig_serve();
	rig_attach((struct dpv_disk_attr){ .timeout_ms = 300 });
	/* The controller goes with the request unanswered. */
	sync_gate.held = 1;
	job_start(&job, (struct dpv_disk_request){ .op = DPV_DISK_FLUSH }, 0);
	await(sync_gate.calls == 1);
	cr_assert_eq(pthread_create(&stopper, NULL, stop_serving, NULL), 0);
	cr_assert_eq(job_await(&job), -ETIMEDOUT);
	sync_gate.held = 0;
	pthread_join(stopper, NULL);
	assert_fails(flush(), ENOTCONN, "away for too long");
	rig_serve();
	await(host_info().connected);
	assert_ok(flush());
}

static void expect_stale(void)
{
	struct job job;

	job_start(&job, a_write, 7);
	rig_serve();
	cr_assert_eq(job_await(&job), -ESTALE);
	assert_fails(flush(), ESTALE, "other files");
	rig_stop_serving();
	cr_assert(file_has(0, 0, BLOCK, 0) && file_has(1, 0, BLOCK, 0));
}

Test(recovery, nothing_is_resent_to_another_file, .init = rig_start)
{
	rig_stop_serving();
	rig.files[0] = rig.paths[1];
	rig.files[1] = rig.paths[0];
	expect_stale();
}

Test(recovery, nothing_is_resent_to_a_resized_file, .init = rig_start)
{
	rig_stop_serving();
	cr_assert_eq(ftruncate(rig.fds[0], MIB), 0);
	expect_stale();
	cr_assert_eq(ftruncate(rig.fds[0], UNIT_SIZE), 0);
	rig_serve();
	await(host_info().connected);
	assert_ok(flush());
}

/* On a real file system, which may hand the inode on and has extended attributes. */
static void start_on_disk(void)
{
	rig_open((struct dpv_device_config){ 0 }, "/var/tmp");
	rig.attr.io = DPV_DISK_IO_THREADS;
	rig_serve();
	rig_attach((struct dpv_disk_attr){ 0 });
}

Test(recovery, nothing_is_resent_to_a_file_that_was_made_anew, .init = start_on_disk)
{
	rig_stop_serving();
	cr_assert(!close(rig.fds[0]) && !unlink(rig.paths[0]));
	rig.fds[0] = open(rig.paths[0], O_RDWR | O_CREAT | O_EXCL, 0600);
	cr_assert_eq(ftruncate(rig.fds[0], UNIT_SIZE), 0);
	expect_stale();
}

static void expect_loss_to_outlast_the_controller(bool is_seen)
{
	struct job job;

	job_start(&job, a_write, 7);
	assert_ok(job_await(&job));
	sync_gate.error = EIO;
	if (is_seen)
		cr_assert_eq(flush(), -EIO);
	cr_assert_eq(dpv_disk_controller_close(rig.server), -EIO);
	/* A host that saw the failure needs no mark on the file. */
	if (is_seen)
		fremovexattr(rig.fds[0], "user.dpverbs.loss");
	rig_serve();
	assert_fails(flush(), EIO, "lost earlier writes");
	assert_ok(dpv_disk_close(rig.disk));
	rig_attach((struct dpv_disk_attr){ 0 });
	assert_ok(flush());
}

Test(recovery, a_restart_does_not_hide_a_failed_sync, .init = start_on_disk)
{
	expect_loss_to_outlast_the_controller(true);
	if (fsetxattr(rig.fds[0], "user.probe", "", 0, 0))
		cr_skip_test("/var/tmp has no extended attributes");
	expect_loss_to_outlast_the_controller(false);
}

Test(recovery, units_may_be_added, .init = rig_open_plain)
{
	rig.attr.file_count = 1;
	rig_serve();
	rig_attach((struct dpv_disk_attr){ 0 });
	rig_stop_serving();
	rig.attr.file_count = 2;
	rig_serve();
	assert_ok(flush());
	cr_assert_eq(host_info().units, 2);
}

Test(recovery, closing_cancels_what_is_outstanding, .init = rig_open_plain)
{
	struct job jobs[2];

	rig_serve();
	rig_attach((struct dpv_disk_attr){ .depth = 2 });
	rig_stop_serving();
	job_start(&jobs[0], a_write, 1);
	job_start(&jobs[1], a_write, 2);
	assert_fails(dpv_disk_submit(rig.disk, &a_write), EAGAIN, "all 2 requests");
	assert_ok(dpv_disk_close(rig.disk));
	rig.disk = NULL;
	for (int i = 0; i < 2; i++)
		cr_assert(jobs[i].has_ended && jobs[i].result.error == -ECANCELED);
}
