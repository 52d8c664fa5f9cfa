/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An application on the device that the DPV_ variables describe. It takes a command from each line
 * of stdin, and answers with a line of JSON. It frees nothing, as a test ends it by a signal.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "echo.h"
#include "line.h"

enum { DATAGRAMS = 64, DATAGRAM_ROOM = 128, MAX_COUNTERS = 256 };

static struct dpv_device *device;
static struct dpv_pd *pd;
static struct echo *client;

static struct {
	struct dpv_qp *qp;
	struct dpv_mr *mr;
	struct completions sends, receives;
} ud;

static union dpv_gid next_gid(void)
{
	union dpv_gid gid;

	CHECK(!dpv_parse_gid(next_word(), &gid));
	return gid;
}

static struct dpv_cm_addr next_address(void)
{
	struct dpv_cm_addr address = { .gid = next_gid() };

	address.port = next_number();
	return address;
}

static struct dpv_cm_id *new_id(enum dpv_cm_port_space space)
{
	struct dpv_cm_id *id =
		dpv_cm_create_id(device, &(struct dpv_cm_id_attr){ .port_space = space });

	CHECK(id);
	return id;
}

static void do_port(void)
{
	struct dpv_port_attr port;
	struct dpv_gid_entry entry;
	char text[DPV_GID_STRLEN];

	CHECK(!dpv_query_port(device, &port));
	printf("\"mtu\": %u, \"gids\": [", DPV_MTU_BYTES(port.active_mtu));
	for (unsigned int i = 0; i < port.gid_tbl_len; i++) {
		CHECK(!dpv_query_gid(device, i, &entry));
		printf("%s\"%s\"", i ? ", " : "", dpv_format_gid(&entry.gid, text));
	}
	printf("]");
}

static void do_event(void)
{
	struct dpv_async_event event;
	int error = dpv_get_async_event(device, &event, 0);

	CHECK(!error || error == -EAGAIN);
	printf("\"event\": \"%s\"", error ? "" : dpv_event_type_str(event.event_type));
}

static void do_counters(void)
{
	struct dpv_counter counters[MAX_COUNTERS];
	int count = dpv_query_counters(device, counters, MAX_COUNTERS);

	CHECK(count > 0 && count <= MAX_COUNTERS);
	for (int i = 0; i < count; i++)
		printf("%s\"%s\": %" PRIu64, i ? ", " : "", counters[i].name, counters[i].value);
}

static void *accept_all(void *listener)
{
	struct dpv_cm_event event;

	while (!dpv_cm_wait(listener, &event, -1)) {
		echo_serve(echo_create(device, pd, event.id));
		/* Any other failure is the peer's, which a test may have killed. */
		CHECK(dpv_cm_accept(event.id, NULL) != -EINVAL);
	}
	errx(1, "%s", dpv_last_error());
}

static void *refuse_all(void *listener)
{
	struct dpv_cm_event event;

	while (!dpv_cm_wait(listener, &event, -1))
		CHECK(!dpv_cm_reject(event.id, "busy", sizeof("busy")));
	errx(1, "%s", dpv_last_error());
}

static void listen_with(void *(*answer)(void *))
{
	struct dpv_cm_id *id = new_id(DPV_CM_PS_TCP);
	pthread_t thread;

	CHECK(!dpv_cm_listen(id, &(struct dpv_cm_addr){ .port = next_number() }, 0));
	CHECK(!pthread_create(&thread, NULL, answer, id));
}

static void do_serve(void)
{
	listen_with(accept_all);
}

static void do_refuse(void)
{
	listen_with(refuse_all);
}

static void do_connect(void)
{
	struct dpv_cm_addr peer = next_address();
	struct dpv_cm_param param = { .ack_timeout = next_number() };
	struct dpv_cm_id_info info;
	char text[DPV_GID_STRLEN];
	int error;

	param.timeout_ms = next_number();
	client = echo_create(device, pd, new_id(DPV_CM_PS_TCP));
	error = dpv_cm_connect(client->id, &peer, &param);
	printf("\"error\": \"%s\", \"cause\": \"%s\", ", error ? strerrorname_np(-error) : "",
	       error ? dpv_last_error() : "");
	CHECK(!dpv_cm_query_id(client->id, &info));
	printf("\"local\": \"%s\", \"mtu\": %u, \"said\": \"%.16s\"",
	       dpv_format_gid(&info.local.gid, text), DPV_MTU_BYTES(info.path_mtu),
	       (const char *)info.private_data);
}

static void do_start(void)
{
	echo_start(client);
}

static void do_progress(void)
{
	const char *failure = client->failure;

	printf("\"verified\": %lu, \"failure\": \"%s\"", atomic_load(&client->verified),
	       failure ? failure : "");
}

static void do_stop(void)
{
	echo_stop(client);
	do_progress();
}

static char *datagram_buffer(uint64_t index)
{
	return (char *)dpv_mr_addr(ud.mr) + index * DATAGRAM_ROOM;
}

static void do_ud(void)
{
	struct dpv_qp_init_attr attr = { .sq_sig_all = 1 };

	ud.sends = completions_create(device);
	ud.receives = completions_create(device);
	attr.send_cq = ud.sends.cq;
	attr.recv_cq = ud.receives.cq;
	CHECK(ud.qp = dpv_cm_create_qp(new_id(DPV_CM_PS_UDP), pd, &attr));
	CHECK(ud.mr = dpv_alloc_mr(pd, (size_t)DATAGRAMS * DATAGRAM_ROOM, DPV_ACCESS_LOCAL_WRITE));
	for (uint64_t i = 0; i < DATAGRAMS; i++) {
		struct dpv_sge sge = { (uintptr_t)datagram_buffer(i), DATAGRAM_ROOM,
				       dpv_mr_lkey(ud.mr) };
		struct dpv_recv_wr wr = { .wr_id = i, .sg_list = &sge, .num_sge = 1 };

		CHECK(!dpv_post_recv(ud.qp, &wr, NULL));
	}
	printf("\"qp\": %u", dpv_qp_num(ud.qp));
}

static void do_join(void)
{
	union dpv_gid group = next_gid();

	CHECK(!dpv_attach_mcast(ud.qp, &group));
}

static void do_leave(void)
{
	union dpv_gid group = next_gid();

	CHECK(!dpv_detach_mcast(ud.qp, &group));
}

static void do_neighbour(void)
{
	union dpv_gid gid = next_gid();
	uint8_t mac[6];

	next_bytes(mac, sizeof(mac));
	CHECK(!dpv_set_neighbour(device, &gid, mac));
}

static void do_send(void)
{
	struct dpv_ah_attr route = { .grh.dgid = next_gid() };
	struct dpv_sge sge = { 0 };
	struct dpv_send_wr wr = { .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = DPV_WR_SEND,
				  .send_flags = DPV_SEND_INLINE,
				  .wr.ud.remote_qkey = DPV_CM_QKEY };
	const char *text;

	wr.wr.ud.remote_qpn = next_number();
	route.grh.sgid_index = next_number();
	text = next_word();
	sge.addr = (uintptr_t)text;
	sge.length = strlen(text);
	CHECK(wr.wr.ud.ah = dpv_create_ah(pd, &route));
	CHECK(!dpv_post_send(ud.qp, &wr, NULL));
	CHECK(completions_await(&ud.sends).status == DPV_WC_SUCCESS);
}

static void do_receive(void)
{
	struct dpv_wc wc = completions_await(&ud.receives);

	CHECK(wc.status == DPV_WC_SUCCESS);
	printf("\"text\": \"%.*s\"", (int)(wc.byte_len - sizeof(struct dpv_grh)),
	       datagram_buffer(wc.wr_id) + sizeof(struct dpv_grh));
}

static const struct command {
	const char *name;
	void (*run)(void);
} commands[] = {
	{ "port", do_port },           { "event", do_event },
	{ "counters", do_counters },   { "serve", do_serve },
	{ "refuse", do_refuse },       { "connect", do_connect },
	{ "start", do_start },         { "progress", do_progress },
	{ "stop", do_stop },           { "ud", do_ud },
	{ "join", do_join },           { "leave", do_leave },
	{ "neighbour", do_neighbour }, { "send", do_send },
	{ "receive", do_receive },     { NULL, NULL },
};

int main(void)
{
	CHECK(device = dpv_open_device(NULL));
	CHECK(pd = dpv_alloc_pd(device));
	puts("{}");
	while (next_line()) {
		const struct command *command = commands;
		const char *name = next_word();

		while (command->name && strcmp(command->name, name) != 0)
			command++;
		if (!command->name)
			errx(2, "there is no command %s", name);
		printf("{");
		command->run();
		puts("}");
	}
	_exit(0);
}
