/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Mock hosts that fill the server's tables, in virtual time. Meanwhile a connection from the
 * client, the bystander, writes and reads, and each of its bytes is checked.
 */
#ifndef TEST_LIMITS_FLOOD_H
#define TEST_LIMITS_FLOOD_H

#include "../cm/side.h"
#include "holdings.h"
#include "wire/packet.h"

enum { KIB = 1024, MIB = 1024 * KIB, MOCK_QP = 100, MOCK_PSN = 5000 };

/* What the two devices and the C library's caches may take by themselves. */
enum { HEAP_SLACK = 128 * KIB };

extern struct dpv_cm_id *listener;

/* The server is a process of a host link, with slot 0, and listens with the default backlog. */
void flood_open(void);
void flood_close(void);

/* Mock n is on the server's IPv6 subnet. */
union dpv_gid mock_gid(uint32_t mock);
struct route mock_route(uint32_t mock);
void mock_send_frame(const struct frame *frame);
/* Any payload is packet.payload. The P_Key is filled in. */
void mock_send(struct route route, struct packet packet);
/* Have the server take all that was sent, and check the bystander. No time passes. */
void flood_settle(void);

/* Connect a QP of the server's to MOCK_QP of mock 0, which starts at MOCK_PSN. */
void connect_to_mock(struct dpv_qp *qp);
/* The server takes a new connection, which carries data. */
void expect_service(void);

#define server_count(name) counter(server->device, #name)
/* The heap has grown by no more than so much since flood_open(). */
#define expect_growth_within(bytes) check_growth(bytes, __LINE__)
void check_growth(size_t bytes, int line);

#endif
