/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Copy a file between two processes by RDMA READ, over net_memif.
 *
 * The owner loads a piece of the file into its region and says how long the piece is. The reader
 * pulls it with one READ, in which the owner's program takes no part, and asks for the next.
 * Only endpoints, keys and lengths go over the socket between them.
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <dpverbs/verbs.h>

#define CHECK(ok) ((ok) ? (void)0 : errx(1, "%s: %s", #ok, dpv_last_error()))

enum { PIECE = 4 << 20, LINK_WAIT_MS = 20000 };

struct offer {
	struct dpv_endpoint endpoint;
	uint64_t address;
	uint32_t rkey;
};

struct end {
	int socket;
	struct dpv_device *device;
	struct dpv_pd *pd;
	struct dpv_mr *mr;
	struct dpv_cq *cq;
	struct dpv_qp *qp;
	struct offer peer;
};

static void tell(const struct end *end, const void *data, size_t size)
{
	if (send(end->socket, data, size, MSG_NOSIGNAL) != (ssize_t)size)
		errx(1, "the other process has gone, so the copy is not complete");
}

static void hear(const struct end *end, void *data, size_t size)
{
	if (recv(end->socket, data, size, 0) != (ssize_t)size)
		errx(1, "the other process has gone, so the copy is not complete");
}

static void open_end(struct end *end, const char *role, pid_t owner, const char *ip)
{
	char port[80];
	/* In auto mode the library serves READs while the program is blocked elsewhere. */
	struct dpv_device_config attr = { .port = port, .ip = ip, .progress = DPV_PROGRESS_AUTO };

	snprintf(port, sizeof(port), "net_memif0,role=%s,socket=dpv-read-file-%d", role, owner);
	CHECK(end->device = dpv_open_device(&attr));
	CHECK(end->pd = dpv_alloc_pd(end->device));
	CHECK(end->mr = dpv_alloc_mr(end->pd, PIECE,
				     DPV_ACCESS_LOCAL_WRITE | DPV_ACCESS_REMOTE_READ));
	CHECK(end->cq = dpv_create_cq(end->device, NULL));
	CHECK(end->qp = dpv_create_qp(end->pd, &(struct dpv_qp_init_attr){ .send_cq = end->cq }));
}

static void await_link(const struct end *end)
{
	struct dpv_port_attr port;

	for (int waited = 0; waited < LINK_WAIT_MS; waited++) {
		CHECK(!dpv_query_port(end->device, &port));
		if (port.state == DPV_PORT_ACTIVE)
			return;
		usleep(1000);
	}
	errx(1, "the link did not come up");
}

static void connect_end(struct end *end)
{
	struct offer ours = { .address = (uintptr_t)dpv_mr_addr(end->mr),
			      .rkey = dpv_mr_rkey(end->mr) };

	CHECK(!dpv_query_endpoint(end->qp, &ours.endpoint));
	tell(end, &ours, sizeof(ours));
	hear(end, &end->peer, sizeof(end->peer));
	await_link(end);
	CHECK(!dpv_connect_qp(end->qp, &end->peer.endpoint, NULL, 0));
}

static void close_end(const struct end *end)
{
	CHECK(!dpv_destroy_qp(end->qp) && !dpv_destroy_cq(end->cq) && !dpv_dereg_mr(end->mr));
	CHECK(!dpv_dealloc_pd(end->pd) && !dpv_close_device(end->device));
}

/* Go on to the end of the file, not to its size: pipes and /proc have none. */
static void offer_file(const struct end *end, int input, const char *name)
{
	ssize_t length;
	char next;

	do {
		length = read(input, dpv_mr_addr(end->mr), PIECE);
		if (length < 0)
			err(1, "cannot read %s", name);
		tell(end, &length, sizeof(length));
		hear(end, &next, sizeof(next));
	} while (length);
}

static void pull_piece(const struct end *end, uint32_t length)
{
	struct dpv_sge into = { (uintptr_t)dpv_mr_addr(end->mr), length, dpv_mr_lkey(end->mr) };
	struct dpv_send_wr wr = {
		.opcode = DPV_WR_RDMA_READ,
		.sg_list = &into,
		.num_sge = 1,
		.send_flags = DPV_SEND_SIGNALED,
		.wr.rdma = { end->peer.address, end->peer.rkey },
	};
	struct dpv_wc wc;
	int count;

	CHECK(!dpv_post_send(end->qp, &wr, NULL));
	while ((count = dpv_poll_cq(end->cq, 1, &wc)) == 0)
		;
	CHECK(count == 1);
	if (wc.status != DPV_WC_SUCCESS)
		errx(1, "a READ ended in %s: %s", dpv_wc_status_str(wc.status),
		     dpv_qp_error(end->qp));
}

/* The output is opened late, so that an input that cannot be read leaves it as it was. */
static void fetch_file(const struct end *end, const char *name)
{
	uint64_t total = 0;
	FILE *output = NULL;
	ssize_t length;

	do {
		hear(end, &length, sizeof(length));
		pull_piece(end, length);
		tell(end, "", 1);
		if (!output)
			output = fopen(name, "w");
		if (!output || fwrite(dpv_mr_addr(end->mr), 1, length, output) != (size_t)length)
			err(1, "cannot write %s", name);
		total += length;
	} while (length);
	if (fclose(output))
		err(1, "cannot write %s", name);
	fprintf(stderr, "copied %" PRIu64 " bytes by RDMA READ\n", total);
}

static int open_input(const char *name, const char *output_name)
{
	struct stat input, output;
	int fd = open(name, O_RDONLY);

	if (fd < 0 || fstat(fd, &input))
		err(1, "cannot read %s", name);
	if (!stat(output_name, &output) && input.st_dev == output.st_dev &&
	    input.st_ino == output.st_ino)
		errx(1, "%s and %s are the same file", name, output_name);
	return fd;
}

int main(int argc, char **argv)
{
	pid_t owner = getpid(), reader;
	int input, sockets[2], status;
	struct end end;

	if (argc != 3)
		errx(2, "usage: read_file INPUT OUTPUT");
	input = open_input(argv[1], argv[2]);
	/* Fork first: a child cannot use its parent's devices or EAL. */
	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) || (reader = fork()) < 0)
		err(1, "cannot start the reader");
	end.socket = sockets[reader != 0];
	close(sockets[reader == 0]);

	if (!reader) {
		unsetenv("DPV_CAPTURE"); /* One capture file has room for one writer. */
		open_end(&end, "client", owner, "192.0.2.2/24");
		connect_end(&end);
		fetch_file(&end, argv[2]);
		close_end(&end);
		return 0;
	}
	open_end(&end, "server", owner, "192.0.2.1/24");
	connect_end(&end);
	offer_file(&end, input, argv[1]);
	close_end(&end);
	if (waitpid(reader, &status, 0) < 0 || status)
		errx(1, "the reader failed, so the copy is not complete");
	return 0;
}
