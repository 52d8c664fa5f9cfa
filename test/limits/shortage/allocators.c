/* SPDX-License-Identifier: BSD-3-Clause */
/* It runs before ASan is ready, so it is built without sanitizers. */
#include "allocators.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_memzone.h>

/* The C library names parameters in its own way. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */

struct allocators allocators;

static _Thread_local bool is_watched;

void allocators_watch(bool watches)
{
	is_watched = watches;
}

static bool is_dpdk(const void *code)
{
	Dl_info info;

	return dladdr(code, &info) && strstr(info.dli_fname, "librte_");
}

static bool refuses(const char *function, int code, const void *caller)
{
	if (!is_watched || (allocators.spares_dpdk && caller && is_dpdk(caller)) ||
	    allocators.countdown-- != 1)
		return false;
	allocators.victim = function;
	errno = code;
	return true;
}

#define REFUSES(code) refuses(__func__, code, __builtin_return_address(0))

static void *find_next(_Atomic(void *) *found, const char *name)
{
	if (!*found)
		*found = dlsym(RTLD_NEXT, name);
	return *found;
}

#define NEXT(name)                                           \
	({                                                   \
		static _Atomic(void *) next;                 \
		(__typeof__(name) *)find_next(&next, #name); \
	})

/* Memory. dlsym() itself allocates, so these go by their other names. */

#define HEAP_FUNCTION(name, like)       \
	__typeof__(like) __libc_##name; \
	__typeof__(like) __interceptor_##name __attribute__((weak))
#define HEAP(name) (__interceptor_##name ? __interceptor_##name : __libc_##name)

HEAP_FUNCTION(malloc, malloc);
HEAP_FUNCTION(calloc, calloc);
HEAP_FUNCTION(realloc, realloc);
HEAP_FUNCTION(memalign, aligned_alloc);
HEAP_FUNCTION(free, free);

static void *counted(void *block)
{
	allocators.blocks += is_watched && block;
	return block;
}

/* The tail calls let LeakSanitizer see which blocks are the dynamic linker's, and skip them. */
void *malloc(size_t size)
{
	if (!is_watched)
		return HEAP(malloc)(size);
	return REFUSES(ENOMEM) ? NULL : counted(HEAP(malloc)(size));
}

void *calloc(size_t count, size_t size)
{
	if (!is_watched)
		return HEAP(calloc)(count, size);
	return REFUSES(ENOMEM) ? NULL : counted(HEAP(calloc)(count, size));
}

void *realloc(void *block, size_t size)
{
	if (REFUSES(ENOMEM))
		return NULL;
	return block ? HEAP(realloc)(block, size) : counted(HEAP(malloc)(size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
	return REFUSES(ENOMEM) ? NULL : counted(HEAP(memalign)(alignment, size));
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
	*block = !allocators.spares_buffers && REFUSES(ENOMEM)
			 ? NULL
			 : counted(HEAP(memalign)(alignment, size));
	return *block ? 0 : ENOMEM;
}

/* ASan's versions of these two would not come by malloc(). */
char *strdup(const char *text)
{
	char *copy = REFUSES(ENOMEM) ? NULL : counted(HEAP(malloc)(strlen(text) + 1));

	return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

char *realpath(const char *path, char *resolved)
{
	char room[PATH_MAX];

	if (resolved)
		return NEXT(realpath)(path, resolved);
	return NEXT(realpath)(path, room) ? strdup(room) : NULL;
}

void free(void *block)
{
	allocators.blocks -= is_watched && block;
	HEAP(free)(block);
}

void *mmap(void *addr, size_t length, int rights, int flags, int fd, off_t offset)
{
	addr = REFUSES(ENOMEM) ? MAP_FAILED : NEXT(mmap)(addr, length, rights, flags, fd, offset);
	if (is_watched && addr != MAP_FAILED)
		allocators.mapped += (long)length;
	return addr;
}

int munmap(void *addr, size_t length)
{
	if (is_watched)
		allocators.mapped -= (long)length;
	return NEXT(munmap)(addr, length);
}

/* DPDK's own memory, whoever asks for it. */

#define DPDK_FUNCTION(type, name, parameters, arguments) \
	type name parameters                             \
	{                                                \
		if (!refuses(#name, ENOMEM, NULL))       \
			return NEXT(name) arguments;     \
		rte_errno = ENOMEM;                      \
		return NULL;                             \
	}

DPDK_FUNCTION(void *, rte_zmalloc_socket,
	      (const char *type, size_t size, unsigned int align, int socket),
	      (type, size, align, socket))
DPDK_FUNCTION(void *, rte_zmalloc, (const char *type, size_t size, unsigned int align),
	      (type, size, align))
DPDK_FUNCTION(const struct rte_memzone *, rte_memzone_reserve,
	      (const char *name, size_t length, int socket, unsigned int flags),
	      (name, length, socket, flags))
DPDK_FUNCTION(const struct rte_memzone *, rte_memzone_reserve_aligned,
	      (const char *name, size_t length, int socket, unsigned int flags, unsigned int align),
	      (name, length, socket, flags, align))

/* Descriptors. */

#define DESCRIPTOR_FUNCTION(name, parameters, arguments)            \
	int name parameters                                         \
	{                                                           \
		return REFUSES(EMFILE) ? -1 : NEXT(name) arguments; \
	}

DESCRIPTOR_FUNCTION(socket, (int domain, int type, int protocol), (domain, type, protocol))
DESCRIPTOR_FUNCTION(accept4, (int fd, __SOCKADDR_ARG from, socklen_t *size, int flags),
		    (fd, from, size, flags))
DESCRIPTOR_FUNCTION(eventfd, (unsigned int count, int flags), (count, flags))
DESCRIPTOR_FUNCTION(epoll_create1, (int flags), (flags))
DESCRIPTOR_FUNCTION(memfd_create, (const char *name, unsigned int flags), (name, flags))

#define LAST_ARGUMENT(before)                   \
	({                                      \
		va_list rest;                   \
		va_start(rest, before);         \
		long last = va_arg(rest, long); \
		va_end(rest);                   \
		last;                           \
	})

int open(const char *path, int flags, ...)
{
	return REFUSES(EMFILE) ? -1 : NEXT(open)(path, flags, LAST_ARGUMENT(flags));
}

int fcntl(int fd, int command, ...)
{
	if (command == F_DUPFD_CLOEXEC && REFUSES(EMFILE))
		return -1;
	return NEXT(fcntl)(fd, command, LAST_ARGUMENT(command));
}

/* With no room for an attached descriptor, the kernel delivers the message without it. */
ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
	if (message->msg_controllen && REFUSES(EMFILE))
		message->msg_controllen = 0;
	return NEXT(recvmsg)(fd, message, flags);
}

/* Threads. What their start and end allocate is the C library's or ASan's, and is kept. */

struct start {
	void *(*run)(void *);
	void *arg;
};

static void *run_watched(void *arg)
{
	const struct start start = *(struct start *)arg;

	free(arg);
	is_watched = true;
	arg = start.run(start.arg);
	is_watched = false;
	return arg;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *), void *arg)
{
	struct start *start;
	int error;

	if (!is_watched)
		return NEXT(pthread_create)(thread, attr, run, arg);
	if (REFUSES(EAGAIN))
		return EAGAIN;
	is_watched = false;
	start = malloc(sizeof(*start));
	if (!start)
		abort();
	*start = (struct start){ run, arg };
	error = NEXT(pthread_create)(thread, attr, run_watched, start);
	if (error)
		free(start);
	is_watched = true;
	return error;
}

int pthread_join(pthread_t thread, void **result)
{
	bool was_watched = is_watched;
	int error;

	is_watched = false;
	error = NEXT(pthread_join)(thread, result);
	is_watched = was_watched;
	return error;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-macro-parentheses) */
