/* SPDX-License-Identifier: BSD-3-Clause */
#include "line.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char digits[] = "0123456789abcdef";
static char line[1 << 18];
static char *rest;

bool next_line(void)
{
	fflush(stdout);
	rest = fgets(line, sizeof(line), stdin);
	if (!rest)
		return false;
	line[strcspn(line, "\n")] = '\0';
	return true;
}

bool more_words(void)
{
	return rest != NULL;
}

const char *next_word(void)
{
	if (!rest)
		errx(2, "%s: a word is missing", line);
	return strsep(&rest, " ");
}

uint64_t next_number(void)
{
	const char *word = next_word();
	char *end;
	uint64_t number = strtoull(word, &end, 0);

	if (end == word || *end)
		errx(2, "%s is not a number", word);
	return number;
}

static int nibble(char digit)
{
	return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

size_t next_bytes(uint8_t *bytes, size_t room)
{
	const char *word = next_word();
	size_t len = strlen(word) / 2;

	if (len > room || word[strspn(word, digits)])
		errx(2, "expected at most %zu bytes in hexadecimal", room);
	for (size_t i = 0; i < len; i++)
		bytes[i] = nibble(word[2 * i]) << 4 | nibble(word[2 * i + 1]);
	return len;
}

void print_bytes(const void *bytes, size_t len)
{
	const uint8_t *byte = bytes;

	putchar('"');
	for (size_t i = 0; i < len; i++) {
		putchar_unlocked(digits[byte[i] >> 4]);
		putchar_unlocked(digits[byte[i] & 15]);
	}
	putchar('"');
}
