/* SPDX-License-Identifier: BSD-3-Clause */
/* What the calls of disk.h refuse, and what they say of it. */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

TestSuite(calls, .fini = rig_close);

#define assert_bad_request(words, ...)                                                             \
	assert_fails(dpv_disk_submit(rig.disk, &(struct dpv_disk_request){ __VA_ARGS__ }), EINVAL, \
		     words)

Test(calls, malformed_requests, .init = rig_start)
{
	uint8_t *page = mmap(NULL, BLOCK, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const struct iovec huge[] = { { page, SIZE_MAX }, { page, BLOCK + 1 } };

	assert_bad_request("unknown", .op = 6);
	assert_bad_request("only flag", .flags = DPV_DISK_FUA);
	assert_bad_request("numbered up to 255", .lun = 256);
	assert_bad_request("reserved", .reserved[3] = 1);
	assert_bad_request("only an UNMAP", .op = DPV_DISK_WRITE, .length = BLOCK);
	assert_bad_request("iov is NULL", .iov_count = 1);
	assert_bad_request("at most 8 buffers", .iov = huge, .iov_count = 9);
	assert_bad_request("at most 32 MiB", .iov = huge, .iov_count = 2);
	assert_bad_request("multiples of 512", .iov = huge + 1, .iov_count = 1);
	assert_bad_request("multiples of 512", .offset = 1);
	assert_bad_request("no buffers", .op = DPV_DISK_FLUSH, .iov = huge, .iov_count = 1);
	assert_bad_request("2 TiB", .op = DPV_DISK_UNMAP, .length = UINT64_C(1) << 41);
	assert_fails(dpv_disk_submit(NULL, NULL), EINVAL, "disk is NULL");
	assert_fails(transfer(DPV_DISK_READ, 0, page, BLOCK), EFAULT, "");
	assert_ok(transfer(DPV_DISK_WRITE, 0, page, BLOCK));
	cr_assert_eq(host_info().outstanding, 0);
}

Test(calls, what_the_controller_refuses, .init = rig_open_plain)
{
	const struct dpv_disk_request unknown = { .op = DPV_DISK_SCSI_IN, .cdb = { 0xff } };
	struct dpv_disk_result result;
	struct dpv_disk_unit unit;
	uint8_t block[BLOCK] = { 0 };

	rig.attr.flags = DPV_DISK_SERVE_READ_ONLY;
	rig_serve();
	rig_attach((struct dpv_disk_attr){ 0 });
	assert_ok(dpv_disk_query_unit(rig.disk, 1, &unit));
	cr_assert(unit.size == UNIT_SIZE && unit.read_only);
	assert_fails(dpv_disk_query_unit(rig.disk, UNITS, &unit), ENXIO, "no such unit");
	assert_fails(transfer(DPV_DISK_WRITE, 0, block, BLOCK), EROFS, "read-only");
	assert_fails(transfer(DPV_DISK_READ, UNIT_SIZE, block, BLOCK), ERANGE, "beyond the end");
	assert_fails(dpv_disk_execute(rig.disk, &unknown, &result), EINVAL, "that CDB");
	cr_assert(result.scsi_status == 2 && result.sense_length == 18 && result.sense[12] == 0x20);
	assert_ok(flush());
	cr_assert_eq(ftruncate(rig.fds[0], BLOCK + 1), 0);
	assert_fails(transfer(DPV_DISK_READ, BLOCK, block, BLOCK), EIO, "file failed");
}

#define assert_no_server(code, words, field, value)                                        \
	do {                                                                               \
		struct dpv_disk_controller_attr attr = rig.attr;                           \
		attr.field = value;                                                        \
		assert_refused(dpv_disk_serve(rig.controller_device, &attr), code, words); \
	} while (0)

Test(calls, bad_controllers, .init = rig_open_plain)
{
	static const char *const subnets[] = { "",       "10.0.0.0/33", "10.0.0.0/", "10.0.0.0/-1",
					       "::/129", "10.0.0.0/8,", "host" };

	assert_no_server(EINVAL, "from 1 to 256", file_count, 0);
	assert_no_server(EINVAL, "4 KiB to 1 MiB", piece_size, 4 * KIB + 1);
	assert_no_server(EINVAL, "4 KiB to 1 MiB", piece_size, 2 * MIB);
	assert_no_server(EINVAL, "at most 256 hosts", max_hosts, 257);
	assert_no_server(EINVAL, "unknown", io, 3);
	assert_no_server(EINVAL, "reserved", reserved0, 1);
	for (size_t i = 0; i < sizeof(subnets) / sizeof(*subnets); i++)
		assert_no_server(EINVAL, "not a subnet", allow, subnets[i]);
	assert_no_server(ENOENT, "cannot open", files, ((const char *[]){ rig.paths[0], "/none" }));
	assert_no_server(EINVAL, "neither", files, ((const char *[]){ "/dev/null", "" }));
	cr_assert_eq(ftruncate(rig.fds[1], BLOCK + 1), 0);
	assert_no_server(EINVAL, "513 bytes", flags, 0);
	cr_assert_eq(ftruncate(rig.fds[1], 0), 0);
	assert_no_server(EINVAL, "0 bytes", flags, 0);
	rig.attr.file_count = 1;
	rig_serve();
	assert_no_server(EBUSY, "in use", flags, DPV_DISK_SERVE_READ_ONLY);
}

static struct dpv_disk *attach(void)
{
	return dpv_disk_open(rig.host_device, &rig.attr.address, NULL);
}

Test(calls, who_may_attach, .init = rig_open_plain)
{
	assert_refused(attach(), ECONNREFUSED, "127.0.0.1:7480");
	rig.attr.allow = "::/0, 127.0.0.2/31 ,126.0.0.0/8";
	rig_serve();
	assert_refused(attach(), EACCES, "does not allow");
	rig_stop_serving();
	rig.attr.allow = "192.0.2.1,126.0.0.0/7";
	rig.attr.max_hosts = 1;
	rig_serve();
	rig_attach((struct dpv_disk_attr){ 0 });
	assert_refused(attach(), EUSERS, "all the hosts");
	assert_refused(dpv_disk_open(rig.host_device, &rig.attr.address,
				     &(struct dpv_disk_attr){ .depth = 129 }),
		       EINVAL, "at most 128");
}

static atomic_int chained, deadlocks;

static void chain(void *context, const struct dpv_disk_result *result)
{
	deadlocks += (flush() == -EDEADLK) + (dpv_disk_close(rig.disk) == -EDEADLK);
	if (!result->error && ++chained < 10)
		dpv_disk_submit(rig.disk, context);
}

Test(calls, a_callback_may_submit_but_not_wait, .init = rig_open_plain)
{
	struct dpv_disk_request request = { .op = DPV_DISK_FLUSH, .done = chain };

	request.context = &request;
	rig_serve();
	rig_attach((struct dpv_disk_attr){ .depth = 1 });
	assert_ok(dpv_disk_submit(rig.disk, &request));
	await(chained == 10);
	cr_assert_eq(deadlocks, 20);
}

static atomic_bool has_waited;
static atomic_int lost_places;

static void keep_going(void *context, const struct dpv_disk_result *result)
{
	chained += !result->error;
	if (!has_waited)
		lost_places += dpv_disk_submit(rig.disk, context) != 0;
}

Test(calls, callers_that_wait_and_callbacks_that_submit_both_get_on, .init = rig_open_plain)
{
	static struct dpv_disk_request request = { .done = keep_going, .context = &request };

	rig_serve();
	rig_attach((struct dpv_disk_attr){ .depth = 1 });
	assert_ok(dpv_disk_submit(rig.disk, &request));
	for (int i = 0; i < 20; i++)
		assert_ok(flush());
	has_waited = true;
	await(!host_info().outstanding);
	cr_assert_eq(lost_places, 0);
	cr_assert_geq(chained, 1);
}

Test(calls, a_child_leaves_them_alone, .init = rig_start)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(flush() != -ENODEV || dpv_disk_close(rig.disk) ||
		      dpv_disk_controller_close(rig.server));
	cr_assert(waitpid(child, &status, 0) == child && !status);
	assert_ok(flush());
}
