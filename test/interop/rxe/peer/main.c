/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "line.h"
#include "peer.h"

/* Less than the test's patience, so that it hears what was missing. */
#define PATIENCE_MS 40000

struct peer peer;

void must(int result, const char *call)
{
	if (result)
		errx(1, "%s: %s", call, strerror(result > 0 ? result : errno));
}

void *made(void *object, const char *call)
{
	if (!object)
		err(1, "%s", call);
	return object;
}

size_t next_choice(const char *const *names, size_t count)
{
	const char *word = next_word();

	for (size_t i = 0; i < count; i++)
		if (names[i] && strcmp(names[i], word) == 0)
			return i;
	errx(2, "%s is not a choice", word);
}

void await_input(int fd, const char *what)
{
	if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, PATIENCE_MS) != 1)
		errx(1, "no %s came", what);
}

static void print_region(void)
{
	printf("\"device\": \"%s\", \"address\": %" PRIuPTR ", \"rkey\": %u",
	       ibv_get_device_name(peer.context->device), (uintptr_t)peer.mr->addr, peer.mr->rkey);
}

static const struct {
	const char *name;
	void (*obey)(void);
} commands[] = {
	{ "region", print_region },      { "create", pair_create },    { "join", pair_join },
	{ "prepare", batch_prepare },    { "receive", batch_receive }, { "post", batch_post },
	{ "finish", batch_finish },      { "listen", cm_listen },      { "connect", cm_connect },
	{ "event", cm_event },           { "accept", cm_accept },      { "reject", cm_reject },
	{ "disconnect", cm_disconnect }, { "close", cm_close },        { "spare", pair_spare },
};

static void obey(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		if (strcmp(commands[i].name, name) == 0) {
			putchar('{');
			commands[i].obey();
			puts("}");
			return;
		}
	}
	errx(2, "%s is not a command", name);
}

static struct ibv_context *find_device(struct ibv_context **contexts, const char *name)
{
	while (*contexts && name && strcmp(ibv_get_device_name((*contexts)->device), name) != 0)
		contexts++;
	return *contexts;
}

/* peer [DEVICE] */
int main(int argc, char **argv)
{
	static _Alignas(4096) uint8_t memory[MEMORY_SIZE];
	const int rights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
			   IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
	/* With the connection manager's context, one domain serves its QPs too. */
	struct ibv_context **contexts = MADE(rdma_get_devices(NULL));
	const char *name;

	peer.context = MADE(find_device(contexts, argc > 1 ? argv[1] : NULL));
	peer.pd = MADE(ibv_alloc_pd(peer.context));
	peer.mr = MADE(ibv_reg_mr(peer.pd, memory, sizeof(memory), rights));
	peer.channel = MADE(ibv_create_comp_channel(peer.context));

	/* A serial port has no end of input. */
	while (next_line() && strcmp(name = next_word(), "quit") != 0)
		obey(name);

	if (peer.spare) {
		peer.qp = peer.spare;
		peer.cq = peer.spare->send_cq;
		pair_destroy();
	}
	MUST(ibv_destroy_comp_channel(peer.channel));
	MUST(ibv_dereg_mr(peer.mr));
	MUST(ibv_dealloc_pd(peer.pd));
	rdma_free_devices(contexts);
	return EXIT_SUCCESS;
}
