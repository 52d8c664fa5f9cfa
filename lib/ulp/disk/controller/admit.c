/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests to connect. All of it runs on the keeper. */
#include "disk/controller/controller.h"

/* How long a session waits for its data connection. */
#define SETUP_TIME (15 * SEC)

struct applicant {
	struct dpv_cm_id *id;
	char peer[DPV_CM_ADDR_STRLEN];
	struct hello hello;
};

static uint64_t units_id(const struct dpv_disk_controller *controller, uint32_t units)
{
	uint64_t id = 0;

	for (uint32_t lun = 0; lun < units; lun++)
		id = hash_number(id, controller->images[lun].id);
	return id;
}

static struct session *find_session(struct dpv_disk_controller *controller,
				    const struct hello *hello)
{
	struct session *session;

	LIST_FOREACH(session, &controller->sessions, entry)
		if (session->host_id == be64toh(hello->host_id) && !session->channel.has_failed)
			return session;
	return NULL;
}

/* Without the preamble, the host would take us for some other listener. */
static void reject(struct dpv_disk_controller *controller, struct dpv_cm_id *id, enum reason reason)
{
	const struct preamble preamble = preamble_of(reason);

	controller->info.refused++;
	dpv_cm_reject(id, &preamble, sizeof(preamble));
}

static enum reason join(struct session *session, struct applicant *applicant, enum role role)
{
	struct dpv_disk_controller *controller = session->controller;
	struct channel *channel = &session->channel;
	const struct dpv_qp_cap caps[ROLES] = {
		[ROLE_COMMAND] = { .max_send_wr = session->task_count + 1,
				   .max_recv_wr = session->task_count,
				   .max_inline_data = sizeof(struct status) },
		[ROLE_DATA] = { .max_send_wr = DATA_WRS, .max_recv_wr = 1 },
	};
	const struct welcome welcome = { .preamble = preamble_of(0),
					 .units = htobe16(controller->units),
					 .token = htobe64(session->token),
					 .units_id =
						 htobe64(units_id(controller, controller->units)),
					 .cache_id = htobe64(controller->cache_id) };
	const struct dpv_cm_param param = { .private_data = &welcome,
					    .private_data_len = sizeof(welcome) };

	channel->qps[role] = pump_create_qp(&controller->pump, applicant->id, &caps[role]);
	if (!channel->qps[role]) {
		channel_fail(channel, dpv_last_error());
		return REASON_NO_RESOURCES;
	}
	channel->ids[role] = applicant->id;
	dpv_cm_set_context(applicant->id, session);
	for (uint32_t i = 0; role == ROLE_COMMAND && i < session->task_count; i++)
		task_await_command(&session->tasks[i]);
	channel_post(channel);
	if (dpv_cm_accept(applicant->id, &param)) {
		reject(controller, applicant->id, REASON_NO_RESOURCES);
		channel_fail(channel, dpv_last_error());
	}
	return 0;
}

static enum reason admit_commands(struct dpv_disk_controller *controller,
				  struct applicant *applicant)
{
	const struct hello *hello = &applicant->hello;
	struct session *old = find_session(controller, hello), *session;
	uint32_t units = be16toh(hello->units);

	if (!hello->depth || hello->depth > DPV_DISK_MAX_DEPTH)
		return REASON_MALFORMED;
	/* What the host resends must reach the same files. More may have been added. */
	if (units > controller->units || be64toh(hello->units_id) != units_id(controller, units))
		return REASON_OTHER_UNITS;
	if (old && be64toh(hello->epoch) <= old->epoch)
		return REASON_SUPERSEDED;
	/* From here it starts no write, and those that it has started are ahead of any new one. */
	if (old)
		channel_fail(&old->channel, "it connected again");
	sessions_tick(&controller->pump, time_now());
	if (controller->session_count == controller->max_hosts)
		return REASON_TOO_MANY_HOSTS;
	session = session_create(controller, hello->depth);
	if (!session)
		return REASON_NO_RESOURCES;
	memcpy(session->peer, applicant->peer, sizeof(session->peer));
	session->host_id = be64toh(hello->host_id);
	session->epoch = be64toh(hello->epoch);
	session->token = random_id();
	session->deadline = time_now() + SETUP_TIME;
	return join(session, applicant, ROLE_COMMAND);
}

static enum reason admit_data(struct dpv_disk_controller *controller, struct applicant *applicant)
{
	struct session *session = find_session(controller, &applicant->hello);
	enum reason reason;

	if (!session || session->token != be64toh(applicant->hello.token) ||
	    session->channel.qps[ROLE_DATA])
		return REASON_SUPERSEDED;
	reason = join(session, applicant, ROLE_DATA);
	if (reason)
		return reason;
	controller->info.hosts++;
	if (controller_may_tell(controller))
		pump_notice(&controller->pump, "the host at %s has attached", session->peer);
	return 0;
}

static enum reason admit(struct dpv_disk_controller *controller, struct applicant *applicant)
{
	const struct hello *hello = &applicant->hello;
	struct dpv_cm_id_info info;

	dpv_cm_query_id(applicant->id, &info);
	dpv_cm_format_addr(&info.peer, applicant->peer);
	memcpy(&applicant->hello, info.private_data, sizeof(applicant->hello));
	if (!allow_has(&controller->allowed, &info.peer.gid))
		return REASON_NOT_ALLOWED;
	if (hello->preamble.magic != htobe32(DISK_MAGIC) ||
	    hello->preamble.version != htobe16(DISK_VERSION))
		return REASON_VERSION;
	if (info.qp_type != DPV_QPT_RC || hello->role >= ROLES)
		return REASON_MALFORMED;
	return hello->role == ROLE_COMMAND ? admit_commands(controller, applicant)
					   : admit_data(controller, applicant);
}

static void refuse(struct dpv_disk_controller *controller, const struct applicant *applicant,
		   enum reason reason)
{
	static const char *const sentences[] = {
		[REASON_VERSION] = "it speaks another protocol or version",
		[REASON_NOT_ALLOWED] = "its address is not allowed",
		[REASON_TOO_MANY_HOSTS] = "there are too many hosts",
		[REASON_OTHER_UNITS] = "it was attached to other files",
		[REASON_SUPERSEDED] = "its request is out of date",
		[REASON_MALFORMED] = "its request is malformed",
	};

	if (controller_may_tell(controller))
		pump_notice(&controller->pump, "refused the host at %s: %s", applicant->peer,
			    reason == REASON_NO_RESOURCES ? dpv_last_error() : sentences[reason]);
	reject(controller, applicant->id, reason);
	dpv_cm_destroy_id(applicant->id);
}

void admit_event(struct pump *pump, const struct dpv_cm_event *event)
{
	struct session *session = dpv_cm_context(event->id);

	if (event->type == DPV_CM_EVENT_CONNECT_REQUEST) {
		struct applicant applicant = { .id = event->id };
		enum reason reason = admit(controller_of(pump), &applicant);

		if (reason)
			refuse(controller_of(pump), &applicant, reason);
	} else if (event->type != DPV_CM_EVENT_ESTABLISHED) {
		channel_fail(&session->channel,
			     event->status ? dpv_last_error() : "it disconnected");
	}
}
