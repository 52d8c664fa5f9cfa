/* SPDX-License-Identifier: BSD-3-Clause */
/* Parsers whose headers do not mix with the library's own. Each returns whether all was taken. */
#ifndef FUZZ_OPTIONS_H
#define FUZZ_OPTIONS_H

#include <stdbool.h>

/* The command line of dpv bw or dpv lat, which has the flags common to all commands. */
bool parse_flags(int count, char **lines);

/* Whom a controller serves. */
bool parse_subnets(int count, char **lines);

#endif
