/* SPDX-License-Identifier: BSD-3-Clause */
/* The thread behind `dpv top`. It sleeps until a client comes. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "monitor/internal.h"
#include "util/error.h"
#include "util/sockets.h"
#include "util/thread.h"

enum { MAX_CLIENTS = 16, DESCRIPTOR_WAIT_MS = 100 };

static pthread_t thread;
static int listener;

/* A client sees keys and payloads, so it needs about the rights that a debugger would. */
static bool is_trusted(uid_t user)
{
	return !user || (user == geteuid() && prctl(PR_GET_DUMPABLE) == 1);
}

/* A stranger finds the connection closed. */
static void admit(struct client *client)
{
	int fd = socket_accepted(listener);

	if (fd >= 0 && is_trusted(socket_peer(fd)))
		*client = (struct client){ .fd = fd };
	else if (fd >= 0)
		socket_close(fd);
	else if (fd != -EAGAIN)
		poll(NULL, 0, DESCRIPTOR_WAIT_MS);
}

static void dismiss(struct client *client)
{
	client_forget(client);
	socket_close(client->fd);
	client->fd = -1;
}

/* Returns false when it is time to stop. Clients beyond the limit wait in the kernel. */
static bool serve_once(struct client *clients)
{
	struct pollfd fds[MAX_CLIENTS + 1];
	struct client *vacant = NULL;

	for (int i = 0; i < MAX_CLIENTS; i++) {
		fds[i] = (struct pollfd){ .fd = clients[i].fd, .events = POLLIN };
		if (clients[i].fd < 0)
			vacant = &clients[i];
	}
	fds[MAX_CLIENTS] = (struct pollfd){ .fd = listener, .events = vacant ? POLLIN : 0 };
	if (poll(fds, RTE_DIM(fds), -1) < 0)
		return errno == EINTR;
	if (fds[MAX_CLIENTS].revents & ~POLLIN)
		return false;
	for (int i = 0; i < MAX_CLIENTS; i++)
		if (fds[i].revents && !client_serve(&clients[i]))
			dismiss(&clients[i]);
	if (vacant && fds[MAX_CLIENTS].revents)
		admit(vacant);
	return true;
}

static void *run_server(void *unused)
{
	struct client clients[MAX_CLIENTS];

	for (int i = 0; i < MAX_CLIENTS; i++)
		clients[i] = (struct client){ .fd = -1 };
	while (serve_once(clients))
		;
	for (int i = 0; i < MAX_CLIENTS; i++)
		dismiss(&clients[i]);
	return unused;
}

/* The name is random, so nobody can take it first. Clients ask the kernel whose it is. */
int server_start(void)
{
	char text[64];
	struct name name;
	int error;

	snprintf(text, sizeof(text), "dpverbs-monitor/%08x%08x", arc4random(), arc4random());
	name = name_of(text);
	listener = socket_bound(SOCK_SEQPACKET, &name);
	if (listener < 0)
		return fail(-listener, "cannot make its socket: %s", strerror(-listener));
	error = thread_start(&thread, "dpv-monitor", NULL, run_server, NULL);
	if (error)
		socket_close(listener);
	return error;
}

void server_stop(void)
{
	shutdown(listener, SHUT_RDWR);
	pthread_join(thread, NULL);
	socket_close(listener);
}
