/* SPDX-License-Identifier: BSD-3-Clause */
#include "host.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <dpvtext/number.h>

#include "../report.h"

struct host host;

static struct dpv_cm_addr controller;
static struct dpv_disk_attr attr;
static int report_fd = -1;
static struct dpv_device *device;

static int parse_timeout(const char *text)
{
	double seconds;

	if (!read_seconds(word_of(text), &seconds) || seconds < 0.001 || seconds > UINT32_MAX / 1e3)
		return refuse("timeout takes seconds from 0.001 to %u, not '%s'", UINT32_MAX / 1000,
			      text);
	attr.timeout_ms = (uint64_t)(seconds * 1e6 + 500) / 1000;
	return 0;
}

int host_config(const char *key, const char *value)
{
	if (!strcmp(key, "controller"))
		return dpv_cm_parse_addr(value, DPV_DISK_PORT, &controller)
			       ? refuse("%s", dpv_last_error())
			       : 0;
	if (!strcmp(key, "lun"))
		return nbdkit_parse_uint32_t(key, value, &host.default_lun);
	if (!strcmp(key, "depth"))
		return nbdkit_parse_uint32_t(key, value, &attr.depth);
	if (!strcmp(key, "timeout"))
		return parse_timeout(value);
	if (!strcmp(key, "report-fd"))
		return nbdkit_parse_int(key, value, &report_fd);
	return refuse("unknown parameter '%s'", key);
}

int host_config_complete(void)
{
	return controller.port ? 0 : refuse("name a controller, such as controller=192.0.2.1:7480");
}

/* Whether dpv disk attach has taken it. */
static bool send_report(const struct report *report)
{
	return report_fd >= 0 && write(report_fd, report, sizeof(*report)) == sizeof(*report);
}

static int report_failure(enum report_kind kind, const char *prefix)
{
	struct report report = { .kind = kind };

	snprintf(report.sentence, sizeof(report.sentence), "%s%s", prefix, dpv_last_error());
	return send_report(&report) ? -1 : refuse("%s", report.sentence);
}

/* nbdkit calls all that it logs an error, but only its log reaches a daemon's syslog. */
static void print_notice(void *context, const char *sentence)
{
	(void)context;
	if (report_fd >= 0)
		fprintf(stderr, "dpv: %s\n", sentence);
	else
		nbdkit_error("%s", sentence);
}

static int attach(void)
{
	struct report report = { .kind = REPORT_ATTACHED };

	/*
	 * Never outlive dpv disk attach. The SIGTERM that nbdkit asks for would wait for idle
	 * clients. If the parent has gone already, the report fails.
	 */
	if (report_fd >= 0 && prctl(PR_SET_PDEATHSIG, SIGKILL))
		return refuse("cannot follow dpv disk attach: %m");
	device = dpv_open_device(NULL);
	if (!device)
		return report_failure(errno == EINVAL || errno == EOPNOTSUPP ? REPORT_BAD_SETTING
									     : REPORT_FAILURE,
				      "cannot open the device: ");
	attr.notice = print_notice;
	host.disk = dpv_disk_open(device, &controller, &attr);
	if (!host.disk)
		return report_failure(errno == EINVAL ? REPORT_BAD_SETTING : REPORT_FAILURE, "");
	if (dpv_disk_query(host.disk, &report.info) ||
	    dpv_disk_query_unit(host.disk, host.default_lun, &report.unit))
		return report_failure(REPORT_FAILURE, "cannot attach: ");
	if (report_fd >= 0 && !send_report(&report))
		return refuse("cannot report to dpv disk attach: %m");
	return 0;
}

static void detach(void)
{
	if (host.disk)
		dpv_disk_close(host.disk);
	if (device && dpv_close_device(device))
		report_failure(REPORT_FAILURE, "cannot close the device: ");
	host.disk = NULL;
	device = NULL;
}

/* After nbdkit's fork, which a device would not survive. If this fails, host_stop() never comes. */
int host_start(void)
{
	if (!attach())
		return 0;
	detach();
	return -1;
}

void host_stop(void)
{
	struct report report = { .kind = REPORT_DETACHED };

	if (host.disk && !dpv_disk_query(host.disk, &report.info))
		send_report(&report);
	detach();
}
