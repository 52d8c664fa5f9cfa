/* SPDX-License-Identifier: BSD-3-Clause */
/* The same reports as commands of DPDK's telemetry, which answers wherever EAL runs. */
#include <errno.h>
#include <stdlib.h>

#include <rte_telemetry.h>

#include "monitor/internal.h"
#include "util/dpdk.h"

struct dictionary {
	struct report report;
	struct rte_tel_data *data;
};

static void put_text(struct report *report, const char *key, const char *value)
{
	rte_tel_data_add_dict_string(((struct dictionary *)report)->data, key, value);
}

static void put_number(struct report *report, const char *key, uint64_t value)
{
	rte_tel_data_add_dict_uint(((struct dictionary *)report)->data, key, value);
}

static struct dictionary start_dictionary(struct rte_tel_data *data)
{
	rte_tel_data_start_dict(data);
	return (struct dictionary){ { put_text, put_number }, data };
}

static int tell_device(const struct subject *subject, uint32_t unused, struct rte_tel_data *data)
{
	struct dictionary dictionary = start_dictionary(data);

	(void)unused;
	return report_device(&dictionary.report, subject);
}

static int tell_worker(const struct subject *subject, uint32_t index, struct rte_tel_data *data)
{
	struct dictionary dictionary = start_dictionary(data);

	return report_worker(&dictionary.report, subject, index);
}

static bool add_qp_num(const struct qp_status *status, void *data)
{
	return !rte_tel_data_add_array_int(data, (int)status->num);
}

static int list_qps(const struct subject *subject, uint32_t first, struct rte_tel_data *data)
{
	rte_tel_data_start_array(data, RTE_TEL_INT_VAL);
	return subject_each_qp(subject, first, add_qp_num, data);
}

static int tell_qp(const struct subject *subject, uint32_t num, struct rte_tel_data *data)
{
	struct dictionary dictionary = start_dictionary(data);
	struct qp_status status;
	int error = subject_take_qp(subject, num, &status, NULL);

	if (!error)
		report_qp(&dictionary.report, &status, true);
	return error;
}

static const struct command {
	const char *name;
	int (*run)(const struct subject *subject, uint32_t number, struct rte_tel_data *data);
	int least, most; /* Parameters. */
	const char *help;
} commands[] = {
	{ "/dpverbs/device", tell_device, 1, 1, "A device and its counters. Parameters: device" },
	{ "/dpverbs/worker", tell_worker, 2, 2, "A worker's counters. Parameters: device, worker" },
	{ "/dpverbs/qp_list", list_qps, 1, 2,
	  "Up to 512 QP numbers. Parameters: device, and optionally the least number" },
	{ "/dpverbs/qp", tell_qp, 2, 2, "A QP and its counters. Parameters: device, QP number" },
};

/* Returns how many there are, or -1 unless the text is one or two numbers. */
static int read_numbers(const char *text, uint32_t numbers[2])
{
	for (int count = 0; text && count < 2; count++) {
		char *end;
		unsigned long value;

		text += strspn(text, " ");
		value = strtoul(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
		if (end == text || value > UINT32_MAX)
			break;
		numbers[count] = value;
		end += strspn(end, " ");
		if (!*end)
			return count + 1;
		text = *end == ',' ? end + 1 : NULL;
	}
	return -1;
}

static int run_command(const char *name, const char *parameters, struct rte_tel_data *data)
{
	const struct command *command = commands;
	uint32_t numbers[2] = { 0 };
	int count = read_numbers(parameters, numbers), error;
	const struct subject *subject;

	while (strcmp(command->name, name) != 0)
		command++;
	if (count < command->least || count > command->most)
		return -EINVAL;
	subjects_hold();
	subject = subject_find(numbers[0]);
	error = subject ? command->run(subject, numbers[1], data) : -ENODEV;
	subjects_release();
	return error;
}

static int list_devices(const char *name, const char *parameters, struct rte_tel_data *data)
{
	(void)name, (void)parameters;
	rte_tel_data_start_array(data, RTE_TEL_INT_VAL);
	subjects_hold();
	for (const struct subject *each = subject_from(0); each; each = TAILQ_NEXT(each, entry))
		rte_tel_data_add_array_int(data, (int)each->number);
	subjects_release();
	return 0;
}

void telemetry_register(void)
{
	rte_telemetry_register_cmd("/dpverbs/list", list_devices,
				   "The numbers of the open devices. Takes no parameters");
	for (size_t i = 0; i < RTE_DIM(commands); i++)
		rte_telemetry_register_cmd(commands[i].name, run_command, commands[i].help);
}
