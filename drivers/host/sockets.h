/* SPDX-License-Identifier: BSD-3-Clause */
/* The host link's only registry is the kernel's table of abstract socket names. */
#ifndef DPV_HOST_SOCKETS_H
#define DPV_HOST_SOCKETS_H

#include "host/realm.h"
#include "util/sockets.h"

struct name name_in(const struct realm *realm, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif
