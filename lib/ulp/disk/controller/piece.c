/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Moving a task's data. A piece of a read goes from the file into a buffer, and on by RDMA WRITE.
 * A piece of a write comes by RDMA READ, and goes to the file. Many are under way at once.
 */
#include "disk/controller/controller.h"

/* More than this in a session's pieces adds little depth, and pushes them out of the cache. */
enum { WINDOW = 1024 * 1024 };

static struct session *session_of(const struct piece *piece)
{
	return piece->task->session;
}

static void release(struct piece *piece)
{
	struct session *session = session_of(piece);

	session->busy_bytes -= piece->length;
	session->busy_wrs -= piece->wrs;
	SLIST_INSERT_HEAD(&session->free_pieces, piece, entry);
	piece->task->pieces--;
	task_continue(piece->task);
}

/* Gather an operation for each buffer of the host's that holds a part of the piece. */
static void move(struct piece *piece, enum dpv_wr_opcode opcode, uint32_t length)
{
	struct session *session = session_of(piece);
	const struct descriptor *descriptor = piece->task->command->descriptors;
	struct dpv_sge sge = { (uintptr_t)piece->data, 0, dpv_mr_lkey(session->memory) };
	uint32_t skip = piece->start;

	session->controller->info.pieces++;
	for (; length; descriptor++) {
		uint32_t room = be32toh(descriptor->length);
		struct dpv_send_wr *wr;

		if (skip >= room) {
			skip -= room;
			continue;
		}
		sge.addr += sge.length;
		sge.length = min(length, room - skip);
		length -= sge.length;
		wr = channel_add_send(
			&session->channel, ROLE_DATA,
			length ? wr_id_of(session, WR_SESSION) : wr_id_of(piece, WR_PIECE), sge);
		wr->opcode = opcode;
		wr->send_flags = length ? 0 : DPV_SEND_SIGNALED;
		wr->wr.rdma.remote_addr = be64toh(descriptor->addr) + skip;
		wr->wr.rdma.rkey = be32toh(descriptor->rkey);
		skip = 0;
	}
}

static void start_file_io(struct piece *piece)
{
	session_of(piece)->file_ios++;
	image_start(piece->task->image, &piece->file);
}

static void after_file_io(struct piece *piece)
{
	const struct io *io = &piece->file.io;

	task_check_io(piece->task, io);
	if (io->op == IO_READ && !piece->task->sense && !session_of(piece)->channel.has_failed)
		move(piece, DPV_WR_RDMA_WRITE, piece->length);
	else
		release(piece);
}

static void file_io_done(struct image_io *request)
{
	struct piece *piece = CONTAINER_OF(request, struct piece, file);

	session_of(piece)->file_ios--;
	session_touch(session_of(piece));
	after_file_io(piece);
}

static void aim_at_file(struct piece *piece, enum io_op op)
{
	piece->file.io = (struct io){ .op = op,
				      .data = piece->data,
				      .offset = piece->task->plan.offset + piece->start,
				      .length = piece->length };
	piece->file.first = piece->file.io.offset;
	piece->file.end = piece->file.first + piece->length;
}

static bool next_range(struct image_io *request)
{
	struct piece *piece = CONTAINER_OF(request, struct piece, file);

	request->io.length = 0;
	while (!request->io.length && piece->next_range < piece->ranges)
		device_unmap_range(piece->data, piece->next_range++, &request->io);
	return request->io.length;
}

/* All its ranges take their place among the changes now, though they are punched one by one. */
static void start_unmap(struct piece *piece)
{
	struct image_io *file = &piece->file;
	struct task *task = piece->task;

	task->sense = device_check_unmap(task->image, piece->data, piece->length, &piece->ranges);
	*file = (struct image_io){ .io.op = IO_PUNCH,
				   .done = file_io_done,
				   .next_range = next_range,
				   .first = UINT64_MAX };
	for (piece->next_range = 0; !task->sense && next_range(file);) {
		file->first = min(file->first, file->io.offset);
		file->end = max(file->end, file->io.offset + file->io.length);
	}
	piece->next_range = 0;
	if (!task->sense && next_range(file))
		start_file_io(piece);
	else
		release(piece);
}

void piece_moved(struct piece *piece)
{
	const struct task *task = piece->task;

	if (task->plan.action == ACTION_WRITE && !task->sense) {
		aim_at_file(piece, IO_WRITE);
		start_file_io(piece);
	} else if (task->plan.action == ACTION_UNMAP) {
		start_unmap(piece);
	} else {
		release(piece);
	}
}

static void start_reply(struct piece *piece)
{
	struct task *task = piece->task;
	uint32_t length;

	task->sense = device_reply(task->image, task->session->controller->units,
				   task->command->cdb, piece->data, &length);
	task->plan.length = min(task->plan.length, length);
	if (task->plan.length)
		move(piece, DPV_WR_RDMA_WRITE, task->plan.length);
	else
		release(piece);
}

static void start_read(struct piece *piece)
{
	aim_at_file(piece, IO_READ);
	if (image_try_read(piece->task->image, &piece->file))
		after_file_io(piece);
	else
		start_file_io(piece);
}

static struct piece *take_piece(struct session *session, struct task *task)
{
	struct piece *piece = SLIST_FIRST(&session->free_pieces);
	uint32_t left = task->plan.length - task->started;

	SLIST_REMOVE_HEAD(&session->free_pieces, entry);
	piece->task = task;
	piece->start = task->started;
	piece->length = task->plan.length <= WHOLE_TRANSFER
				? left
				: min(left, session->controller->info.piece_size);
	piece->wrs = task->command->descriptor_count;
	piece->file.done = file_io_done;
	session->busy_bytes += piece->length;
	session->busy_wrs += piece->wrs;
	task->pieces++;
	task->started += piece->length;
	task->is_waiting = task->started < task->plan.length;
	if (!task->is_waiting)
		TAILQ_REMOVE(&session->waiting, task, entry);
	return piece;
}

static bool has_room(const struct session *session)
{
	return !SLIST_EMPTY(&session->free_pieces) &&
	       session->busy_wrs + DPV_DISK_MAX_BUFFERS <= DATA_WRS &&
	       session->busy_bytes <
		       max(WINDOW, 2 * (uint64_t)session->controller->info.piece_size);
}

void pieces_start(struct session *session)
{
	struct task *task;

	while ((task = TAILQ_FIRST(&session->waiting)) && has_room(session) &&
	       !session->channel.has_failed) {
		struct piece *piece = take_piece(session, task);

		if (task->plan.action == ACTION_READ)
			start_read(piece);
		else if (task->plan.action == ACTION_REPLY)
			start_reply(piece);
		else
			move(piece, DPV_WR_RDMA_READ, piece->length);
		/* A large one leaves while it is in the cache, and while the next is read. */
		if (piece->length > WHOLE_TRANSFER)
			channel_post(&session->channel);
	}
}
