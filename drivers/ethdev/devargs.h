/* SPDX-License-Identifier: BSD-3-Clause */
/* A port's name and its driver's arguments, as in "net_tap0,iface=dpv0". */
#ifndef DPV_ETHDEV_DEVARGS_H
#define DPV_ETHDEV_DEVARGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { DEVARGS_MAX_PAIRS = 32, DEVARGS_MAX_TEXT = 1024 };

struct devargs_pair {
	const char *key;
	const char *value; /* NULL if there was no "=". */
};

/* Points into itself, so it must not be copied. */
struct devargs {
	char name[64];
	unsigned int count;
	struct devargs_pair pairs[DEVARGS_MAX_PAIRS];
	char text[DEVARGS_MAX_TEXT];
};

/* Read "name,key=value,...". Returns 0 or fail(), as does every int below. */
int devargs_parse(struct devargs *args, const char *text);

/* The key's value, or fallback if it is absent. */
const char *devargs_get(const struct devargs *args, const char *key, const char *fallback);

/* Read a number from min to max. If the key is absent, *number stays as it is. */
int devargs_get_number(const struct devargs *args, const char *key, uint32_t min, uint32_t max,
		       uint32_t *number);

/* Add a pair unless the key is present. The strings must outlive args. */
void devargs_default(struct devargs *args, const char *key, const char *value);

void devargs_remove(struct devargs *args, const char *key);

/*
 * Refuse a key that is repeated, or not among keys, which spaces separate. On meeting one, some
 * drivers silently drop all their arguments, the ones that make them safe included.
 */
int devargs_check_keys(const struct devargs *args, const char *keys);

/* Write the pairs, without the name. */
int devargs_format(const struct devargs *args, char text[DEVARGS_MAX_TEXT]);

#endif
