/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/sockets.h"

#include <stdarg.h>
#include <stdio.h>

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
