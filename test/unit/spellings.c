/* SPDX-License-Identifier: BSD-3-Clause */
/* Numbers and names as people type them. */
#include <inttypes.h>

#include <dpverbs/cm.h>
#include <dpvtext/number.h>
#include <dpvtext/variables.h>

#include "fixture.h"

Test(spellings, whole_numbers_are_exact)
{
	static const struct {
		const char *text;
		uint64_t count, size;
	} cases[] = {
		{ "0", 0, 0 },
		{ " 010\r\n", 10, 10 },
		{ "0X1b", 27, 27 },
		{ "1e6", 1000000, 1000000 },
		{ "1.25E+2", 125, 125 },
		{ "1000e-3", 1, 1 },
		{ "5.0", 5, 5 },
		{ "0e999", 0, 0 },
		{ "64 k", 64000, 65536 },
		{ "1.5M", 1500000, 1572864 },
		{ ".125Ki", 128, 128 },
		{ "1.500K", 1500, 1536 },
		{ "2T", 2000000000000, 2199023255552 },
		{ "1.000000000000000000000000G", 1000000000, 1073741824 },
		{ "9007199254740993", 9007199254740993, 9007199254740993 },
		{ "1.8446744073709551615e19", UINT64_MAX, UINT64_MAX },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		struct word word = word_of(cases[i].text);
		uint64_t count = 7, size = 7;

		cr_assert(read_count(word, &count) == WHOLE_OK && count == cases[i].count,
			  "%s: %" PRIu64, cases[i].text, count);
		cr_assert(read_size(word, &size) == WHOLE_OK && size == cases[i].size,
			  "%s: %" PRIu64, cases[i].text, size);
	}
}

Test(spellings, what_is_no_whole_number_has_a_reason)
{
	static const char *const cases[][16] = {
		[WHOLE_MALFORMED] = { "", ".", "-1", "+1", "1,000", "1 000", "1e", "1e1000", "0x",
				      "1KK", "1i", "K", "nan", "0x10000000000000000", "1.2.3" },
		[WHOLE_FRACTION] = { "0.5", "1e-1", "1.0001K", "1e-999",
				     "1.00000000000000000000001" },
		[WHOLE_TOO_LARGE] = { "18446744073709551616", "1e20", "1e999", "16777216Ti",
				      "184467440737095516160" },
		[WHOLE_AMBIGUOUS] = { "1.000", "64.500" },
	};
	uint64_t value;

	for (enum whole reason = WHOLE_MALFORMED; reason <= WHOLE_AMBIGUOUS; reason++) {
		for (const char *const *text = cases[reason]; *text; text++) {
			cr_assert_eq(read_count(word_of(*text), &value), reason, "%s", *text);
			cr_assert_eq(read_size(word_of(*text), &value), reason, "%s", *text);
		}
	}
	cr_assert_eq(read_count(word_of("1KB"), &value), WHOLE_MALFORMED);
}

Test(spellings, chances_and_times)
{
	static const struct {
		bool (*read)(struct word word, double *value);
		const char *text;
		double value; /* Negative if it is refused. */
	} cases[] = {
		{ read_chance, "0.005", 0.005 },     { read_chance, "5E-3", 0.005 },
		{ read_chance, "0.5%", 0.005 },      { read_chance, "100 %", 1 },
		{ read_chance, "101%", -1 },         { read_chance, "0e999", 0 },
		{ read_chance, "1e-999", 0 },        { read_chance, "1.01", -1 },
		{ read_chance, "0,5", -1 },          { read_chance, "1e999", -1 },
		{ read_seconds, "1.000", 1 },        { read_seconds, "1ms", 0.001 },
		{ read_seconds, "2500 us", 0.0025 }, { read_seconds, " 2 S ", 2 },
		{ read_seconds, "1.5min", 90 },      { read_seconds, "2h", 7200 },
		{ read_seconds, "1m30s", -1 },       { read_seconds, "inf", -1 },
		{ read_seconds, "s", -1 },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		double value;

		if (!cases[i].read(word_of(cases[i].text), &value))
			value = -1;
		cr_assert(value == cases[i].value, "%s: %g", cases[i].text, value);
	}
}

Test(spellings, an_unknown_variable_gets_a_hint_or_the_list)
{
	static const char list[] =
		"; after DPV_ comes CAPTURE, COUNTERS, CPUS, EAL, FAULTS, GATEWAY, "
		"IP, LOG, MONITOR, PKEYS, PORT, PROGRESS or WORKERS";
	static const char *const cases[][2] = {
		{ "DPV_PROT", "PORT" },     { "DPV_PORTS", "PORT" },
		{ "DPV_CPU", "CPUS" },      { "DPV_GATEWEY", "GATEWAY" },
		{ "dpv_ip", "IP" },         { "DPV_Log", "LOG" },
		{ "DPV_LOG_LEVEL", "LOG" }, { "DPV_WORK", "WORKERS" },
		{ "DPV_PORT", NULL },       { "DPV_COUNTERS", NULL },
		{ "DPV_ID", "" },           { "DPV_NO_MONITOR", "" },
		{ "DPV_HOST", "" },         { "DPV_", "" },
		{ "DPVERBS_PORT", "PORT" }, { "DPVS_PORT", NULL },
		{ "PORT", NULL },           { "DPV_A_NAME_THAT_IS_LONGER_THAN_ANY_OF_OURS", "" },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		struct phrase hint = variable_hint(word_of(cases[i][0]));
		char expected[sizeof(hint)] = "";

		if (cases[i][1] && *cases[i][1])
			snprintf(expected, sizeof(expected), "; did you mean DPV_%s?", cases[i][1]);
		else if (cases[i][1])
			snprintf(expected, sizeof(expected), "%s", list);
		cr_assert(!strcmp(hint.text, expected), "%s: %s", cases[i][0], hint.text);
	}
}

Test(spellings, an_address_may_have_spaces_around_it)
{
	struct dpv_cm_addr address;
	char text[DPV_CM_ADDR_STRLEN];

	assert_ok(dpv_cm_parse_addr(" [2001:DB8::1]:7471\r\n", 0, &address));
	cr_assert_str_eq(dpv_cm_format_addr(&address, text), "[2001:db8::1]:7471");
	assert_fails(dpv_cm_parse_addr(" ", 1, &address), EINVAL, "not an address");
}
