/* SPDX-License-Identifier: BSD-3-Clause */
/* A host's session: its memory, its completions and its end. */
#include <stdlib.h>

#include "disk/controller/controller.h"

/* The most that a session's buffers take, unless four of them are more. */
enum { BUFFER_BYTES = 4 * 1024 * 1024, MIN_PIECES = 4 };

static int lay_out_memory(struct session *session)
{
	size_t size = max(session->controller->info.piece_size, WHOLE_TRANSFER);
	size_t count = max(min(BUFFER_BYTES / size, MAX_PIECES), MIN_PIECES);
	struct command *commands;
	uint8_t *data;

	session->memory = dpv_alloc_mr(session->controller->pump.pd,
				       count * size + session->task_count * sizeof(*commands),
				       DPV_ACCESS_LOCAL_WRITE);
	if (!session->memory)
		return -errno;
	data = dpv_mr_addr(session->memory);
	commands = (struct command *)(data + count * size);
	for (size_t i = 0; i < count; i++) {
		session->pieces[i].data = data + i * size;
		SLIST_INSERT_HEAD(&session->free_pieces, &session->pieces[i], entry);
	}
	for (uint32_t i = 0; i < session->task_count; i++)
		session->tasks[i] = (struct task){ .session = session, .command = &commands[i] };
	return 0;
}

struct session *session_create(struct dpv_disk_controller *controller, uint32_t depth)
{
	uint32_t task_count = 2 * depth;
	struct session *session = calloc(1, sizeof(*session) + task_count * sizeof(struct task));

	if (!session)
		return fail_null(ENOMEM, "there is no memory for a session");
	session->controller = controller;
	session->task_count = task_count;
	TAILQ_INIT(&session->waiting);
	if (lay_out_memory(session)) {
		free(session);
		return NULL;
	}
	LIST_INSERT_HEAD(&controller->sessions, session, entry);
	controller->session_count++;
	return session;
}

void session_touch(struct session *session)
{
	if (!session->is_touched)
		SLIST_INSERT_HEAD(&session->controller->touched, session, touched_entry);
	session->is_touched = true;
}

void sessions_flush(struct pump *pump)
{
	struct dpv_disk_controller *controller = controller_of(pump);
	struct session *session;

	while ((session = SLIST_FIRST(&controller->touched))) {
		SLIST_REMOVE_HEAD(&controller->touched, touched_entry);
		session->is_touched = false;
		/* Statuses first, so that the host works while we read. */
		channel_post(&session->channel);
		pieces_start(session);
		channel_post(&session->channel);
	}
	io_engine_submit(&controller->engine, &controller->outbox);
}

void sessions_complete(struct pump *pump, const struct dpv_wc *wc)
{
	unsigned int kind = wc->wr_id & WR_KIND_MASK;
	void *object = (void *)(uintptr_t)(wc->wr_id - kind);
	struct task *task = kind == WR_PIECE ? ((struct piece *)object)->task : object;
	struct session *session = kind == WR_SESSION ? object : task->session;

	(void)pump;
	if (!channel_check(&session->channel, wc))
		return;
	session_touch(session);
	if (kind == WR_SESSION)
		session->channel.is_probing = false;
	else if (kind == WR_PIECE)
		piece_moved(object);
	else if (wc->opcode & DPV_WC_RECV)
		task_begin(task, wc->opcode == DPV_WC_RECV ? wc->byte_len : 0);
	else
		task_await_command(task);
}

static void close_session(struct session *session)
{
	struct dpv_disk_controller *controller = session->controller;

	if (session->channel.qps[ROLE_DATA]) {
		controller->info.hosts--;
		if (controller_may_tell(controller))
			pump_notice(&controller->pump, "the host at %s has gone: %s", session->peer,
				    session->channel.why);
	}
	channel_close(&session->channel, &controller->pump);
	session->is_closed = true;
}

static void free_session(struct session *session)
{
	/* It may be among the touched. */
	sessions_flush(&session->controller->pump);
	LIST_REMOVE(session, entry);
	session->controller->session_count--;
	dpv_dereg_mr(session->memory);
	free(session);
}

static void tend(struct session *session, uint64_t now)
{
	struct channel *channel = &session->channel;

	if (session->controller->pump.stopping)
		channel_fail(channel, "the controller is stopping");
	if (!channel->qps[ROLE_DATA] && now > session->deadline)
		channel_fail(channel, "it made no data connection");
	if (!channel->has_failed && channel->qps[ROLE_DATA]) {
		channel_probe(channel, wr_id_of(session, WR_SESSION), now);
		session_touch(session);
	}
	if (channel->has_failed && !session->is_closed)
		close_session(session);
	if (session->is_closed && !session->file_ios)
		free_session(session);
}

void sessions_tick(struct pump *pump, uint64_t now)
{
	struct session *session, *next;

	for (session = LIST_FIRST(&controller_of(pump)->sessions); session; session = next) {
		next = LIST_NEXT(session, entry);
		tend(session, now);
	}
}
