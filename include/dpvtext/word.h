/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Pieces of what a person typed. This folder is not installed, and depends on nothing of ours, so
 * that the library and its programs read text in one way. Nothing in it heeds the locale.
 */
#ifndef DPV_TEXT_WORD_H
#define DPV_TEXT_WORD_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Part of a longer string, with no space at either end. */
struct word {
	const char *text;
	size_t len;
};

/* The arguments for "%.*s", cut short so that the rest of the sentence survives. */
#define WORD_ARGS(word) (int)((word).len < 80 ? (word).len : 80), (word).text

static inline bool ascii_is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline int ascii_lower(char c)
{
	return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static inline struct word word_trim(const char *text, size_t len)
{
	for (; len && ascii_is_space(*text); len--)
		text++;
	while (len && ascii_is_space(text[len - 1]))
		len--;
	return (struct word){ text, len };
}

static inline struct word word_of(const char *text)
{
	return word_trim(text, strlen(text));
}

/* The text, unless it is NULL or holds only spaces. */
static inline const char *unless_blank(const char *text)
{
	return text && word_of(text).len ? text : NULL;
}

/* Trim a string where it lies. */
static inline char *trim_in_place(char *text)
{
	struct word word = word_of(text);

	text += word.text - text;
	text[word.len] = '\0';
	return text;
}

/* Take what comes before the first mark. If there is none, take all and set rest->text to NULL. */
static inline struct word word_cut(struct word *rest, char mark)
{
	struct word all = *rest;
	const char *found = memchr(all.text, mark, all.len);

	if (!found) {
		*rest = (struct word){ NULL, 0 };
		return all;
	}
	*rest = word_trim(found + 1, all.text + all.len - found - 1);
	return word_trim(all.text, found - all.text);
}

/* How many characters begin both the word and the name, in any letter case. */
static inline size_t word_shares(struct word word, const char *name)
{
	size_t i = 0;

	while (i < word.len && name[i] && ascii_lower(word.text[i]) == ascii_lower(name[i]))
		i++;
	return i;
}

static inline bool word_is(struct word word, const char *name)
{
	return word.len == strlen(name) && word_shares(word, name) == word.len;
}

/* Step over a prefix in any letter case, if the word has it. */
static inline bool word_skip(struct word *word, const char *prefix)
{
	size_t len = strlen(prefix);

	if (word_shares(*word, prefix) != len)
		return false;
	word->text += len;
	word->len -= len;
	return true;
}

#endif
