/* SPDX-License-Identifier: BSD-3-Clause */
/* One of a list of names that ends with NULL, and what to say of a word that is none of them. */
#ifndef DPV_TEXT_NAMES_H
#define DPV_TEXT_NAMES_H

#include <stdio.h>

#include <dpvtext/word.h>

enum { LONGEST_NAME = 32, MOST_EDITS = 2, UNLIKE = MOST_EDITS + 2 };

/* Part of a sentence. Being a value, it lasts until the end of the statement that asked for it. */
struct phrase {
	char text[160];
};

/* The word's place in the list, in any letter case, or -1. */
static inline int name_find(struct word word, const char *const *names)
{
	for (int i = 0; names[i]; i++)
		if (word_is(word, names[i]))
			return i;
	return -1;
}

static inline void phrase_add(struct phrase *phrase, const char *text)
{
	size_t used = strlen(phrase->text);

	snprintf(phrase->text + used, sizeof(phrase->text) - used, "%s", text);
}

/* "a, b or c". */
static inline struct phrase name_choices(const char *const *names)
{
	struct phrase choices = { "" };

	for (int i = 0; names[i]; i++) {
		if (i)
			phrase_add(&choices, names[i + 1] ? ", " : " or ");
		phrase_add(&choices, names[i]);
	}
	return choices;
}

static inline size_t fewer_edits(size_t one, size_t other)
{
	return one < other ? one : other;
}

/* How many letters must be added, dropped, changed or swapped. Both are within LONGEST_NAME. */
static inline size_t edit_distance(struct word a, struct word b)
{
	size_t edits[LONGEST_NAME + 1][LONGEST_NAME + 1];

	for (size_t i = 0; i <= a.len; i++) {
		for (size_t j = 0; j <= b.len; j++) {
			size_t best = i + j;

			if (i && j) {
				bool differ =
					ascii_lower(a.text[i - 1]) != ascii_lower(b.text[j - 1]);

				best = fewer_edits(edits[i - 1][j], edits[i][j - 1]) + 1;
				best = fewer_edits(best, edits[i - 1][j - 1] + differ);
			}
			if (i > 1 && j > 1 &&
			    ascii_lower(a.text[i - 1]) == ascii_lower(b.text[j - 2]) &&
			    ascii_lower(a.text[i - 2]) == ascii_lower(b.text[j - 1]))
				best = fewer_edits(best, edits[i - 2][j - 2] + 1);
			edits[i][j] = best;
		}
	}
	return edits[a.len][b.len];
}

/* Least for a slip in at most a third of the letters, then for a name cut short or drawn out. */
static inline size_t name_unlikeness(struct word word, const char *name)
{
	struct word known = word_of(name);
	size_t longer = word.len > known.len ? word.len : known.len;
	size_t shared = word_shares(word, name);
	size_t edits = longer <= LONGEST_NAME ? edit_distance(word, known) : UNLIKE;

	if (edits <= MOST_EDITS && 3 * edits <= longer)
		return edits;
	return shared >= 3 && (shared == word.len || shared == known.len) ? UNLIKE - 1 : UNLIKE;
}

/* "; did you mean X?" with the likest names, each behind the prefix; or "" if none is alike. */
static inline struct phrase name_hint(struct word word, const char *prefix,
				      const char *const *names)
{
	struct phrase hint = { "" };
	size_t best = UNLIKE;

	for (int i = 0; names[i]; i++) {
		size_t unlikeness = name_unlikeness(word, names[i]);

		if (unlikeness > best || unlikeness == UNLIKE)
			continue;
		if (unlikeness < best)
			hint.text[0] = '\0';
		phrase_add(&hint, unlikeness < best ? "; did you mean " : " or ");
		phrase_add(&hint, prefix);
		phrase_add(&hint, names[i]);
		best = unlikeness;
	}
	if (best != UNLIKE)
		phrase_add(&hint, "?");
	return hint;
}

#endif
