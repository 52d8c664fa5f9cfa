/* SPDX-License-Identifier: BSD-3-Clause */
/* Two QPs on one device, through the public API alone. */
#ifndef TEST_UNIT_FIXTURE_H
#define TEST_UNIT_FIXTURE_H

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#include <criterion/criterion.h>

#include <dpverbs/verbs.h>

enum {
	ALL_ACCESS = DPV_ACCESS_LOCAL_WRITE | DPV_ACCESS_REMOTE_WRITE | DPV_ACCESS_REMOTE_READ |
		     DPV_ACCESS_REMOTE_ATOMIC,
	/* Far more than any test needs: it only turns a hang into a failure. */
	PATIENCE_SECONDS = 60,
	QKEY = 0x11223344,
	GRH = sizeof(struct dpv_grh),
	/* Both are set aside for experiments. A pair's second QP has the next one. */
	ETHERTYPE = 0x88b5,
	NEXT_HEADER = 253,
	ETHER_HEADER = 14,
	MIXED_BYTES = 1 << 20,
	MAX_COUNTERS = 128,
};

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define EVENT(name)  (1U << DPV_EVENT_##name)

#define assert_ok(call) cr_assert_eq(call, 0, "%s: %s", #call, dpv_last_error())

/* A call fails with an errno, and a sentence that holds the words. */
#define assert_fails(call, code, words)   check_failure(call, code, words, #call)
#define assert_refused(call, code, words) check_failure((call) ? 0 : -errno, code, words, #call)

void check_failure(int result, int code, const char *words, const char *call);

struct end {
	struct dpv_device *device;
	struct dpv_pd *pd;
	struct dpv_cq *cq;
	struct dpv_qp *qp;
	struct dpv_mr *mr;
	uint8_t *bytes;
	enum dpv_qp_type type;
	struct dpv_ah *ah; /* On UD, SRD and raw IPv6, the way to the device's own address. */
	/* An end makes its own domain and context, unless the setup names a domain. */
	struct dpv_rdd *rdd;
	struct dpv_eec *eec;
	struct dpv_xrcd *xrcd;
	struct dpv_srq *srq; /* An XRC target's. */
};

/* A zero field takes a default: caller mode, 64 KiB, and the library's own for the rest. */
struct setup {
	struct dpv_device_config device;
	struct dpv_cq_init_attr cq;
	struct dpv_qp_init_attr qp;
	struct dpv_qp_attr attr; /* On RD, the contexts'. */
	unsigned int mask;
	size_t bytes;
	bool unconnected;
	unsigned int access; /* The region's rights beyond ALL_ACCESS. */
};

struct pair {
	struct end a;
	struct end b;
};

/* A host link that tests running beside this one are not on. A forked child's is the same. */
const char *own_host_link(void);

struct dpv_device *open_device(const struct setup *setup);
void end_open(struct end *end, struct dpv_device *device, const struct setup *setup);
void end_close(struct end *end);
/* Before end_close(), which then does the rest. */
void destroy_qp(struct end *end);
void ends_connect(struct end *a, struct end *b, const struct setup *setup);

/* The parts of ends_connect() for QPs that have no one peer. */
void end_start(struct end *end, const struct setup *setup);
void contexts_connect(struct dpv_eec *a, struct dpv_eec *b, const struct setup *setup);

/* If a is an XRC initiator, b is a target, and the other way round. */
struct pair pair_open(struct setup setup);
void pair_reconnect(struct pair *pair, const struct setup *setup);
void pair_close(struct pair *pair);

struct dpv_sge sge_of(const struct end *end, size_t offset, uint32_t length);

struct dpv_ah *handle_for(struct dpv_pd *pd, const char *ip);

struct work {
	struct dpv_send_wr wr;
	struct dpv_sge sge;
};

/* What post() would post, for a test to alter first. */
void prepare(struct work *work, const struct end *from, const struct end *to,
	     enum dpv_wr_opcode opcode, size_t offset, uint32_t length);
void aim(struct work *work, uint64_t remote_addr, uint32_t rkey);
int submit(struct end *from, struct work *work);

/* A signalled request, for the same offset at both ends. A raw frame's header is written too. */
int post(struct end *from, const struct end *to, enum dpv_wr_opcode opcode, size_t offset,
	 uint32_t length);
int post_receive(struct end *end, size_t offset, uint32_t length);

struct dpv_wc next_wc(struct end *end);
void expect_status(struct end *end, enum dpv_wc_status status);

/* A SEND, a WRITE and a READ at once, on RC ends with MIXED_BYTES. Each byte is checked. */
void check_mixed_traffic(struct end *a, struct end *b, uint64_t seed);

/* Step a caller-mode device on the host port until it is idle. */
void settle(struct dpv_device *device);

/* These settle the device first. EVENT() makes the bits of types, and no other event may wait. */
void expect_no_wc(struct end *end);
void expect_events(struct dpv_device *device, const void *element, unsigned int types);

int set_state(struct dpv_qp *qp, enum dpv_qp_state state);
enum dpv_qp_state state_of(struct dpv_qp *qp);
uint64_t counter(struct dpv_device *device, const char *name);
/* count is what a query with room for MAX_COUNTERS returned. */
uint64_t counter_among(const struct dpv_counter *counters, int count, const char *name);

/* Run the device until a counter has reached a value. */
void await_counter(struct dpv_device *device, const char *name, uint64_t least);

/* Frames dropped for any reason. */
uint64_t drops(struct dpv_device *device);

bool is_all(const uint8_t *bytes, size_t length, uint8_t value);
void fill_pattern(uint8_t *bytes, size_t length, uint64_t seed);

double seconds(void);
double seconds_on(clockid_t clock);

/* Spin, without any call to the library, until a byte has a value. */
void await_byte(const uint8_t *byte, uint8_t value);

#endif
