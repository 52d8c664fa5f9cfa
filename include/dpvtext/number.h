/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Numbers as people type them. Each reader takes a whole word, and says whether it was such a
 * number. None takes a sign or a comma, and whole numbers are exact: they never pass through a
 * double.
 */
#ifndef DPV_TEXT_NUMBER_H
#define DPV_TEXT_NUMBER_H

#include <stdint.h>

#include <dpvtext/word.h>

/* digits * 10^exponent, and the unit that followed. */
struct decimal {
	uint64_t digits;
	long exponent;
	bool is_rounded; /* There were more significant digits than fit. */
	struct word unit;
};

/* A digit's value, or else one that is too large for any base. */
static inline unsigned int digit_value(char c)
{
	int letter = ascii_lower(c);

	if (c >= '0' && c <= '9')
		return c - '0';
	return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : 16;
}

/* Step over a digit of this base, if one is next. */
static inline bool take_digit(struct word *word, unsigned int base, unsigned int *digit)
{
	if (!word->len || digit_value(*word->text) >= base)
		return false;
	*digit = digit_value(*word->text++);
	word->len--;
	return true;
}

static inline bool append_digit(uint64_t *value, unsigned int base, unsigned int digit)
{
	if (*value > (UINT64_MAX - digit) / base)
		return false;
	*value = *value * base + digit;
	return true;
}

/* Digits alone, for a number that names something: a CPU, a VLAN or a port. */
static inline bool read_digits(struct word word, unsigned int base, uint64_t *value)
{
	unsigned int digit;

	*value = 0;
	while (take_digit(&word, base, &digit) && append_digit(value, base, digit))
		if (!word.len)
			return true;
	return false;
}

/* Returns how many digits there were. */
static inline size_t decimal_take_digits(struct decimal *number, struct word *word)
{
	unsigned int digit;
	size_t count = 0;

	for (bool fits = true; take_digit(word, 10, &digit); count++) {
		fits = fits && !number->is_rounded && append_digit(&number->digits, 10, digit);
		number->exponent += !fits;
		number->is_rounded |= !fits && digit;
	}
	return count;
}

static inline bool decimal_take_exponent(struct decimal *number, struct word *word)
{
	long sign = word_skip(word, "-") ? -1 : 1, exponent = 0;
	unsigned int digit;
	size_t count = 0;

	if (sign > 0)
		word_skip(word, "+");
	for (; count < 3 && take_digit(word, 10, &digit); count++)
		exponent = exponent * 10 + digit;
	number->exponent += sign * exponent;
	return count;
}

static inline bool read_decimal(struct word word, struct decimal *number)
{
	size_t count, fraction = 0;

	*number = (struct decimal){ 0 };
	count = decimal_take_digits(number, &word);
	if (word_skip(&word, "."))
		fraction = decimal_take_digits(number, &word);
	number->exponent -= (long)fraction;
	if (!(count + fraction) || (word_skip(&word, "e") && !decimal_take_exponent(number, &word)))
		return false;
	number->unit = word_trim(word.text, word.len);
	return true;
}

static inline double decimal_value(const struct decimal *number)
{
	double power = 1;

	if (!number->digits)
		return 0;
	for (long i = 0; i < number->exponent || i < -number->exponent; i++)
		power *= 10;
	return number->exponent < 0 ? (double)number->digits / power
				    : (double)number->digits * power;
}

enum whole {
	WHOLE_OK,
	WHOLE_MALFORMED,
	WHOLE_FRACTION,
	WHOLE_TOO_LARGE,
	WHOLE_AMBIGUOUS, /* "1.000" is one in some countries, and a thousand in others. */
};

static inline bool divide_either(uint64_t *one, uint64_t *other, unsigned int prime)
{
	uint64_t *multiple = *one % prime ? other : one;

	if (*multiple % prime)
		return false;
	*multiple /= prime;
	return true;
}

static inline enum whole decimal_scale(struct decimal number, uint64_t scale, uint64_t *value)
{
	if (number.is_rounded)
		return number.exponent > 0 ? WHOLE_TOO_LARGE : WHOLE_FRACTION;
	for (; number.exponent < 0; number.exponent++)
		if (!divide_either(&number.digits, &scale, 2) ||
		    !divide_either(&number.digits, &scale, 5))
			return WHOLE_FRACTION;
	for (; number.exponent > 0; number.exponent--)
		if (!append_digit(&number.digits, 10, 0))
			return WHOLE_TOO_LARGE;
	return __builtin_mul_overflow(number.digits, scale, value) ? WHOLE_TOO_LARGE : WHOLE_OK;
}

/* Step over K, M, G or T, and return what it multiplies by. An i after it makes kilo 1024. */
static inline uint64_t take_multiplier(struct word *unit, uint64_t kilo)
{
	static const char *const prefixes[] = { "k", "m", "g", "t" };
	uint64_t scale = 1, binary = 1;

	for (size_t i = 0; i < sizeof(prefixes) / sizeof(*prefixes); i++) {
		scale *= kilo;
		binary *= 1024;
		if (word_skip(unit, prefixes[i]))
			return word_skip(unit, "i") ? binary : scale;
	}
	return 1;
}

static inline enum whole read_whole(struct word word, uint64_t kilo, const char *unit,
				    uint64_t *value)
{
	struct decimal number;
	uint64_t scale;

	if (word_skip(&word, "0x"))
		return read_digits(word, 16, value) ? WHOLE_OK : WHOLE_MALFORMED;
	if (!read_decimal(word, &number))
		return WHOLE_MALFORMED;
	scale = take_multiplier(&number.unit, kilo);
	if (number.unit.len && !word_is(number.unit, unit))
		return WHOLE_MALFORMED;
	if (scale == 1 && number.exponent == -3 && memchr(word.text, '.', word.len))
		return WHOLE_AMBIGUOUS;
	return decimal_scale(number, scale, value);
}

/* "1000", "1e6", "0x40" or "1.5M", where K is 1000 and Ki is 1024. */
static inline enum whole read_count(struct word word, uint64_t *count)
{
	return read_whole(word, 1000, "", count);
}

/* The same in bytes, "64 KB" or "1.5MiB", where K too is 1024. */
static inline enum whole read_size(struct word word, uint64_t *bytes)
{
	return read_whole(word, 1024, "b", bytes);
}

/* "0.005", "5e-3" or "0.5%", from 0 to 1. */
static inline bool read_chance(struct word word, double *chance)
{
	struct decimal number;

	if (!read_decimal(word, &number))
		return false;
	if (word_skip(&number.unit, "%"))
		number.exponent -= 2;
	*chance = decimal_value(&number);
	return !number.unit.len && *chance <= 1;
}

/* "2.5", "100ms" or "1 min". The result may be infinite. */
static inline bool read_seconds(struct word word, double *seconds)
{
	static const struct {
		const char *name;
		int exponent, factor;
	} units[] = {
		{ "", 0, 1 },        { "us", -6, 1 },      { "ms", -3, 1 },      { "s", 0, 1 },
		{ "sec", 0, 1 },     { "second", 0, 1 },   { "seconds", 0, 1 },  { "m", 0, 60 },
		{ "min", 0, 60 },    { "minute", 0, 60 },  { "minutes", 0, 60 }, { "h", 0, 3600 },
		{ "hour", 0, 3600 }, { "hours", 0, 3600 },
	};
	struct decimal number;

	if (!read_decimal(word, &number))
		return false;
	for (size_t i = 0; i < sizeof(units) / sizeof(*units); i++) {
		if (word_is(number.unit, units[i].name)) {
			number.exponent += units[i].exponent;
			*seconds = decimal_value(&number) * units[i].factor;
			return true;
		}
	}
	return false;
}

#endif
