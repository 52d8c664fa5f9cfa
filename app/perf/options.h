/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line of dpv bw and dpv lat. */
#ifndef DPV_APP_PERF_OPTIONS_H
#define DPV_APP_PERF_OPTIONS_H

#include <dpverbs/cm.h>

#include "cli/flags.h"
#include "perf/test.h"

/* LINK_NULL has no peer, and is chosen by --port. LINK_REMOTE is any port, between hosts. */
enum link_kind { LINK_MEMIF, LINK_TAP, LINK_AF_PACKET, LINK_HOST, LINK_NULL, LINK_REMOTE };

struct options {
	struct common_flags common;
	struct test test; /* iterations, depth and mtu are 0 unless a flag set them. */
	uint64_t last_size;
	uint32_t link;
	const char *address_text;
	struct dpv_cm_addr address; /* The server's. */
	bool server;
	bool link_given;
	bool size_given;
	bool all_sizes;
};

int options_parse(struct options *options, enum test_kind kind, int argc, char **argv);
void options_print_help(enum test_kind kind);

/* The test at one size, with the defaults that suit that size. */
struct test options_test(const struct options *options, uint64_t size);

/* The first and last size, given the MTU that limits a datagram. */
int options_sizes(const struct options *options, uint32_t mtu, uint64_t *first, uint64_t *last);

/* fail() unless a client's test is one that flags could have described. */
int options_check_received(const struct test *test, enum test_kind kind, uint32_t mtu);

const char *kind_name(enum test_kind kind);
const char *service_name(enum test_service service);
const char *op_name(enum test_op op);
const char *link_name(enum link_kind link);

#endif
