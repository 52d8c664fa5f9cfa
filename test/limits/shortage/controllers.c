/* SPDX-License-Identifier: BSD-3-Clause */
/* The Ethernet and disk controllers: short of memory, and of places for hosts. */
#include <stdlib.h>
#include <unistd.h>

#include <dpverbs/disk.h>
#include <dpverbs/net.h>

#include "duo.h"

enum { FRAME = 1000, MAC = 6, APPLICANTS = 30 };

static char image[] = "/tmp/dpverbs-image-XXXXXX";
static struct dpv_cm_addr address;
static atomic_bool has_frame, has_wrong_frame;

static void create_image(void)
{
	int fd = mkstemp(image);

	cr_assert_eq(ftruncate(fd, BYTES), 0);
	close(fd);
	assert_ok(dpv_cm_parse_addr("127.0.0.1", 7471, &address));
}

static void remove_image(void)
{
	unlink(image);
}

static void make_broadcast(uint8_t *frame)
{
	fill_pattern(frame, FRAME, 1);
	memset(frame, 0xff, MAC);
	frame[MAC] = 2;
}

static void receive(struct dpv_net *net, void *context, const struct iovec *frames, uint32_t count)
{
	uint8_t sent[FRAME];

	(void)net, (void)context;
	make_broadcast(sent);
	for (uint32_t i = 0; i < count; i++)
		if (frames[i].iov_len != FRAME || memcmp(frames[i].iov_base, sent, FRAME) != 0)
			has_wrong_frame = true;
	has_frame = true;
}

/* Frames are lost while a host connects again. */
static void check_frame(struct dpv_net *from)
{
	double limit = seconds() + PATIENCE_SECONDS;
	uint8_t frame[FRAME];

	make_broadcast(frame);
	for (has_frame = false; !has_frame; usleep(500)) {
		cr_assert_lt(seconds(), limit, "no frame came after %s failed", allocators.victim);
		dpv_net_send(from, &(struct iovec){ frame, FRAME }, 1);
	}
	cr_assert(!has_wrong_frame);
}

static struct dpv_net_controller *open_net(struct dpv_net *hosts[2])
{
	const struct dpv_net_controller_attr attr = { .address = address, .max_hosts = 2 };
	struct dpv_net_controller *controller;

	TRY(controller = dpv_net_serve(duo[0], &attr));
	for (int i = 0; i < 2; i++)
		TRY_REMOTE(hosts[i] = dpv_net_open(duo[1], &address,
						   &(struct dpv_net_attr){ .receive = receive }));
	return controller;
}

static void close_net(struct dpv_net_controller *controller, struct dpv_net *hosts[2])
{
	for (int i = 0; i < 2; i++)
		assert_ok(dpv_net_close(hosts[i]));
	assert_ok(dpv_net_controller_close(controller));
	duo_close();
}

static void ethernet(void)
{
	struct dpv_net_controller *controller;
	struct dpv_net *hosts[2];

	duo_open_spared(DPV_PROGRESS_AUTO, NULL);
	controller = open_net(hosts);
	check_frame(hosts[0]);
	close_net(controller, hosts);
}

static void check_blocks(struct dpv_disk *disk)
{
	static uint8_t written[BYTES], read[BYTES];
	static uint64_t seed;
	struct dpv_disk_request request = { .op = DPV_DISK_WRITE,
					    .iov = &(struct iovec){ written, BYTES },
					    .iov_count = 1 };

	fill_pattern(written, BYTES, ++seed);
	TRY(!dpv_disk_execute(disk, &request, NULL));
	request.op = DPV_DISK_READ;
	request.iov = &(struct iovec){ read, BYTES };
	TRY(!dpv_disk_execute(disk, &request, NULL));
	cr_assert(!memcmp(written, read, BYTES));
}

static struct dpv_disk_controller *open_disk(struct dpv_disk **disk, uint32_t max_hosts)
{
	const struct dpv_disk_controller_attr attr = { .files = (const char *[]){ image },
						       .file_count = 1,
						       .address = address,
						       .piece_size = 4096,
						       .max_hosts = max_hosts };
	struct dpv_disk_controller *server;

	TRY(server = dpv_disk_serve(duo[0], &attr));
	TRY_REMOTE(*disk = dpv_disk_open(duo[1], &address, &(struct dpv_disk_attr){ .depth = 1 }));
	return server;
}

static void close_disk(struct dpv_disk_controller *server, struct dpv_disk *disk)
{
	assert_ok(dpv_disk_close(disk));
	assert_ok(dpv_disk_controller_close(server));
	duo_close();
}

static void storage(void)
{
	struct dpv_disk_controller *server;
	struct dpv_disk *disk;

	duo_open_spared(DPV_PROGRESS_AUTO, NULL);
	server = open_disk(&disk, 0);
	check_blocks(disk);
	close_disk(server, disk);
}

TestSuite(controllers, .init = create_image, .fini = remove_image);

Test(controllers, ethernet_survives_a_shortage)
{
	sweep(ethernet, 40);
}

Test(controllers, storage_survives_a_shortage)
{
	sweep(storage, 40);
}

/* The controller frees a place once it has heard that its host has left. */
#define AWAIT_PLACE(made)                                                        \
	for (double limit = seconds() + PATIENCE_SECONDS; !(made); usleep(1000)) \
	cr_assert(errno == EUSERS && seconds() < limit, "%s", dpv_last_error())

Test(controllers, a_full_switch_serves_its_hosts_and_counts_the_rest)
{
	struct dpv_net_controller_info info;
	struct dpv_net_controller *controller;
	struct dpv_net *hosts[2];
	long mapped = 0;

	allocators_watch(true);
	duo_open_spared(DPV_PROGRESS_AUTO, NULL);
	controller = open_net(hosts);
	for (int i = 0; i < APPLICANTS; i++) {
		assert_refused(dpv_net_open(duo[1], &address, NULL), EUSERS, "all the hosts");
		check_frame(hosts[i % 2]);
		mapped = mapped ? mapped : allocators.mapped;
	}
	assert_ok(dpv_net_controller_query(controller, &info));
	cr_assert(info.refused == APPLICANTS && info.hosts == 2);
	cr_assert_eq(allocators.mapped, mapped);

	assert_ok(dpv_net_close(hosts[0]));
	AWAIT_PLACE(hosts[0] = dpv_net_open(duo[1], &address, NULL));
	check_frame(hosts[0]);
	close_net(controller, hosts);
	cr_assert_eq(allocators.mapped, 0);
}

Test(controllers, a_full_disk_controller_serves_its_hosts_and_counts_the_rest)
{
	struct dpv_disk_controller_info info;
	struct dpv_disk_controller *server;
	struct dpv_disk *disk;
	long mapped = 0;

	allocators_watch(true);
	duo_open_spared(DPV_PROGRESS_AUTO, NULL);
	server = open_disk(&disk, 1);
	for (int i = 0; i < APPLICANTS; i++) {
		assert_refused(dpv_disk_open(duo[1], &address, NULL), EUSERS, "all the hosts");
		check_blocks(disk);
		mapped = mapped ? mapped : allocators.mapped;
	}
	assert_ok(dpv_disk_controller_query(server, &info));
	cr_assert(info.refused == APPLICANTS && info.hosts == 1);
	cr_assert_eq(allocators.mapped, mapped);

	assert_ok(dpv_disk_close(disk));
	AWAIT_PLACE(disk = dpv_disk_open(duo[1], &address, NULL));
	check_blocks(disk);
	close_disk(server, disk);
	cr_assert_eq(allocators.mapped, 0);
}
