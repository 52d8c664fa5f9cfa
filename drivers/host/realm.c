/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/realm.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <dpvtext/number.h>

#include "util/error.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

static int set_name(struct realm *realm, const char *name)
{
	size_t length = strlen(name);

	if (!length || length >= sizeof(realm->name) || strspn(name, NAME_CHARACTERS) != length)
		return fail(
			EINVAL,
			"a host link's name is 1 to %zu letters, digits, '.', '_' or '-', not '%s'",
			sizeof(realm->name) - 1, name);
	memcpy(realm->name, name, length + 1);
	return 0;
}

static int set_user(struct realm *realm, const char *user)
{
	struct passwd entry, *found = NULL;
	char text[4096];
	uint64_t number;

	getpwnam_r(user, &entry, text, sizeof(text), &found);
	if (!found && (!read_digits(word_of(user), 10, &number) || number >= (uid_t)-1))
		return fail(EINVAL, "there is no user '%s'", user);
	realm->uid = found ? found->pw_uid : (uid_t)number;
	if (realm->uid != geteuid() && geteuid())
		return fail(EPERM, "only root may share a port with another user");
	return 0;
}

/* FNV-1a. */
static uint64_t mix(uint64_t hash, const void *data, size_t length)
{
	for (size_t i = 0; i < length; i++)
		hash = (hash ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001b3);
	return hash;
}

/* Without /proc, all processes lack the same. One that is only short of descriptors must not. */
static int set_id(struct realm *realm)
{
	int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	uint64_t hash = mix(UINT64_C(0xcbf29ce484222325), &realm->uid, sizeof(realm->uid));
	struct stat network;
	char boot[36];

	if (fd < 0 && is_shortage(errno))
		return fail(errno, "cannot join the host link: %s", strerror(errno));
	if (fd >= 0) {
		if (read(fd, boot, sizeof(boot)) == sizeof(boot))
			hash = mix(hash, boot, sizeof(boot));
		close(fd);
	}
	if (!stat("/proc/thread-self/ns/net", &network))
		hash = mix(hash, &network.st_ino, sizeof(network.st_ino));
	realm->id = mix(hash, realm->name, strlen(realm->name)) | 1;
	return 0;
}

int realm_parse(struct realm *realm, const char *text, bool allows_user)
{
	char *copy = strdup(text), *rest = copy;
	int error = 0;

	if (!copy)
		return fail(ENOMEM, "no memory for the port host");
	*realm = (struct realm){ .uid = geteuid() };
	strsep(&rest, ",");
	while (rest && !error) {
		char *value = strsep(&rest, ",");
		const char *key = trim_in_place(strsep(&value, "="));

		if (value && !strcmp(key, "name"))
			error = set_name(realm, trim_in_place(value));
		else if (value && allows_user && !strcmp(key, "user"))
			error = set_user(realm, trim_in_place(value));
		else if (value || *key)
			error = fail(EINVAL, "the port host takes name=NAME%s, and not '%s'",
				     allows_user ? " and user=USER" : "", key);
	}
	free(copy);
	return error ? error : set_id(realm);
}

struct name name_in(const struct realm *realm, const char *format, ...)
{
	char text[sizeof(struct sockaddr_un)];
	int length = snprintf(text, sizeof(text), "dpverbs/%u/%s/", realm->uid, realm->name);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text + length, sizeof(text) - length, format, arguments);
	va_end(arguments);
	return name_of(text);
}
