/* SPDX-License-Identifier: BSD-3-Clause */
#include "rig.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct rig rig;

void check_failure(int result, int code, const char *words, const char *call)
{
	cr_assert_eq(result, -code, "%s gave %d, not %d: %s", call, result, -code,
		     dpv_last_error());
	cr_assert(strstr(dpv_last_error(), words), "%s: '%s' lacks '%s'", call, dpv_last_error(),
		  words);
}

void nap(unsigned int milliseconds)
{
	usleep(milliseconds * 1000);
}

static void create_file(uint32_t lun, const char *folder)
{
	snprintf(rig.paths[lun], sizeof(rig.paths[lun]), "%s/dpverbs-unit-XXXXXX", folder);
	rig.files[lun] = rig.paths[lun];
	rig.fds[lun] = mkstemp(rig.paths[lun]);
	cr_assert_geq(rig.fds[lun], 0, "%s: %s", folder, strerror(errno));
	cr_assert_eq(ftruncate(rig.fds[lun], UNIT_SIZE), 0);
}

void rig_open(struct dpv_device_config config, const char *folder)
{
	char port[64];

	rig = (struct rig){ .attr = { .files = rig.files, .file_count = UNITS } };
	for (uint32_t lun = 0; lun < UNITS; lun++)
		create_file(lun, folder ? folder : "/dev/shm");
	snprintf(port, sizeof(port), "host,name=disk-%s", strrchr(rig.paths[0], '-') + 1);
	config.port = port;
	rig.controller_device = dpv_open_device(&config);
	rig.host_device = dpv_open_device(&config);
	cr_assert(rig.controller_device && rig.host_device, "%s", dpv_last_error());
	assert_ok(dpv_cm_parse_addr("127.0.0.1", DPV_DISK_PORT, &rig.attr.address));
}

void rig_open_plain(void)
{
	rig_open((struct dpv_device_config){ 0 }, NULL);
}

void rig_serve(void)
{
	rig.server = dpv_disk_serve(rig.controller_device, &rig.attr);
	cr_assert(rig.server, "%s", dpv_last_error());
}

void rig_stop_serving(void)
{
	assert_ok(dpv_disk_controller_close(rig.server));
	rig.server = NULL;
}

void rig_attach(struct dpv_disk_attr attr)
{
	rig.disk = dpv_disk_open(rig.host_device, &rig.attr.address, &attr);
	cr_assert(rig.disk, "%s", dpv_last_error());
}

void rig_start(void)
{
	rig_open_plain();
	rig_serve();
	rig_attach((struct dpv_disk_attr){ 0 });
}

/* A device that closes has no region, QP or id left. */
void rig_close(void)
{
	for (uint32_t lun = 0; lun < UNITS; lun++) {
		unlink(rig.paths[lun]);
		close(rig.fds[lun]);
	}
	if (rig.disk)
		assert_ok(dpv_disk_close(rig.disk));
	if (rig.server)
		rig_stop_serving();
	assert_ok(dpv_close_device(rig.host_device));
	assert_ok(dpv_close_device(rig.controller_device));
}

struct dpv_disk_info host_info(void)
{
	struct dpv_disk_info info;

	assert_ok(dpv_disk_query(rig.disk, &info));
	return info;
}

struct dpv_disk_controller_info server_info(void)
{
	struct dpv_disk_controller_info info;

	assert_ok(dpv_disk_controller_query(rig.server, &info));
	return info;
}

int transfer(enum dpv_disk_op op, uint64_t offset, void *data, size_t length)
{
	const struct dpv_disk_request request = {
		.op = op, .offset = offset, .iov = &(struct iovec){ data, length }, .iov_count = 1
	};

	return dpv_disk_execute(rig.disk, &request, NULL);
}

int flush(void)
{
	return dpv_disk_execute(rig.disk, &(struct dpv_disk_request){ .op = DPV_DISK_FLUSH }, NULL);
}

static void job_done(void *context, const struct dpv_disk_result *result)
{
	struct job *job = context;

	job->result = *result;
	job->has_ended = true;
}

void job_start(struct job *job, struct dpv_disk_request request, uint8_t value)
{
	const struct iovec iov = { job->block, sizeof(job->block) };

	memset(job->block, value, sizeof(job->block));
	job->has_ended = false;
	request.iov = &iov;
	request.iov_count = request.op == DPV_DISK_READ || request.op == DPV_DISK_WRITE;
	request.done = job_done;
	request.context = job;
	assert_ok(dpv_disk_submit(rig.disk, &request));
}

int job_await(struct job *job)
{
	await(job->has_ended);
	return job->result.error;
}

bool is_all(const uint8_t *bytes, size_t length, uint8_t value)
{
	return !length || (bytes[0] == value && !memcmp(bytes, bytes + 1, length - 1));
}

bool file_has(uint32_t lun, uint64_t offset, size_t length, uint8_t value)
{
	uint8_t *bytes = malloc(length);
	bool has = pread(rig.fds[lun], bytes, length, (off_t)offset) == (ssize_t)length &&
		   is_all(bytes, length, value);

	free(bytes);
	return has;
}
