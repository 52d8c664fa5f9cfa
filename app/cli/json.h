/* SPDX-License-Identifier: BSD-3-Clause */
/* JSON on stdout, each outermost object on one line. Inside an array, key is NULL. */
#ifndef DPV_APP_CLI_JSON_H
#define DPV_APP_CLI_JSON_H

#include <stdbool.h>
#include <stdint.h>

/* bracket is '{' or '[', and then '}' or ']'. */
void json_open(const char *key, char bracket);
void json_close(char bracket);

/* NULL and "" are written as null, as is a number that is not finite. */
void json_string(const char *key, const char *value);
void json_number(const char *key, double value);
void json_integer(const char *key, int64_t value);
void json_bool(const char *key, bool value);

#endif
