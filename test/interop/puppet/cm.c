/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager. */
#include "puppet.h"

/* The id gets a channel of its own. */
static int do_cm_create_id(void)
{
	struct dpv_cm_id_attr attr = { .channel = dpv_cm_create_channel(device),
				       .port_space = next_number() };

	put_number("channel", (uintptr_t)attr.channel);
	return put_handle(dpv_cm_create_id(device, &attr));
}

static int do_cm_destroy_id(void)
{
	return dpv_cm_destroy_id(next_pointer());
}

static int do_cm_destroy_channel(void)
{
	return dpv_cm_destroy_channel(next_pointer());
}

static int do_cm_listen(void)
{
	struct dpv_cm_id *id = next_pointer();

	return dpv_cm_listen(id, &(struct dpv_cm_addr){ .port = next_number() }, 0);
}

static struct dpv_cm_param next_cm_param(void)
{
	struct dpv_cm_param param = { .qp_num = next_number(), .timeout_ms = 60000 };

	if (more_words())
		param.qkey = next_number();
	return param;
}

static int do_cm_connect(void)
{
	struct dpv_cm_id *id = next_pointer();
	struct dpv_cm_addr peer = { .gid = next_gid() };
	struct dpv_cm_param param;

	peer.port = next_number();
	param = next_cm_param();
	return dpv_cm_connect(id, &peer, &param);
}

static int do_cm_accept(void)
{
	struct dpv_cm_id *id = next_pointer();
	struct dpv_cm_param param = next_cm_param();

	return dpv_cm_accept(id, &param);
}

static int do_cm_query_id(void)
{
	struct dpv_cm_id_info info = { 0 };
	int ret = dpv_cm_query_id(next_pointer(), &info);

	put_number("qp_type", info.qp_type);
	put_number("qp_num", info.qp_num);
	put_number("qkey", info.qkey);
	return ret;
}

static int do_cm_establish(void)
{
	return dpv_cm_establish(next_pointer());
}

static int do_cm_get_event(void)
{
	struct dpv_cm_event event;
	struct dpv_qp_attr attr = { .qp_state = DPV_QPS_RTS };
	unsigned int mask;
	int ret = dpv_cm_get_event(next_pointer(), &event, -1);

	if (ret)
		return ret;
	put_text("event", dpv_cm_event_type_str(event.type));
	put_number("outcome", -event.status);
	if (!dpv_cm_init_qp_attr(event.id, &attr, &mask)) {
		put_number("sq_psn", attr.sq_psn);
		put_number("dest_qp", attr.dest_qp_num);
	}
	return put_handle(event.id);
}

const struct verb cm_verbs[] = {
	{ "cm_create_id", do_cm_create_id },
	{ "cm_destroy_id", do_cm_destroy_id },
	{ "cm_destroy_channel", do_cm_destroy_channel },
	{ "cm_listen", do_cm_listen },
	{ "cm_connect", do_cm_connect },
	{ "cm_accept", do_cm_accept },
	{ "cm_query_id", do_cm_query_id },
	{ "cm_establish", do_cm_establish },
	{ "cm_get_event", do_cm_get_event },
	{ NULL, NULL },
};
