/* SPDX-License-Identifier: BSD-3-Clause */
/* Words from the lines of stdin. A missing or bad word is the test's mistake, and is fatal. */
#ifndef DPV_TEST_INTEROP_LINE_H
#define DPV_TEST_INTEROP_LINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Flush the answer to the last line, and read another. False at the end of the input. */
bool next_line(void);

bool more_words(void);
const char *next_word(void);
uint64_t next_number(void);

/* Decode a word of hexadecimal digits, and return its length in bytes. */
size_t next_bytes(uint8_t *bytes, size_t room);

/* Print bytes in hexadecimal, as a JSON string. */
void print_bytes(const void *bytes, size_t len);

#endif
