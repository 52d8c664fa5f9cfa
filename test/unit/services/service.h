/* SPDX-License-Identifier: BSD-3-Clause */
/* What the tests of RD, XRC, SRD and raw QPs share. */
#ifndef TEST_UNIT_SERVICES_SERVICE_H
#define TEST_UNIT_SERVICES_SERVICE_H

#include "../fixture.h"

enum {
	MTU = 4096,
	/* Far more packets than one step of the transport moves. */
	LONG = 1 << 21,
};

#define IPV6 "2001:db8::1"

/* Connected, with LONG bytes at each end, and with regions that take windows and FLUSH. */
struct pair service_open(enum dpv_qp_type type, struct setup setup);

/* Another ready QP in the RD domain of an end, which uses that end's context. */
struct end rd_neighbour(const struct end *of);

/* Numbers that name nothing: in an end's own process, and in another if it is alone on its link. */
uint32_t nobody(const struct end *end);
uint32_t no_process(const struct end *end);

/* Where a SEND's payload starts in its receive. */
uint32_t header_room(const struct end *end);

struct dpv_wc expect_wc(struct end *end, uint64_t wr_id, enum dpv_wc_status status);

/* Carry out one operation at offset 0, and check its completions and its effect. */
void check_operation(struct end *from, struct end *to, enum dpv_wr_opcode opcode, uint32_t length);

/* Step a caller-mode device until a message of LONG bytes has begun to land. */
void start_long(struct end *from, struct end *to, enum dpv_wr_opcode opcode);

void drain(struct dpv_qp *qp);

#endif
