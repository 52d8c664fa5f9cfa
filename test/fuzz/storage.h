/* SPDX-License-Identifier: BSD-3-Clause */
/* The controller's file I/O, which ends when and how the script says. */
#ifndef FUZZ_STORAGE_H
#define FUZZ_STORAGE_H

#include <stdbool.h>

enum { UNITS = 2, UNIT_SIZE = 256 * 1024 };

/* Scratch images, which are made once and removed at exit. */
const char *const *storage_files(void);

/* An action: hold I/O back or let it go, or finish one out of turn, perhaps with an error. */
void storage_disturb(void);

/* Finish all I/O, unless it is held back. Returns whether there was any. */
bool storage_attend(void);

/* Hold nothing back. */
void storage_recover(void);

#endif
