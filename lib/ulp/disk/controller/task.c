/* SPDX-License-Identifier: BSD-3-Clause */
/* A command, from its arrival to its status. */
#include "disk/controller/controller.h"

void task_await_command(struct task *task)
{
	struct session *session = task->session;

	channel_add_receive(&session->channel, wr_id_of(task, WR_TASK),
			    (struct dpv_sge){ (uintptr_t)task->command, sizeof(*task->command),
					      dpv_mr_lkey(session->memory) });
}

static void answer(struct task *task)
{
	struct dpv_disk_controller_info *counts = &task->session->controller->info;
	bool is_good = task->result == RESULT_DONE && !task->sense;
	uint32_t transferred = is_good ? task->plan.length : 0;

	task->status = (struct status){
		.transaction = task->command->transaction,
		.transferred = htobe32(transferred),
		.result = task->result,
		.scsi_status = task->sense ? SCSI_CHECK_CONDITION : SCSI_GOOD,
		.sense_length = task->sense ? FIXED_SENSE_LEN : 0,
		.unit_flags = task->image && task->image->is_read_only ? UNIT_READ_ONLY : 0,
	};
	if (task->sense)
		sense_build(task->status.sense, task->sense);
	channel_add_message(&task->session->channel, wr_id_of(task, WR_TASK), &task->status,
			    sizeof(task->status));
	counts->commands++;
	counts->failed_commands += !is_good;
	counts->bytes_read += task->plan.action == ACTION_READ ? transferred : 0;
	counts->bytes_written += task->plan.action == ACTION_WRITE ? transferred : 0;
}

void task_fail(struct task *task, enum sense sense)
{
	if (!task->sense)
		task->sense = sense;
	if (task->is_waiting)
		TAILQ_REMOVE(&task->session->waiting, task, entry);
	task->is_waiting = false;
}

void task_check_io(struct task *task, const struct io *io)
{
	static const char *const verbs[] = { [IO_READ] = "read",
					     [IO_WRITE] = "write",
					     [IO_PUNCH] = "punch a hole in",
					     [IO_SYNC] = "sync" };
	struct dpv_disk_controller *controller = task->session->controller;

	if (!io->error)
		return;
	if (io->op == IO_READ)
		task_fail(task, UNRECOVERED_READ_ERROR);
	else if (io->error == ENOSPC || io->error == EDQUOT)
		task_fail(task, SPACE_ALLOCATION_FAILED);
	else
		task_fail(task, WRITE_ERROR);
	if (controller_may_tell(controller))
		pump_notice(&controller->pump, "cannot %s %s: %s", verbs[io->op], task->image->path,
			    strerror(io->error));
}

static void synced(struct image_io *sync)
{
	struct task *task = CONTAINER_OF(sync, struct task, sync);

	task->session->file_ios--;
	task_check_io(task, &sync->io);
	task_continue(task);
	session_touch(task->session);
}

/* The QPs are not ordered, so the status waits until the host has acknowledged every piece. */
void task_continue(struct task *task)
{
	if (task->pieces || task->is_waiting || task->session->channel.has_failed)
		return;
	if (!task->plan.syncs || task->sense) {
		answer(task);
		return;
	}
	task->plan.syncs = false;
	task->sync = (struct image_io){ .io.op = IO_SYNC, .done = synced };
	task->session->file_ios++;
	image_start(task->image, &task->sync);
}

static bool is_well_formed(const struct command *command, uint32_t bytes)
{
	return bytes >= offsetof(struct command, descriptors) && bytes == command_length(command) &&
	       (command->operation == OPERATION_DATA_IN ||
		command->operation == OPERATION_DATA_OUT);
}

/* A reply is cut to the buffers, and all else must fit them. */
static bool fit_buffers(struct plan *plan, const struct command *command)
{
	bool is_in = plan->action == ACTION_REPLY || plan->action == ACTION_READ;
	uint64_t room = 0;

	for (uint32_t i = 0; i < command->descriptor_count; i++)
		room += be32toh(command->descriptors[i].length);
	if (plan->action == ACTION_REPLY)
		plan->length = min(plan->length, room);
	return !plan->length ||
	       (plan->length <= room && is_in == (command->operation == OPERATION_DATA_IN));
}

void task_begin(struct task *task, uint32_t command_bytes)
{
	struct session *session = task->session;
	const struct command *command = task->command;
	uint32_t lun = be16toh(command->lun);

	if (!is_well_formed(command, command_bytes) || !session->channel.qps[ROLE_DATA]) {
		channel_fail(&session->channel,
			     "it sent a command that is malformed, or too early");
		return;
	}
	task->image = lun < session->controller->units ? &session->controller->images[lun] : NULL;
	task->started = 0;
	task->sense = device_plan(task->image, command->cdb, &task->plan);
	task->result =
		task->sense || fit_buffers(&task->plan, command) ? RESULT_DONE : RESULT_BAD_BUFFERS;
	if (task->sense || task->result != RESULT_DONE) {
		answer(task);
		return;
	}
	/* Even an empty reply is built, to find what is wrong with its CDB. */
	task->is_waiting = task->plan.length || task->plan.action == ACTION_REPLY;
	if (task->is_waiting)
		TAILQ_INSERT_TAIL(&session->waiting, task, entry);
	task_continue(task);
}
