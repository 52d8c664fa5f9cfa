/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting and stopping a controller. */
#include <stdlib.h>

#include "disk/controller/controller.h"

enum { MIN_PIECE = 4096, DEFAULT_PIECE = 64 * 1024, MAX_PIECE = 1024 * 1024 };
enum { DEFAULT_HOSTS = 64, MAX_HOSTS = 256 };

#define NOTICE_INTERVAL (1 * SEC)
#define NOTICE_BURST    32

static const struct pump_ops controller_ops = {
	.complete = sessions_complete,
	.flush = sessions_flush,
	.cm_event = admit_event,
	.tick = sessions_tick,
};

bool controller_may_tell(struct dpv_disk_controller *controller)
{
	uint64_t now = time_now();

	if (controller->told_until > now + NOTICE_BURST * NOTICE_INTERVAL)
		return false;
	controller->told_until = max(controller->told_until, now) + NOTICE_INTERVAL;
	return true;
}

static void io_finished(struct io_engine *engine, struct io_list *list)
{
	struct dpv_disk_controller *controller =
		CONTAINER_OF(engine, struct dpv_disk_controller, engine);
	struct io *io;

	/* Outside the lock, since the file system may hang. */
	TAILQ_FOREACH(io, list, entry)
		if (io->op == IO_SYNC && io->error)
			loss_mark_change(io->fd);
	pump_lock(&controller->pump);
	while ((io = TAILQ_FIRST(list))) {
		TAILQ_REMOVE(list, io, entry);
		image_finish(io);
	}
	pthread_cond_signal(&controller->io_finished);
	pump_leave(&controller->pump);
}

static int check_attr(const struct dpv_disk_controller_attr *attr)
{
	uint32_t piece = attr->piece_size;

	if (!attr->files || !attr->file_count || attr->file_count > DPV_DISK_MAX_UNITS)
		return fail(EINVAL, "a controller exports from 1 to %d files", DPV_DISK_MAX_UNITS);
	for (uint32_t i = 0; i < attr->file_count; i++)
		if (!attr->files[i])
			return fail(EINVAL, "file %u is NULL", i);
	if (piece && (piece < MIN_PIECE || piece > MAX_PIECE || piece % DPV_DISK_BLOCK_SIZE))
		return fail(EINVAL, "a piece is a multiple of %d bytes from 4 KiB to 1 MiB, not %u",
			    DPV_DISK_BLOCK_SIZE, piece);
	if (attr->max_hosts > MAX_HOSTS)
		return fail(EINVAL, "a controller takes at most %d hosts, not %u", MAX_HOSTS,
			    attr->max_hosts);
	if (attr->flags & ~DPV_DISK_SERVE_READ_ONLY || (unsigned int)attr->io > DPV_DISK_IO_THREADS)
		return fail(EINVAL, "flags or io has a value that is unknown");
	return check_zero(&attr->reserved0, sizeof(attr->reserved0)) ? -EINVAL
								     : check_reserved(attr);
}

static int open_images(struct dpv_disk_controller *controller,
		       const struct dpv_disk_controller_attr *attr)
{
	for (; controller->units < attr->file_count; controller->units++) {
		int error = image_open(&controller->images[controller->units],
				       attr->files[controller->units],
				       attr->flags & DPV_DISK_SERVE_READ_ONLY, &controller->outbox);

		if (error)
			return error;
		controller->cache_id += loss_mark(controller->images[controller->units].fd);
	}
	return 0;
}

static int listen_at(struct dpv_disk_controller *controller, const struct dpv_cm_addr *address)
{
	struct dpv_cm_id_info info;
	int error;

	controller->listener = pump_create_id(&controller->pump, NULL);
	error = controller->listener ? dpv_cm_listen(controller->listener, address, 0) : -errno;
	if (error)
		return error;
	dpv_cm_query_id(controller->listener, &info);
	controller->info.address = info.local;
	return 0;
}

static int start(struct dpv_disk_controller *controller, struct dpv_device *device,
		 const struct dpv_disk_controller_attr *attr)
{
	const struct pump_config config = { .ops = &controller_ops,
					    .thread_name = "dpv-disk",
					    .sends = controller->max_hosts *
						     (MAX_TASKS + 1 + DATA_WRS),
					    .receives = controller->max_hosts * MAX_TASKS,
					    .notice = attr->notice,
					    .context = attr->context };
	int error = pump_init(&controller->pump, device, &config);

	if (!error)
		error = allow_parse(&controller->allowed, attr->allow);
	if (!error)
		error = open_images(controller, attr);
	if (!error)
		error = io_engine_start(&controller->engine, attr->io);
	if (!error)
		error = listen_at(controller, &attr->address);
	controller->info.io = controller->engine.kind;
	return error ? error : pump_start(&controller->pump);
}

static void end_sessions(struct dpv_disk_controller *controller)
{
	pump_lock(&controller->pump);
	for (;;) {
		sessions_tick(&controller->pump, time_now());
		sessions_flush(&controller->pump);
		if (LIST_EMPTY(&controller->sessions))
			break;
		pthread_cond_wait(&controller->io_finished, &controller->pump.lock);
	}
	pump_unlock(&controller->pump);
}

static int destroy(struct dpv_disk_controller *controller)
{
	int error = 0;

	pump_stop(&controller->pump);
	if (controller->listener)
		dpv_cm_destroy_id(controller->listener);
	end_sessions(controller);
	io_engine_stop(&controller->engine);
	pump_fini(&controller->pump);
	while (controller->units)
		if (image_close(&controller->images[--controller->units]))
			error = -EIO;
	pthread_cond_destroy(&controller->io_finished);
	free(controller);
	return error;
}

struct dpv_disk_controller *dpv_disk_serve(struct dpv_device *device,
					   const struct dpv_disk_controller_attr *attr)
{
	struct dpv_disk_controller *controller;
	int error;

	if (MISSING(device) || MISSING(attr) || check_attr(attr))
		return NULL;
	controller =
		calloc(1, sizeof(*controller) + attr->file_count * sizeof(*controller->images));
	if (!controller)
		return fail_null(ENOMEM, "there is no memory for a controller");
	controller->max_hosts = attr->max_hosts ? attr->max_hosts : DEFAULT_HOSTS;
	controller->info.piece_size = attr->piece_size ? attr->piece_size : DEFAULT_PIECE;
	controller->cache_id = identify_boot();
	io_engine_init(&controller->engine, io_finished);
	TAILQ_INIT(&controller->outbox);
	pthread_cond_init(&controller->io_finished, NULL);
	error = start(controller, device, attr);
	if (!error)
		return controller;
	destroy(controller);
	errno = -error;
	return NULL;
}

int dpv_disk_controller_close(struct dpv_disk_controller *controller)
{
	if (MISSING(controller) || pump_would_deadlock(__func__))
		return -errno;
	return pump_is_inherited(&controller->pump) ? 0 : destroy(controller);
}

int dpv_disk_controller_query(struct dpv_disk_controller *controller,
			      struct dpv_disk_controller_info *info)
{
	if (MISSING(controller) || MISSING(info) || pump_is_inherited(&controller->pump))
		return -errno;
	pump_lock(&controller->pump);
	*info = controller->info;
	for (uint32_t lun = 0; lun < controller->units; lun++)
		info->syncs += controller->images[lun].syncs;
	pump_unlock(&controller->pump);
	return 0;
}
