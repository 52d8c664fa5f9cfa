/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The soak's long-lived process:  hub FAULTS PORT IP [PORT IP]...
 *
 * It talks with every visitor, on all of its ports at once. At SIGUSR1 it ends its talks and prints
 * what it still holds, and at SIGTERM it exits. It cannot know whether a visitor was killed, so
 * when a talk fails it only says so and disconnects: a visitor that is alive then fails.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "holdings.h"
#include "talk.h"

enum { MAX_SITES = 4, PLACES = SEATS * PLACES_EACH, NAP_US = 100 };

static struct site sites[MAX_SITES], annex;
static struct dpv_cm_id *listeners[MAX_SITES];
static int site_count;
static struct talk *talks[PLACES];
static uint64_t bytes;
static volatile sig_atomic_t wants_report, wants_exit;

static void take_signal(int number)
{
	*(number == SIGUSR1 ? &wants_report : &wants_exit) = 1;
}

static void open_site(const char *faults, const char *port, const char *ip)
{
	bool is_host = !strncmp(port, "host", strlen("host"));
	const struct dpv_device_config config = {
		.port = port, .ip = ip, .faults = faults, .workers = is_host ? 2 : 1
	};
	struct site *site = &sites[site_count];
	int file = is_host ? memfd_create("xrcd", 0) : -1;
	struct dpv_cm_id *id;

	site_open(site, &config, file);
	if (is_host) {
		site->annex = &annex;
		site_open(&annex, &(struct dpv_device_config){ .port = port, .faults = faults },
			  file);
		close(file);
	}
	MUST(id = dpv_cm_create_id(site->device,
				   &(struct dpv_cm_id_attr){ .channel = site->channel }));
	MUST(!dpv_cm_listen(id, &(struct dpv_cm_addr){ .port = HUB_PORT }, 0));
	listeners[site_count++] = id;
}

static void end_talk(unsigned int place)
{
	struct talk *talk = talks[place];

	if (!talk)
		return;
	if (talk->failure && strcmp(talk->failure, "WR_FLUSH_ERR") != 0)
		printf("failed %s over %s: %s\n", services[talk->ours.service].name,
		       talk->site->port.driver, talk->failure);
	bytes += talk->bytes;
	talk_close(talk);
	talks[place] = NULL;
}

/* Whoever had the place has finished or was killed, whether or not we have heard. */
static void welcome(struct site *site, struct dpv_cm_id *id)
{
	const struct card terms = card_of_peer(id);
	struct dpv_cm_param param;

	MUST(terms.place < PLACES && terms.service < SERVICES);
	end_talk(terms.place);
	talks[terms.place] = talk_open(site, id, terms, true);
	param = talk_param(talks[terms.place]);
	if (dpv_cm_accept(id, &param))
		talks[terms.place]->failure = "it could not be accepted";
}

static bool take_event(struct site *site)
{
	struct dpv_cm_event event;
	struct talk *talk;

	if (dpv_cm_get_event(site->channel, &event, 0))
		return false;
	talk = dpv_cm_context(event.id);
	if (event.type == DPV_CM_EVENT_CONNECT_REQUEST)
		welcome(site, event.id);
	else if (event.type == DPV_CM_EVENT_ESTABLISHED)
		talk_start(talk);
	else
		end_talk(talk->ours.place);
	return true;
}

static bool serve(void)
{
	bool is_busy = false;

	for (int i = 0; i < site_count; i++)
		is_busy |= take_event(&sites[i]);
	for (unsigned int place = 0; place < PLACES; place++) {
		if (!talks[place])
			continue;
		is_busy |= talk_poll(talks[place]);
		if (talks[place]->failure)
			end_talk(place);
		else
			talk_post(talks[place]);
	}
	return is_busy;
}

/* A ring of the host link keeps a connected socket at each end. */
static bool is_end_of_own_ring(int fd)
{
	struct ucred peer;
	struct sockaddr name;
	int type;

	return !getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }) &&
	       type == SOCK_SEQPACKET && !getpeername(fd, &name, &(socklen_t){ sizeof(name) }) &&
	       !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) &&
	       peer.pid == getpid();
}

/* Rings among our own devices are made on first use, and rightly outlive every visitor. */
static int ends_of_own_rings(void)
{
	DIR *folder = opendir("/proc/self/fd");
	int count = 0;

	if (!folder)
		err(1, "cannot list the descriptors");
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_name[0] != '.')
			count += is_end_of_own_ring(strtol(entry->d_name, NULL, 10));
	closedir(folder);
	return count;
}

static void report(void)
{
	int ring_ends;

	for (unsigned int place = 0; place < PLACES; place++)
		end_talk(place);
	ring_ends = ends_of_own_rings();
	printf("holds %zu %zu %d %d %lu\n", heap_bytes(), resident_bytes(),
	       open_descriptors() - ring_ends, ring_ends, (unsigned long)bytes);
}

int main(int argc, char **argv)
{
	if (argc < 4 || argc % 2 || argc > 2 + 2 * MAX_SITES)
		errx(2, "usage: hub FAULTS PORT IP [PORT IP]...");
	setvbuf(stdout, NULL, _IOLBF, 0);
	signal(SIGUSR1, take_signal);
	signal(SIGTERM, take_signal);
	for (int i = 2; i < argc; i += 2)
		open_site(argv[1], argv[i], argv[i + 1]);
	report();
	while (!wants_exit) {
		if (!serve())
			usleep(NAP_US);
		if (wants_report) {
			wants_report = 0;
			report();
		}
	}
	report();
	for (int i = 0; i < site_count; i++) {
		MUST(!dpv_cm_destroy_id(listeners[i]));
		site_close(&sites[i]);
	}
	if (annex.device)
		site_close(&annex);
	return 0;
}
