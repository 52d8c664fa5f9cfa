/* SPDX-License-Identifier: BSD-3-Clause */
/* Send every message back, for any number of clients at once, from one thread that sleeps. */
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include <dpverbs/cm.h>

#define CHECK(ok) ((ok) ? (void)0 : errx(1, "%s: %s", #ok, dpv_last_error()))

enum { PORT = 7471, SIZE = 4096 };

struct client {
	struct dpv_cq *cq;
	struct dpv_qp *qp;
	struct dpv_mr *mr;
	char buffer[SIZE];
};

static struct dpv_device *device;
static struct dpv_pd *pd;
static struct dpv_comp_channel *completions;

static void await_message(struct client *client)
{
	struct dpv_sge into = { (uintptr_t)client->buffer, SIZE, dpv_mr_lkey(client->mr) };

	CHECK(!dpv_post_recv(client->qp, &(struct dpv_recv_wr){ .sg_list = &into, .num_sge = 1 },
			     NULL));
}

static void dismiss(struct dpv_cm_id *id)
{
	struct client *client = dpv_cm_context(id);

	CHECK(!dpv_cm_destroy_id(id) && !dpv_destroy_qp(client->qp));
	CHECK(!dpv_destroy_cq(client->cq) && !dpv_dereg_mr(client->mr));
	free(client);
}

static void welcome(struct dpv_cm_id *id)
{
	struct client *client = calloc(1, sizeof(*client));
	struct dpv_cq_init_attr cq = { .cqe = 2, .cq_context = client, .channel = completions };

	CHECK(client && !dpv_cm_set_context(id, client));
	CHECK(client->mr = dpv_reg_mr(pd, client->buffer, SIZE, DPV_ACCESS_LOCAL_WRITE));
	CHECK(client->cq = dpv_create_cq(device, &cq));
	CHECK(client->qp = dpv_cm_create_qp(
		      id, pd,
		      &(struct dpv_qp_init_attr){ .send_cq = client->cq, .sq_sig_all = 1 }));
	CHECK(!dpv_req_notify_cq(client->cq, 0));
	await_message(client);
	if (dpv_cm_accept(id, NULL))
		dismiss(id);
}

/* The one buffer takes turns to receive and to send. */
static void echo(struct client *client)
{
	struct dpv_wc wc;

	CHECK(!dpv_req_notify_cq(client->cq, 0));
	while (dpv_poll_cq(client->cq, 1, &wc) == 1 && wc.status == DPV_WC_SUCCESS) {
		struct dpv_sge from = { (uintptr_t)client->buffer, wc.byte_len,
					dpv_mr_lkey(client->mr) };
		struct dpv_send_wr wr = { .opcode = DPV_WR_SEND, .sg_list = &from, .num_sge = 1 };

		if (wc.opcode & DPV_WC_RECV)
			CHECK(!dpv_post_send(client->qp, &wr, NULL));
		else
			await_message(client);
	}
}

static void take_events(struct dpv_cm_channel *connections)
{
	struct dpv_cm_event event;
	struct dpv_cq *cq;

	while (!dpv_cm_get_event(connections, &event, 0)) {
		if (event.type == DPV_CM_EVENT_CONNECT_REQUEST)
			welcome(event.id);
		else if (event.type != DPV_CM_EVENT_ESTABLISHED)
			dismiss(event.id);
	}
	while (!dpv_get_cq_event(completions, &cq, 0))
		echo(dpv_cq_context(cq));
}

int main(int argc, char **argv)
{
	struct dpv_cm_addr address = { .port = PORT };
	struct dpv_cm_id_attr attr = { 0 };
	struct dpv_cm_id *listener;
	char text[DPV_CM_ADDR_STRLEN];

	if (argc > 2)
		errx(2, "usage: echo_server [ADDRESS]");
	CHECK(argc < 2 || !dpv_cm_parse_addr(argv[1], PORT, &address));
	/* In auto mode the library runs the transport while we sleep in poll(). */
	CHECK(device = dpv_open_device(
		      &(struct dpv_device_config){ .progress = DPV_PROGRESS_AUTO }));
	CHECK(pd = dpv_alloc_pd(device));
	CHECK(completions = dpv_create_comp_channel(device));
	CHECK(attr.channel = dpv_cm_create_channel(device));
	CHECK(listener = dpv_cm_create_id(device, &attr));
	CHECK(!dpv_cm_listen(listener, &address, 0));
	fprintf(stderr, "listening on %s\n", dpv_cm_format_addr(&address, text));

	struct pollfd watched[] = { { .fd = dpv_cm_channel_fd(attr.channel), .events = POLLIN },
				    { .fd = dpv_comp_channel_fd(completions), .events = POLLIN } };

	while (poll(watched, 2, -1) >= 0)
		take_events(attr.channel);
	err(1, "cannot wait for clients");
}
