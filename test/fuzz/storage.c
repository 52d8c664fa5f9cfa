/* SPDX-License-Identifier: BSD-3-Clause */
#include "storage.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "disk/controller/identity.h"
#include "disk/controller/image.h"
#include "machine.h"
#include "script.h"

WRAPPED(fdatasync);
WRAPPED(image_try_read);
WRAPPED(io_engine_start);
WRAPPED(io_engine_submit);
WRAPPED(loss_mark);
WRAPPED(loss_mark_change);

static char paths[UNITS][256];
static struct io_list pending = TAILQ_HEAD_INITIALIZER(pending);
static struct io_engine *current;
static bool is_held, reads_wait;
static uint64_t losses;

static void remove_files(void)
{
	for (size_t i = 0; i < UNITS; i++)
		unlink(paths[i]);
}

const char *const *storage_files(void)
{
	static const char *files[UNITS];
	const char *folder = getenv("TMPDIR");

	for (size_t i = 0; i < UNITS && !files[i]; i++) {
		int fd;

		snprintf(paths[i], sizeof(paths[i]), "%s/unit-XXXXXX", folder ? folder : P_tmpdir);
		fd = mkstemp(paths[i]);
		EXPECT(fd >= 0 && !ftruncate(fd, UNIT_SIZE) && !close(fd), "cannot make an image");
		files[i] = paths[i];
		if (!i)
			atexit(remove_files);
	}
	return files;
}

static void check(const struct io *io)
{
	const struct image *image = CONTAINER_OF(io, struct image_io, io)->image;

	EXPECT(io->op == IO_SYNC ||
		       (io->offset <= UNIT_SIZE && io->length <= UNIT_SIZE - io->offset),
	       "I/O reaches beyond its unit");
	EXPECT(io->op == IO_READ || !image->is_read_only, "a read-only unit is changed");
}

/* The images stay all zeros, so that no input depends on an earlier one. */
static void finish(struct io *io, int error)
{
	struct io_list list = TAILQ_HEAD_INITIALIZER(list);
	static uint8_t written[UNIT_SIZE];

	check(io);
	if (io->op == IO_WRITE)
		memcpy(written, io->data, io->length);
	if (io->op == IO_READ && !error)
		io_run(io);
	else
		io_advance(io, error ? -error : io->op == IO_WRITE ? (ssize_t)io->length : 0);
	TAILQ_REMOVE(&pending, io, entry);
	TAILQ_INSERT_TAIL(&list, io, entry);
	current->finished(current, &list);
}

void storage_disturb(void)
{
	static const int errors[] = { 0, 0, EIO, ENOSPC, EOPNOTSUPP };
	uint32_t choice = pick(8);

	if (choice >= 4 && !TAILQ_EMPTY(&pending)) {
		finish(choice % 2 ? TAILQ_LAST(&pending, io_list) : TAILQ_FIRST(&pending),
		       PICK(errors));
	} else {
		is_held = choice & 1;
		reads_wait = choice & 2;
	}
}

bool storage_attend(void)
{
	bool has_any = !is_held && !TAILQ_EMPTY(&pending);

	while (has_any && !TAILQ_EMPTY(&pending))
		finish(TAILQ_FIRST(&pending), 0);
	return has_any;
}

void storage_recover(void)
{
	is_held = reads_wait = false;
}

int __wrap_io_engine_start(struct io_engine *engine, enum dpv_disk_io kind)
{
	engine->kind = kind;
	current = engine;
	return 0;
}

void __wrap_io_engine_submit(struct io_engine *engine, struct io_list *list)
{
	(void)engine;
	TAILQ_CONCAT(&pending, list, entry);
}

/* Whatever the file system and its cache would do. */
bool __wrap_image_try_read(struct image *image, struct image_io *request)
{
	if (reads_wait)
		return false;
	request->image = image;
	check(&request->io);
	image->is_in_memory = true;
	return __real_image_try_read(image, request);
}

int __wrap_fdatasync(int fd)
{
	(void)fd;
	return 0;
}

uint64_t __wrap_loss_mark(int fd)
{
	(void)fd;
	return losses;
}

void __wrap_loss_mark_change(int fd)
{
	(void)fd;
	losses++;
}
