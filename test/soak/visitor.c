/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One of the soak's passing processes:  visitor SEAT TALKS HUB_IPV4 [HUB_IPV6]
 *
 * Its device is that of the DPV_ variables. It holds so many talks with the hub, of each service in
 * turn, and prints a line for each. Any failure is fatal. SIGTERM makes it say where it is stuck.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "talk.h"

enum { NAP_US = 100 };

static struct site site;
static struct talk *talks[PLACES_EACH];
static const char *hub_ipv4, *hub_ipv6;
static volatile sig_atomic_t is_stuck;

static void take_signal(int number)
{
	is_stuck = number;
}

/* Only one end could have raw IPv6's next header on the host link, which has no IPv6 here. */
static enum service next_service(void)
{
	static unsigned int turn;

	return turn++ % (hub_ipv6 ? SERVICES : RAW_IPV6);
}

static struct talk *dial(unsigned int place)
{
	const struct card terms = { .service = next_service(),
				    .place = place,
				    .qkey = arc4random() >> 1 };
	bool uses_ipv6 = terms.service == RAW_IPV6 || (hub_ipv6 && arc4random() % 2);
	struct dpv_cm_param param;
	struct dpv_cm_addr hub;
	struct dpv_cm_id *id;
	struct talk *talk;

	MUST(!dpv_cm_parse_addr(uses_ipv6 ? hub_ipv6 : hub_ipv4, HUB_PORT, &hub));
	MUST(id = dpv_cm_create_id(site.device,
				   &(struct dpv_cm_id_attr){ .channel = site.channel }));
	talk = talk_open(&site, id, terms, false);
	param = talk_param(talk);
	MUST(!dpv_cm_connect(id, &hub, &param));
	return talk;
}

static void describe(const struct talk *talk)
{
	const char *why = talk->eec ? dpv_eec_error(talk->eec) : dpv_qp_error(talk->qp);

	warnx("%s over %s: %s, %u requests, %u messages heard%s%s",
	      services[talk->ours.service].name, site.port.driver,
	      talk->has_started ? "connected" : "connecting", talk->requests, talk->heard,
	      why ? "; " : "", why ? why : "");
}

static void give_up(const struct talk *talk, const char *cause)
{
	describe(talk);
	errx(1, "broken connection: %s", cause);
}

static bool take_event(void)
{
	struct dpv_cm_event event;

	if (dpv_cm_get_event(site.channel, &event, 0))
		return false;
	if (event.type != DPV_CM_EVENT_ESTABLISHED)
		give_up(dpv_cm_context(event.id),
			event.status ? dpv_last_error() : dpv_cm_event_type_str(event.type));
	talk_start(dpv_cm_context(event.id));
	return true;
}

/* Returns whether anything happened. *talk is NULL once it is over. */
static bool advance(struct talk **talk)
{
	bool is_busy = talk_poll(*talk);

	if ((*talk)->failure)
		give_up(*talk, (*talk)->failure);
	talk_post(*talk);
	if (!talk_is_over(*talk))
		return is_busy;
	printf("talked %s %lu\n", services[(*talk)->ours.service].name,
	       (unsigned long)(*talk)->bytes);
	talk_close(*talk);
	*talk = NULL;
	return true;
}

static void visit(unsigned int seat, unsigned long count)
{
	for (unsigned long begun = 0, ended = 0; ended < count && !is_stuck;) {
		bool is_busy = take_event();

		for (unsigned int i = 0; i < PLACES_EACH; i++) {
			if (!talks[i] && begun < count) {
				talks[i] = dial(seat * PLACES_EACH + i);
				begun++;
			}
			if (talks[i]) {
				is_busy |= advance(&talks[i]);
				ended += !talks[i];
			}
		}
		if (!is_busy)
			usleep(NAP_US);
	}
}

int main(int argc, char **argv)
{
	if (argc != 4 && argc != 5)
		errx(2, "usage: visitor SEAT TALKS HUB_IPV4 [HUB_IPV6]");
	setvbuf(stdout, NULL, _IOLBF, 0);
	signal(SIGTERM, take_signal);
	hub_ipv4 = argv[3];
	hub_ipv6 = argv[4];
	site_open(&site, NULL, -1);
	visit(strtoul(argv[1], NULL, 10) % SEATS, strtoul(argv[2], NULL, 10));
	for (unsigned int i = 0; i < PLACES_EACH; i++) {
		if (talks[i]) {
			describe(talks[i]);
			talk_close(talks[i]);
		}
	}
	site_close(&site);
	return is_stuck;
}
