/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes devices in one process, as the lines of stdin say, and answers each in JSON. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include <dpverbs/cm.h>

#include "holdings.h"
#include "line.h"

#define CHECK(ok) ((ok) ? (void)0 : errx(1, "%s: %s", #ok, dpv_last_error()))

enum { SLOTS = 2, UNUSED_PORT = 1000, PATIENCE_MS = 40000 };

/* open SLOT PORT IP */
static void open_device(struct dpv_device **device)
{
	struct dpv_device_config config = { .port = next_word() };

	config.ip = next_word();
	CHECK(*device = dpv_open_device(&config));
}

/* close SLOT */
static void close_device(struct dpv_device *device)
{
	CHECK(!dpv_close_device(device));
	printf("\"descriptors\": %d", open_descriptors());
}

/* knock SLOT ADDRESS: a refusal shows that frames went both ways. */
static void knock(struct dpv_device *device)
{
	struct dpv_cm_addr peer;
	struct dpv_cm_id *id;
	struct dpv_pd *pd;
	struct dpv_cq *cq;
	struct dpv_qp *qp;

	CHECK(!dpv_cm_parse_addr(next_word(), UNUSED_PORT, &peer));
	CHECK(pd = dpv_alloc_pd(device));
	CHECK(cq = dpv_create_cq(device, NULL));
	CHECK(id = dpv_cm_create_id(device, NULL));
	CHECK(qp = dpv_cm_create_qp(id, pd, &(struct dpv_qp_init_attr){ .send_cq = cq }));
	printf("\"errno\": %d", -dpv_cm_connect(id, &peer, NULL));
	CHECK(!dpv_cm_destroy_id(id) && !dpv_destroy_qp(qp));
	CHECK(!dpv_destroy_cq(cq) && !dpv_dealloc_pd(pd));
}

/* event SLOT */
static void await_event(struct dpv_device *device)
{
	struct dpv_async_event event;
	struct dpv_port_attr port;

	CHECK(dpv_get_async_event(device, &event, PATIENCE_MS) >= 0);
	CHECK(!dpv_query_port(device, &port));
	printf("\"event\": %d, \"active\": %d", event.event_type, port.state == DPV_PORT_ACTIVE);
}

int main(void)
{
	struct dpv_device *devices[SLOTS] = { 0 };
	const char *name;

	while (next_line() && strcmp(name = next_word(), "quit") != 0) {
		struct dpv_device **device = &devices[next_number() % SLOTS];

		putchar('{');
		if (strcmp(name, "open") == 0)
			open_device(device);
		else if (strcmp(name, "close") == 0)
			close_device(*device);
		else if (strcmp(name, "knock") == 0)
			knock(*device);
		else if (strcmp(name, "event") == 0)
			await_event(*device);
		else
			errx(2, "%s is not a command", name);
		puts("}");
	}
	return 0;
}
