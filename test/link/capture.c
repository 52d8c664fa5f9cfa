/* SPDX-License-Identifier: BSD-3-Clause */
/* tshark is the judge of what is in a file. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <dpverbs/verbs.h>

#include "fake.h"
#include "link/capture.h"
#include "link/wrappers.h"
#include "util/clock.h"

static char path[64];
static struct capture *capture;

static void name_descriptor(int fd)
{
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), fd);
}

/* A file with no name leaves nothing behind when a test fails. */
static void set_up(void)
{
	name_descriptor(memfd_create("capture", MFD_CLOEXEC));
}

TestSuite(capture, .init = set_up);

static const char *decode(const char *fields)
{
	static char text[65536];
	char command[256];
	FILE *output;
	int status;

	snprintf(command, sizeof(command), "tshark -n -T fields %s -r - <%s 2>/dev/null", fields,
		 path);
	output = popen(command, "r");
	text[fread(text, 1, sizeof(text) - 1, output)] = '\0';
	status = pclose(output);
	if (WEXITSTATUS(status) == 127)
		cr_skip_test("tshark is not installed");
	cr_assert_eq(status, 0, "tshark rejects the file");
	return text;
}

static struct link *tapped(struct link *link, const char *file)
{
	capture = capture_open(file, -1, &link, 1);
	cr_assert_not_null(capture);
	capture_attach(capture);
	return link;
}

static int finish(struct link *link)
{
	close_wrapper(link);
	return capture_close(capture);
}

static void receive_all(struct link *link, unsigned int expected)
{
	struct frame frames[LINK_BURST];

	cr_assert_eq(link_receive(link, frames, LINK_BURST), expected);
	link_release(link, frames, expected);
}

Test(capture, each_frame_is_written_once_with_its_direction)
{
	struct link *link = tapped(link_add_loopback(fake_open()), path);

	fake.room = 1;
	fake.arriving = 1;
	cr_assert_eq(offer(link, "Looo", 0), 2);
	receive_all(link, 2);
	cr_assert_eq(finish(link), 0);
	cr_assert_str_eq(decode("-e frame.packet_flags_direction -e frame.len -e eth.dst"),
			 "0x00000002\t101\t02:01:02:03:04:05\n"
			 "0x00000002\t101\t02:99:99:99:99:99\n"
			 "0x00000001\t101\t02:01:02:03:04:05\n");
}

Test(capture, maintenance_leaves_a_usable_file_with_wall_clock_stamps)
{
	struct link *link = tapped(fake_open(), path);
	uint64_t due = link_maintain(link, SEC);
	time_t before = time(NULL), after;
	double stamp;

	offer(link, "o", 0);
	after = time(NULL);
	cr_assert_leq(due, 2 * SEC);
	link_maintain(link, due);
	stamp = strtod(decode("-e frame.time_epoch"), NULL);
	cr_assert(stamp >= (double)before && stamp <= (double)after + 2, "%f", stamp);
	cr_assert_eq(finish(link), 0);
}

Test(capture, more_than_a_buffer_of_frames_is_kept)
{
	struct link *link = tapped(fake_open(), path);
	unsigned int lines = 0;

	for (int i = 0; i < 1000; i++)
		offer(link, "oooooooo", 0);
	cr_assert_eq(finish(link), 0);
	for (const char *text = decode("-e frame.len"); *text; text += 4, lines++)
		cr_assert_eq(strncmp(text, "101\n", 4), 0);
	cr_assert_eq(lines, 8000);
}

Test(capture, a_full_disk_is_logged_once_and_reported_at_close, .init = cr_redirect_stderr)
{
	struct link *link = tapped(fake_open(), "/dev/full");

	for (uint64_t second = 1; second <= 3; second++) {
		cr_assert_eq(offer(link, "o", 0), 1);
		link_maintain(link, second * SEC);
	}
	cr_assert_eq(finish(link), -EIO);
	cr_assert(fake.closed && strstr(dpv_last_error(), "/dev/full is incomplete"));
	cr_assert_stderr_eq_str("dpverbs: error: the capture stops here: cannot write /dev/full: "
				"No space left on device\n");
}

Test(capture, a_reader_that_leaves_raises_no_signal, .init = cr_redirect_stderr)
{
	struct link *link;
	int ends[2];

	signal(SIGPIPE, SIG_DFL);
	cr_assert_eq(pipe(ends), 0);
	name_descriptor(ends[1]);
	link = tapped(fake_open(), path);
	close(ends[0]);
	offer(link, "o", 0);
	cr_assert_eq(finish(link), -EIO);
}

Test(capture, the_file_is_closed_on_exec)
{
	int next_fd = dup(0);
	struct link *link;

	close(next_fd);
	link = tapped(fake_open(), path);
	cr_assert_eq(fcntl(next_fd, F_GETFD), FD_CLOEXEC);
	cr_assert_eq(finish(link), 0);
}

Test(capture, a_bad_path_leaves_the_inner_link_with_the_caller)
{
	struct link *link = fake_open();

	cr_assert_null(capture_open("/nonexistent/x.pcapng", -1, &link, 1));
	cr_assert_eq(errno, ENOENT);
	cr_assert(strstr(dpv_last_error(), "/nonexistent/x.pcapng") && !fake.closed);
}

Test(capture, only_frames_between_attaching_and_detaching_are_written)
{
	struct link *link = fake_open();

	offer(link, "o", 0);
	offer(tapped(link, path), "oo", 1);
	capture_detach(capture);
	cr_assert_eq(capture_close(capture), 0);
	offer(link, "o", 3);
	cr_assert_eq(fake.sent_count, 4);
	close_wrapper(link);
	cr_assert_str_eq(decode("-e frame.len"), "101\n101\n");
}
