/* SPDX-License-Identifier: BSD-3-Clause */
/* The storage protocol: a controller and its hosts, with the script rewriting what they say. */
#include <dpverbs/disk.h>

#include "disk/scsi.h"
#include "guard.h"
#include "pumps.h"
#include "rig.h"
#include "storage.h"

enum { HOSTS = 2, JOBS = 6, BUFFERS = 2, BLOCK = DPV_DISK_BLOCK_SIZE };

/* A request's buffers have its one right, and only until its callback. */
struct job {
	struct range *ranges[BUFFERS];
	size_t length;
	bool is_outstanding;
};

static struct {
	struct dpv_disk_controller *server;
	struct dpv_disk *hosts[HOSTS];
	struct job jobs[JOBS];
} disk;

static void set_job(struct job *job, bool is_outstanding, enum right right)
{
	job->is_outstanding = is_outstanding;
	for (uint32_t i = 0; i < BUFFERS; i++)
		guard_grant(job->ranges[i], right);
}

static void take_result(void *context, const struct dpv_disk_result *result)
{
	struct job *job = context;

	EXPECT(job->is_outstanding, "a request has ended twice");
	EXPECT(result->transferred <= job->length && result->sense_length <= sizeof(result->sense),
	       "a result claims more than there is room for");
	set_job(job, false, MAY_NOTHING);
}

static void pick_cdb(uint8_t cdb[16])
{
	enum { VITAL = 1, ROOM = 64 };
	static const uint8_t pages[] = { 0x00, 0x80, 0x83, 0xb0, 0xb2 };
	const uint8_t cdbs[][16] = {
		{ SCSI_TEST_UNIT_READY },
		{ SCSI_REQUEST_SENSE, [4] = ROOM },
		{ SCSI_INQUIRY, [4] = ROOM },
		{ SCSI_INQUIRY, VITAL, PICK(pages), [4] = ROOM },
		{ SCSI_REPORT_LUNS, [9] = ROOM },
		{ SCSI_READ_CAPACITY_10 },
		{ SCSI_SERVICE_ACTION_IN_16, READ_CAPACITY_16, [13] = ROOM },
		{ SCSI_READ_10, [8] = 1 },
		{ SCSI_WRITE_10, [8] = 1 },
		{ SCSI_SYNCHRONIZE_CACHE_10 },
		{ SCSI_UNMAP, [8] = ROOM },
	};

	memcpy(cdb, PICK(cdbs), sizeof(*cdbs));
	for (uint32_t count = pick(3); count; count--) {
		uint32_t offset = pick(16);

		cdb[offset] = take(1);
	}
}

static void add_buffers(struct job *job, struct dpv_disk_request *request, struct iovec *iov)
{
	uint32_t unit = request->op >= DPV_DISK_SCSI_IN ? 1 : BLOCK;

	request->iov = iov;
	request->iov_count = 1 + pick(BUFFERS);
	for (uint32_t i = 0; i < request->iov_count; i++) {
		const struct range *range = job->ranges[i];
		uint32_t length = RTE_ALIGN_CEIL(pick_length(range->length), unit);

		iov[i] = (struct iovec){ range->start + range->length - length, length };
		job->length += length;
	}
}

static void submit(void)
{
	struct dpv_disk *host = disk.hosts[rarely()];
	struct job *job = &PICK(disk.jobs);
	struct dpv_disk_request request = { .done = take_result, .context = job };
	struct iovec iov[BUFFERS];

	if (job->is_outstanding)
		return;
	request.op = pick(DPV_DISK_SCSI_OUT + 1);
	request.lun = mostly(pick(UNITS));
	request.flags = request.op == DPV_DISK_WRITE && rarely() ? DPV_DISK_FUA : 0;
	job->length = request.op == DPV_DISK_UNMAP ? UNMAP_HEADER_LEN + UNMAP_DESCRIPTOR_LEN : 0;
	if (request.op >= DPV_DISK_SCSI_IN)
		pick_cdb(request.cdb);
	else if (request.op != DPV_DISK_FLUSH)
		request.offset = mostly(pick_length(UNIT_SIZE / BLOCK)) * BLOCK;
	if (request.op == DPV_DISK_UNMAP)
		request.length = mostly(pick(16)) * BLOCK;
	else if (request.op != DPV_DISK_FLUSH)
		add_buffers(job, &request, iov);
	set_job(job, true,
		request.op == DPV_DISK_READ || request.op == DPV_DISK_SCSI_IN ? MAY_WRITE
									      : MAY_READ);
	if (dpv_disk_submit(host, &request))
		set_job(job, false, MAY_NOTHING);
}

static void toggle_server(void)
{
	struct dpv_disk_controller_attr attr = { .files = storage_files(),
						 .address.port = DPV_DISK_PORT,
						 .piece_size = 4096,
						 .notice = take_notice };

	if (disk.server) {
		storage_recover();
		dpv_disk_controller_close(disk.server);
		disk.server = NULL;
		return;
	}
	attr.file_count = UNITS - rarely();
	attr.flags = rarely() ? DPV_DISK_SERVE_READ_ONLY : 0;
	attr.max_hosts = HOSTS - rarely();
	disk.server = dpv_disk_serve(rig_device, &attr);
	MUST(disk.server);
}

static void toggle_host(struct dpv_disk **host)
{
	const struct dpv_cm_addr controller = { .gid = subnet_gid(0, 1), .port = DPV_DISK_PORT };
	const struct dpv_disk_attr attr = { .depth = JOBS - pick(JOBS), .notice = take_notice };

	MUST(!*host || !dpv_disk_close(*host));
	*host = *host ? NULL : dpv_disk_open(rig_device, &controller, &attr);
}

static void come_or_go(void)
{
	if (pick(2))
		toggle_server();
	else
		toggle_host(&PICK(disk.hosts));
}

static bool attend(void)
{
	bool has_event = pumps_turn();

	return storage_attend() || has_event;
}

void fuzz_disk(void)
{
	static action *const actions[] = { submit, rig_corrupt_message, submit, storage_disturb,
					   submit, rig_corrupt_message, submit, come_or_go };
	static const struct role role = { actions, RTE_DIM(actions), attend };

	rig_open(nic_open(false), &role);
	for (uint32_t i = 0; i < JOBS * BUFFERS; i++)
		disk.jobs[i / BUFFERS].ranges[i % BUFFERS] =
			guard_carve((i % 4 ? 4 : 80) * BLOCK, MAY_NOTHING);
	toggle_server();
	toggle_host(&disk.hosts[0]);
	rig_play();
	for (uint32_t i = 0; i < HOSTS; i++)
		if (disk.hosts[i])
			toggle_host(&disk.hosts[i]);
	for (uint32_t i = 0; i < JOBS; i++)
		EXPECT(!disk.jobs[i].is_outstanding, "a request has outlived its host");
	if (disk.server)
		toggle_server();
	rig_close();
}
