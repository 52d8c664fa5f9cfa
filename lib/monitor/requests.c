/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What `dpv top` may ask. A request is one message, and so is its answer: "ok", or else why not.
 *
 *	report                 "ok" brings a memfd of records, a line each
 *	dump DEVICE QP         "ok" brings a memfd of text
 *	capture DEVICE NAME    it brings a file, which is written until "stop" or the client goes
 *	stop
 *
 * A record is its kind and then, each behind a tab, fields: key=text or key#number. Workers and QPs
 * follow their device. Either end may be of a later release, so kinds and fields are only added.
 */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "monitor/internal.h"
#include "util/error.h"
#include "util/sockets.h"

enum { MAX_REQUEST = 512 };

struct records {
	struct report report;
	FILE *out;
};

static void put_text(struct report *report, const char *key, const char *value)
{
	fprintf(((struct records *)report)->out, "\t%s=%.*s", key, (int)strcspn(value, "\t\n"),
		value);
}

static void put_number(struct report *report, const char *key, uint64_t value)
{
	fprintf(((struct records *)report)->out, "\t%s#%" PRIu64, key, value);
}

static struct report *begin(struct records *records, const char *kind)
{
	fprintf(records->out, "\n%s", kind);
	return &records->report;
}

static bool put_qp(const struct qp_status *status, void *records)
{
	report_qp(begin(records, "qp"), status, false);
	return true;
}

static int put_device(struct records *records, const struct subject *subject)
{
	int error = report_device(begin(records, "device"), subject);

	for (uint32_t i = 0; !error && i < subject->crew->size; i++)
		error = report_worker(begin(records, "worker"), subject, i);
	return error ? error : subject_each_qp(subject, 0, put_qp, records);
}

static int write_report(FILE *out)
{
	struct records records = { { put_text, put_number }, out };
	int error = 0;

	fprintf(out, "process\tname=%.*s", (int)strcspn(program_invocation_short_name, "\t\n"),
		program_invocation_short_name);
	put_text(&records.report, "version", DPV_VERSION);
	for (int i = 0; i < COUNTER_COUNT; i++) {
		put_text(begin(&records, "counter"), "name", counter_texts[i].name);
		put_text(&records.report, "description", counter_texts[i].description);
		put_number(&records.report, "per_qp", i < QP_COUNTER_COUNT);
	}
	for (const struct subject *subject = subject_from(0); subject && !error;
	     subject = TAILQ_NEXT(subject, entry))
		error = put_device(&records, subject);
	fputc('\n', out);
	return error;
}

static int write_dump(FILE *out, char *arguments)
{
	const struct subject *subject = subject_find(strtoul(arguments, &arguments, 10));
	struct qp_status status;
	struct journal journal;

	if (!subject || subject_take_qp(subject, strtoul(arguments, NULL, 10), &status, &journal))
		return -errno;
	print_qp(out, &status, &journal);
	return 0;
}

/* In a memfd, an answer of any length leaves at once, however slow the client is. */
static FILE *open_answer(void)
{
	int fd = memfd_create("dpverbs-report", MFD_CLOEXEC);
	FILE *out = fd < 0 ? NULL : fdopen(fd, "w");

	if (out)
		return out;
	dpv_set_error(errno, "it cannot make its answer: %s", strerror(errno));
	if (fd >= 0)
		close(fd);
	return NULL;
}

static bool is_regular(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && S_ISREG(status.st_mode);
}

/* It takes *file, unless it fails before that. A pipe's reader could hold up the workers. */
static int start_capture(struct client *client, char *arguments, int *file)
{
	struct subject *subject = subject_find(strtoul(arguments, &arguments, 10));
	int fd = *file;

	if (!subject)
		return -errno;
	if (client->is_capturing || !is_regular(fd))
		return fail(EINVAL, "a client has one capture, and its file must be a regular one");
	/* It has told its user of a failure, so the file must stay as it is. */
	if (poll(&(struct pollfd){ .fd = client->fd }, 1, 0) > 0)
		return fail(EPIPE, "the client has stopped waiting");
	*file = -1;
	if (recorder_start(subject->recorder, subject->crew, arguments + !!*arguments, fd, client))
		return -errno;
	client->is_capturing = true;
	client->device = subject->number;
	return 0;
}

/* A device that has closed has finished the file. */
static int stop_capture(struct client *client)
{
	struct subject *subject = client->is_capturing ? subject_find(client->device) : NULL;
	int error = subject ? recorder_stop(subject->recorder, subject->crew, client) : 0;

	client->is_capturing = false;
	return error == -ENOENT ? 0 : error;
}

static int obey(struct client *client, char *request, int *file, FILE *out)
{
	char none[] = "";
	const char *verb = strsep(&request, " ");
	char *arguments = request ? request : none;

	if (!strcmp(verb, "report"))
		return write_report(out);
	if (!strcmp(verb, "dump"))
		return write_dump(out, arguments);
	if (!strcmp(verb, "capture"))
		return start_capture(client, arguments, file);
	if (!strcmp(verb, "stop"))
		return stop_capture(client);
	return fail(EINVAL, "its dpverbs %s does not know that request", DPV_VERSION);
}

static bool answer(struct client *client, char *request, int *file)
{
	FILE *out = open_answer();
	int error = -errno;
	bool is_sent;

	if (out) {
		subjects_hold();
		error = obey(client, request, file, out);
		subjects_release();
	}
	if (out && !error && (fflush(out) || ferror(out)))
		error = fail(EIO, "it cannot write its answer: %s", strerror(errno));
	if (out && !error)
		is_sent = socket_send(client->fd, "ok", strlen("ok"), fileno(out));
	else
		is_sent = socket_send(client->fd, dpv_last_error(), strlen(dpv_last_error()), -1);
	if (out)
		fclose(out);
	return is_sent;
}

bool client_serve(struct client *client)
{
	char request[MAX_REQUEST + 1] = "";
	int file;
	ssize_t length = socket_receive(client->fd, request, MAX_REQUEST, &file);
	bool stays = length > 0 ? answer(client, request, &file) : length == -EAGAIN;

	if (file >= 0)
		close(file);
	return stays;
}

void client_forget(struct client *client)
{
	subjects_hold();
	stop_capture(client);
	subjects_release();
}
