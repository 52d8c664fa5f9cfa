/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/meeting.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/interrupt.h"

#define MAGIC "dpv-perf"

/* With its retries the line outlasts 3.6 s of silence, or half that where losses are expected. */
enum { ACK_TIMEOUT = 15, LOSSY_ACK_TIMEOUT = 14 };

/* The private data of a request, and of its acceptance or refusal. No version may move a field. */
struct greeting {
	char magic[sizeof(MAGIC) - 1];
	uint8_t version;
	uint8_t kind;
	uint8_t lossy;
};

static struct greeting greet(const struct options *options)
{
	struct greeting ours = { .version = PROTOCOL_VERSION,
				 .kind = options->test.kind,
				 .lossy = options->test.lossy };

	memcpy(ours.magic, MAGIC, sizeof(ours.magic));
	return ours;
}

static struct greeting greeting_of(const struct dpv_cm_id_info *peer)
{
	struct greeting theirs;

	memcpy(&theirs, peer->private_data, sizeof(theirs));
	return theirs;
}

/* Why we cannot work with the peer, or NULL. The text lasts until the next call. */
static const char *objection(const struct options *options, const struct dpv_cm_id_info *peer)
{
	struct greeting theirs = greeting_of(peer);
	static char text[80];

	if (memcmp(theirs.magic, MAGIC, sizeof(theirs.magic)) != 0 || peer->qp_type != DPV_QPT_RC)
		return "it is not dpv bw or dpv lat";
	if (theirs.version != PROTOCOL_VERSION)
		snprintf(text, sizeof(text),
			 "it speaks version %u of the protocol, and we speak %u", theirs.version,
			 PROTOCOL_VERSION);
	else if (theirs.kind != options->test.kind)
		snprintf(text, sizeof(text), "it runs dpv %s, and we run dpv %s",
			 kind_name(theirs.kind), kind_name(options->test.kind));
	else
		return NULL;
	return text;
}

static int next_event(struct end *end, struct dpv_cm_event *event)
{
	int error;

	do {
		if (interrupt_check())
			return -1;
		error = dpv_cm_get_event(end->channel.line.cm_events, event, WAIT_MS);
	} while (error == -EAGAIN || error == -EINTR);
	return error ? fail_verb("wait for a connection") : 0;
}

static int learn_peer(struct end *end, struct dpv_cm_id *id)
{
	if (dpv_cm_query_id(id, &end->peer))
		return fail_verb("query the connection");
	dpv_cm_format_addr(&end->peer.peer, end->peer_name);
	return 0;
}

static int call_failed(struct end *end, const struct options *options, int error)
{
	const char *why = objection(options, &end->peer);
	char name[DPV_CM_ADDR_STRLEN];

	dpv_cm_format_addr(&options->address, name);
	if (error == -ECONNREFUSED)
		return fail("nobody listens at %s: start 'dpv %s --server' there", name,
			    kind_name(options->test.kind));
	if (error == -EHOSTUNREACH || error == -ENETUNREACH)
		return fail("%s is unreachable: %s", name, dpv_last_error());
	if (error == -ECONNABORTED)
		return fail("the server at %s refused: %s", name,
			    why ? why : "it has another client");
	failure_set(error == -EINVAL ? EXIT_USAGE : EXIT_FAILURE, "cannot connect to %s: %s", name,
		    dpv_last_error());
	return -1;
}

static int call(struct end *end, const struct options *options, struct dpv_cm_id *id)
{
	struct greeting ours = greet(options);
	struct dpv_cm_param param = { .private_data = &ours,
				      .private_data_len = sizeof(ours),
				      .ack_timeout = ours.lossy ? LOSSY_ACK_TIMEOUT : ACK_TIMEOUT };
	struct dpv_cm_event event;
	const char *why;
	int error;

	end->channel.line.id = id;
	if (line_prepare(&end->channel.line, end->device, end->pd))
		return -1;
	error = dpv_cm_connect(id, &options->address, &param);
	if (error)
		return call_failed(end, options, error);
	if (next_event(end, &event) || learn_peer(end, id))
		return -1;
	if (event.type != DPV_CM_EVENT_ESTABLISHED)
		return call_failed(end, options, event.status);
	why = objection(options, &end->peer);
	return why ? fail("cannot use the server at %s: %s", end->peer_name, why) : 0;
}

/* A client that does not suit us is told what we are, and the wait goes on. */
static int take_request(struct end *end, const struct options *options, struct dpv_cm_id *id)
{
	struct greeting ours = greet(options);
	struct dpv_cm_param param = { .private_data = &ours, .private_data_len = sizeof(ours) };
	struct line *line = &end->channel.line;
	const char *why = NULL;
	int failed = learn_peer(end, id);

	if (!failed)
		why = line->id ? "another client came first" : objection(options, &end->peer);
	if (failed || why) {
		if (why)
			fprintf(stderr, "refused %s: %s\n", end->peer_name, why);
		dpv_cm_reject(id, &ours, sizeof(ours));
		dpv_cm_destroy_id(id);
		return failed;
	}
	line->id = id;
	if (line_prepare(line, end->device, end->pd))
		return -1;
	return dpv_cm_accept(id, &param) ? fail_verb("accept the client") : 0;
}

static int await_client(struct end *end, const struct options *options, struct dpv_cm_id *listener)
{
	char name[DPV_CM_ADDR_STRLEN];
	struct dpv_cm_id_info info;
	struct dpv_cm_event event;

	if (dpv_cm_listen(listener, &options->address, 0) || dpv_cm_query_id(listener, &info))
		return fail_verb("listen");
	fprintf(stderr, "listening on %s\n", dpv_cm_format_addr(&info.local, name));
	for (;;) {
		if (next_event(end, &event))
			return -1;
		if (event.type != DPV_CM_EVENT_CONNECT_REQUEST)
			break;
		if (take_request(end, options, event.id))
			return -1;
	}
	if (event.type != DPV_CM_EVENT_ESTABLISHED)
		return fail_verb("accept the client");
	return learn_peer(end, event.id);
}

int meet(struct end *end, const struct options *options)
{
	struct line *line = &end->channel.line;
	struct dpv_cm_id_attr attr = { .channel = dpv_cm_create_channel(end->device) };
	struct dpv_cm_id *id = attr.channel ? dpv_cm_create_id(end->device, &attr) : NULL;
	int failed;

	line->cm_events = attr.channel;
	if (!id)
		return fail_verb("make a connection");
	failed = options->server ? await_client(end, options, id) : call(end, options, id);
	if (options->server)
		dpv_cm_destroy_id(id);
	if (failed)
		return -1;
	line->up = true;
	if (dpv_query_port(end->device, &end->port))
		return fail_verb("query the port");
	end->mtu = end->peer.path_mtu;
	end->peer_is_lossy = greeting_of(&end->peer).lossy;
	return 0;
}
