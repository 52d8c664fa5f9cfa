/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A controller. Each host has a session, each of its commands is a task, and a task's data passes
 * through the session's buffers in pieces. The pump's lock guards all of it.
 */
#ifndef DPV_ULP_DISK_CONTROLLER_H
#define DPV_ULP_DISK_CONTROLLER_H

#include "common/allow.h"
#include "disk/channel.h"
#include "disk/controller/device.h"

enum {
	/* A request up to this long is one piece. */
	WHOLE_TRANSFER = 16 * 1024,
	MAX_PIECES = 64,
	/* A piece takes one for each of the host's buffers that it touches. */
	DATA_WRS = 2 * MAX_PIECES,
	/* Twice a host's depth, since its next command may overtake the ACK of a status. */
	MAX_TASKS = 2 * DPV_DISK_MAX_DEPTH,
};

_Static_assert((int)MAX_REPLY <= WHOLE_TRANSFER, "a reply is one piece");

/* A wr_id is a pointer, with what it points to in the low bits. */
enum { WR_SESSION, WR_TASK, WR_PIECE, WR_KIND_MASK = 3 };

struct task {
	TAILQ_ENTRY(task) entry;
	struct session *session;
	struct command *command; /* Its receive's buffer, which is posted again when it ends. */
	struct image *image;
	struct plan plan;
	uint32_t started; /* The bytes of the plan that have been given to pieces. */
	uint32_t pieces;  /* Unfinished. */
	bool is_waiting;  /* For pieces to start. */
	enum result result;
	enum sense sense;
	struct image_io sync;
	struct status status;
};

struct piece {
	SLIST_ENTRY(piece) entry;
	struct task *task;
	uint8_t *data;
	uint32_t start, length; /* In the task's data. */
	uint32_t wrs;
	uint32_t next_range, ranges; /* Of an UNMAP. */
	struct image_io file;
};

struct session {
	LIST_ENTRY(session) entry;
	SLIST_ENTRY(session) touched_entry;
	struct dpv_disk_controller *controller;
	struct channel channel;
	char peer[DPV_CM_ADDR_STRLEN];
	uint64_t host_id, epoch, token;
	uint64_t deadline; /* For its data connection. */
	bool is_closed;
	bool is_touched;
	uint32_t file_ios; /* While there are any, it cannot be freed. */
	struct dpv_mr *memory;
	uint32_t busy_bytes, busy_wrs; /* Of its unfinished pieces. */
	TAILQ_HEAD(, task) waiting;
	SLIST_HEAD(, piece) free_pieces;
	struct piece pieces[MAX_PIECES];
	uint32_t task_count;
	struct task tasks[];
};

struct dpv_disk_controller {
	struct pump pump;
	struct dpv_cm_id *listener;
	struct allow_list allowed;
	uint32_t max_hosts;
	uint64_t cache_id;
	struct dpv_disk_controller_info info;
	LIST_HEAD(, session) sessions;
	uint32_t session_count;
	SLIST_HEAD(, session) touched; /* Those that may have work to start or post. */
	uint64_t told_until;           /* The time that notices have used up. */
	struct io_engine engine;
	struct io_list outbox;
	pthread_cond_t io_finished;
	uint32_t units;
	struct image images[];
};

static inline struct dpv_disk_controller *controller_of(struct pump *pump)
{
	return CONTAINER_OF(pump, struct dpv_disk_controller, pump);
}

static inline uint64_t wr_id_of(const void *object, unsigned int kind)
{
	return (uintptr_t)object | kind;
}

/* Whether a notice may be given. Hosts can cause them at will, and must flood no log. */
bool controller_may_tell(struct dpv_disk_controller *controller);

/* admit.c */
void admit_event(struct pump *pump, const struct dpv_cm_event *event);

/* session.c */
struct session *session_create(struct dpv_disk_controller *controller, uint32_t depth);
void session_touch(struct session *session);
void sessions_complete(struct pump *pump, const struct dpv_wc *wc);
void sessions_flush(struct pump *pump);
void sessions_tick(struct pump *pump, uint64_t now);

/* task.c */
void task_await_command(struct task *task);
void task_begin(struct task *task, uint32_t command_bytes);

/* Only the first failure counts. No more pieces start. */
void task_fail(struct task *task, enum sense sense);

/* Fail a task if its I/O did. */
void task_check_io(struct task *task, const struct io *io);

/* Sync and answer, if nothing else is left to do. */
void task_continue(struct task *task);

/* piece.c */
void pieces_start(struct session *session);

/* The host has acknowledged a piece, or sent it. */
void piece_moved(struct piece *piece);

#endif
