/* SPDX-License-Identifier: BSD-3-Clause */
/* What dpv net and dpv disk share: each has a controller and a host, which run until a signal. */
#ifndef DPV_APP_CLI_SERVICE_H
#define DPV_APP_CLI_SERVICE_H

#include <dpverbs/cm.h>

struct service_role {
	const char *name;
	int (*run)(int argc, char **argv); /* argv[0] is the role's name. */
};

/* Run the role that argv[1] names. */
int service_dispatch(const struct service_role roles[2], const char *help, int argc, char **argv);

/* Every --allow so far, with commas between. */
struct allowed {
	char text[4096];
};

/* Add optarg, and point *list at the result. Returns 0 or fail_usage(). */
int service_take_allow(struct allowed *allowed, const char **list);

/* parse_host_port(), for an address to connect to. */
int service_parse_controller(const char *text, uint16_t default_port, struct dpv_cm_addr *address);

/* A library's notice, to stderr. */
void service_print_notice(void *context, const char *sentence);

/* Sleep for WAIT_MS, unless a signal comes. */
void service_pause(void);

#endif
