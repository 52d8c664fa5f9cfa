/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/service.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include <dpvtext/names.h>

#include "cli/failure.h"
#include "cli/flags.h"
#include "cli/interrupt.h"
#include "cli/parse.h"

int service_dispatch(const struct service_role roles[2], const char *help, int argc, char **argv)
{
	const char *const names[] = { roles[0].name, roles[1].name, NULL };
	const char *word = argv[1];
	int role;

	/* Losing the reader of our messages is no reason to take a service from its users. */
	signal(SIGPIPE, SIG_IGN);
	if (!word)
		return fail_usage("name a role: %s or %s", roles[0].name, roles[1].name);
	role = name_find(word_of(word), names);
	if (role >= 0)
		return roles[role].run(argc - 1, argv + 1);
	if (!strcmp(word, "--help") || !strcmp(word, "-h"))
		puts(help);
	else if (!strcmp(word, "--version") || !strcmp(word, "-V"))
		print_version();
	else
		return fail_usage("'%.80s' is not a role: name %s first%s", word,
				  name_choices(names).text,
				  name_hint(word_of(word), "", names).text);
	return 0;
}

int service_take_allow(struct allowed *allowed, const char **list)
{
	size_t used = strlen(allowed->text), room = sizeof(allowed->text) - used;

	/* An unset shell variable must not open a service to everyone. */
	if (!unless_blank(optarg))
		return fail_usage("--allow takes a subnet, such as 192.0.2.0/24");
	if ((size_t)snprintf(allowed->text + used, room, "%s%s", used ? "," : "", optarg) >= room)
		return fail_usage("--allow names too many subnets");
	*list = allowed->text;
	return 0;
}

int service_parse_controller(const char *text, uint16_t default_port, struct dpv_cm_addr *address)
{
	if (parse_host_port(text, default_port, address))
		return -1;
	return address->port ? 0 : fail_usage("'%s' has port 0, where nothing can listen", text);
}

void service_print_notice(void *context, const char *sentence)
{
	(void)context;
	fprintf(stderr, "dpv: %s\n", sentence);
}

void service_pause(void)
{
	poll(NULL, 0, WAIT_MS);
}
