/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/config.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_common.h>

#include <dpvtext/cpus.h>
#include <dpvtext/variables.h>

#include "util/log.h"
#include "verbs/args.h"

enum {
	DEVICE_FLAGS = DPV_DEVICE_SINGLE_THREADED | DPV_DEVICE_LATE_ACK | DPV_DEVICE_PROMISCUOUS |
		       DPV_DEVICE_NO_MONITOR
};

static const char *setting(const char *field, const char *variable)
{
	return unless_blank(field) ? field : unless_blank(secure_getenv(variable));
}

/* A promiscuous device stands beside a process's main one, which is what the variables describe. */
static const char *own_setting(const struct dpv_device_config *config, const char *field,
			       const char *variable)
{
	if (config->flags & DPV_DEVICE_PROMISCUOUS)
		return unless_blank(field);
	return setting(field, variable);
}

static int read_progress(enum dpv_progress_mode *mode, enum dpv_progress_mode field)
{
	static const char *const names[] = { "auto", "caller", "dedicated", NULL };
	const char *text = setting(NULL, "DPV_PROGRESS");
	struct word name = word_of(text ? text : names[0]);
	int found = name_find(name, names);

	if ((unsigned int)field > DPV_PROGRESS_DEDICATED)
		return fail(EINVAL, "progress is %d, which is not a dpv_progress_mode", field);
	if (!field && found < 0)
		return fail(EINVAL, "DPV_PROGRESS is '%.*s', not %s%s", WORD_ARGS(name),
			    name_choices(names).text, name_hint(name, "", names).text);
	*mode = field ? field : (enum dpv_progress_mode)(DPV_PROGRESS_AUTO + found);
	return 0;
}

static int read_monitor(bool *is_monitored, uint32_t flags)
{
	static const char *const names[] = { "off", "on",    "0",    "1", "no",
					     "yes", "false", "true", NULL };
	const char *text = setting(NULL, "DPV_MONITOR");
	struct word name = word_of(text ? text : "on");
	int found = flags & DPV_DEVICE_NO_MONITOR ? 0 : name_find(name, names);

	if (found < 0)
		return fail(EINVAL, "DPV_MONITOR is '%.*s', not on or off", WORD_ARGS(name));
	*is_monitored = found % 2;
	return 0;
}

static int read_cpus(cpu_set_t *cpus, const char *list)
{
	uint64_t present = RTE_MIN(sysconf(_SC_NPROCESSORS_CONF), CPU_SETSIZE), highest;

	if (!read_cpu_list(word_of(list), cpus, &highest))
		return fail(EINVAL, "'%s' is not a list of CPUs such as 2 or 0,4-7", list);
	if (highest >= present)
		return fail(EINVAL, "there is no CPU %" PRIu64 ": they are 0 to %" PRIu64, highest,
			    present - 1);
	return 0;
}

static int read_workers(struct crew_config *crew, uint32_t field)
{
	const char *text = field ? NULL : setting(NULL, "DPV_WORKERS");
	uint64_t count = field;

	if (crew->is_promiscuous) {
		crew->size = 1;
		return field > 1 ? fail(EINVAL, "a promiscuous device has one worker") : 0;
	}
	if (text && (read_count(word_of(text), &count) != WHOLE_OK || !count))
		return fail(EINVAL, "DPV_WORKERS is '%s', not a number from 1 to %d", text,
			    MAX_WORKERS);
	if (!count && crew->worker.mode == DPV_PROGRESS_DEDICATED)
		count = RTE_MIN(CPU_COUNT(&crew->cpus), MAX_WORKERS);
	if (count > MAX_WORKERS)
		return fail(EINVAL, "workers is %" PRIu64 ", and the limit is %d", count,
			    MAX_WORKERS);
	if (count > 1 && crew->worker.mode == DPV_PROGRESS_CALLER)
		return fail(EINVAL,
			    "several workers need threads of their own, so progress must be "
			    "auto or dedicated");
	crew->size = count ? count : 1;
	return 0;
}

static int read_pkeys(struct pkey_table *table, const char *list)
{
	for (struct word rest = word_of(list); rest.text;) {
		struct word digits = word_cut(&rest, ',');
		uint64_t pkey;

		word_skip(&digits, "0x");
		if (!read_digits(digits, 16, &pkey) || pkey > UINT16_MAX)
			return fail(EINVAL, "'%s' is not a list of P_Keys such as 0xffff,0x8001",
				    list);
		if (!(pkey & ~PKEY_FULL_MEMBER))
			return fail(EINVAL, "the P_Key %#" PRIx64 " names no partition", pkey);
		if (table->count == MAX_PKEYS)
			return fail(EINVAL, "a device has at most %d P_Keys", MAX_PKEYS);
		table->values[table->count++] = (uint16_t)pkey;
	}
	return 0;
}

static int trim_port(struct device_settings *settings)
{
	size_t room = sizeof(settings->trimmed_port);

	if ((size_t)snprintf(settings->trimmed_port, room, "%s", settings->port) >= room)
		return fail(EINVAL, "the port's name and arguments are too long");
	settings->port = trim_in_place(settings->trimmed_port);
	return 0;
}

static void warn_of_mistyped_variables(void)
{
	static atomic_flag has_warned = ATOMIC_FLAG_INIT;

	if (!log_enabled(LEVEL_WARNING) || atomic_flag_test_and_set(&has_warned))
		return;
	for (char **entry = environ; entry && *entry; entry++) {
		struct word name = variable_name(*entry);
		struct phrase hint = variable_hint(name);

		if (*hint.text)
			log_line(LEVEL_WARNING, "the variable %.*s has no effect%s",
				 WORD_ARGS(name), hint.text);
	}
}

int settings_read(struct device_settings *settings, const struct dpv_device_config *config)
{
	const char *cpus = own_setting(config, config->cpus, "DPV_CPUS");
	const char *faults = own_setting(config, config->faults, "DPV_FAULTS");
	const char *log = setting(config->log, "DPV_LOG");
	const char *pkeys = own_setting(config, config->pkeys, "DPV_PKEYS");
	int error;

	*settings = (struct device_settings){
		.port = own_setting(config, config->port, "DPV_PORT"),
		.eal = setting(config->eal, "DPV_EAL"),
		.capture = own_setting(config, config->capture, "DPV_CAPTURE"),
		.ip = own_setting(config, config->ip, "DPV_IP"),
		.gateway = own_setting(config, config->gateway, "DPV_GATEWAY"),
		.share = unless_blank(config->share),
		.has_faults = faults,
		.flags = config->flags,
		.crew.is_promiscuous = config->flags & DPV_DEVICE_PROMISCUOUS,
		.crew.worker.one_caller = config->flags & DPV_DEVICE_SINGLE_THREADED,
		.crew.worker.late_ack = config->flags & DPV_DEVICE_LATE_ACK,
	};
	if (config->flags & ~DEVICE_FLAGS)
		return fail(EINVAL, "the device flags %#x are unknown",
			    config->flags & ~DEVICE_FLAGS);
	error = log ? log_set_level(log) : 0;
	warn_of_mistyped_variables();
	if (!error && settings->port)
		error = trim_port(settings);
	if (!error)
		error = read_progress(&settings->crew.worker.mode, config->progress);
	if (!error)
		error = read_monitor(&settings->is_monitored, config->flags);
	if (!error)
		error = ip_config_parse(&settings->crew.ip, settings->ip, settings->gateway);
	if (!error)
		error = read_pkeys(&settings->crew.pkeys, pkeys ? pkeys : "0xffff");
	if (!error && cpus)
		error = read_cpus(&settings->crew.cpus, cpus);
	if (!error)
		error = read_workers(&settings->crew, config->workers);
	if (!error && faults)
		error = faults_parse(faults, &settings->faults);
	return error;
}
