/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a DPDK link can do with no transport on it: the ceiling for dpverbs on that link.
 *
 *   linkbench EAL-ARGUMENTS -- send|sink|ping|pong BYTES SECONDS
 *
 * Each end does the least that a RoCE endpoint must. The sender copies a slice of a 1 MiB buffer
 * into a frame, and the receiver copies it to its place in another. There is no ICRC,
 * acknowledgement or completion. sink and ping print a line of JSON.
 *
 * The process lingers after its work, and is meant to be stopped before its peer is killed: a
 * memif port whose peer goes away can crash.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>

enum {
	HEADERS = 58, /* Ethernet, IPv4, UDP, the BTH and the ICRC. */
	MAX_PAYLOAD = 4096,
	BURST = 32,
	RING = 256,
	BUFFER = 1 << 20,
	SAMPLES = 1 << 22,
	PATIENCE = 10, /* Seconds to wait for the peer. */
};

static struct rte_mempool *pool;
static uint8_t buffer[BUFFER];
static unsigned int payload;
static double seconds;

static double now(void)
{
	return (double)rte_rdtsc() / rte_get_tsc_hz();
}

static uint8_t *next_slice(void)
{
	static size_t offset;

	offset = offset + 2 * payload > BUFFER ? 0 : offset + payload;
	return buffer + offset;
}

/* The pool is larger than all the rings and bursts together, so it never runs out. */
static struct rte_mbuf *build(void)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);
	char *frame = rte_pktmbuf_append(mbuf, HEADERS + payload);

	memset(frame, 0xff, RTE_ETHER_ADDR_LEN);
	memset(frame + RTE_ETHER_ADDR_LEN, 0x02, HEADERS - RTE_ETHER_ADDR_LEN);
	memcpy(frame + HEADERS, next_slice(), payload);
	return mbuf;
}

static void transmit(struct rte_mbuf **mbufs, unsigned int count, double end)
{
	while (count && now() < end) {
		unsigned int sent = rte_eth_tx_burst(0, 0, mbufs, count);

		mbufs += sent;
		count -= sent;
	}
}

static unsigned int receive(void)
{
	struct rte_mbuf *mbufs[BURST];
	unsigned int count = rte_eth_rx_burst(0, 0, mbufs, BURST), ours = 0;

	for (unsigned int i = 0; i < count; i++) {
		const uint8_t *frame = rte_pktmbuf_mtod(mbufs[i], uint8_t *);

		if (mbufs[i]->data_len < HEADERS + payload || *frame != 0xff)
			continue;
		memcpy(next_slice(), frame + HEADERS, payload);
		ours++;
	}
	rte_pktmbuf_free_bulk(mbufs, count);
	return ours;
}

static void run_send(void)
{
	for (double end = now() + seconds + PATIENCE; now() < end;) {
		struct rte_mbuf *mbufs[BURST];

		for (unsigned int i = 0; i < BURST; i++)
			mbufs[i] = build();
		transmit(mbufs, BURST, end);
	}
}

static void run_sink(void)
{
	double frames = 0;

	for (double end = now() + PATIENCE; !receive();)
		if (now() > end)
			rte_exit(1, "no frame arrived\n");
	for (double end = now() + seconds; now() < end;)
		frames += receive();
	printf("{\"gbps\": %.3f, \"mpps\": %.3f}\n", frames * payload * 8 / seconds / 1e9,
	       frames / seconds / 1e6);
}

static void run_pong(void)
{
	for (double end = now() + seconds + PATIENCE; now() < end;) {
		if (receive()) {
			struct rte_mbuf *mbuf = build();

			transmit(&mbuf, 1, end);
		}
	}
}

static int ascending(const void *left, const void *right)
{
	float a = *(const float *)left, b = *(const float *)right;

	return (a > b) - (a < b);
}

static void run_ping(void)
{
	static float half_us[SAMPLES];
	size_t count = 0;

	for (double end = now() + seconds, start; (start = now()) < end && count < SAMPLES;) {
		struct rte_mbuf *mbuf = build();
		unsigned int answered;

		transmit(&mbuf, 1, end);
		while (!(answered = receive()) && now() < start + 0.1)
			;
		if (answered)
			half_us[count++] = (now() - start) * 1e6 / 2;
	}
	if (!count)
		rte_exit(1, "no answer arrived\n");
	qsort(half_us, count, sizeof(*half_us), ascending);
	printf("{\"p50_us\": %.4f, \"p99_us\": %.4f}\n", half_us[count / 2],
	       half_us[count * 99 / 100]);
}

static void start_port(void)
{
	struct rte_eth_conf conf = { 0 };
	struct rte_eth_link link = { 0 };
	double end = now() + PATIENCE;

	pool = rte_pktmbuf_pool_create("frames", 4095, 256, 0, 4608, SOCKET_ID_ANY);
	if (!pool || rte_eth_dev_configure(0, 1, 1, &conf) ||
	    rte_eth_rx_queue_setup(0, 0, RING, SOCKET_ID_ANY, NULL, pool) ||
	    rte_eth_tx_queue_setup(0, 0, RING, SOCKET_ID_ANY, NULL) || rte_eth_dev_start(0))
		rte_exit(1, "cannot start port 0\n");
	/* A memif client fails to start unless its server has: this line tells when. */
	puts("started");
	for (; !link.link_status; rte_delay_us_sleep(1000))
		if (rte_eth_link_get_nowait(0, &link) || now() > end)
			rte_exit(1, "the link stayed down\n");
}

static const struct mode {
	const char *name;
	void (*run)(void);
} modes[] = {
	{ "send", run_send },
	{ "sink", run_sink },
	{ "ping", run_ping },
	{ "pong", run_pong },
};

static const struct mode *parse(int argc, char **argv)
{
	if (argc != 4)
		return NULL;
	payload = strtoul(argv[2], NULL, 10);
	seconds = strtod(argv[3], NULL);
	for (size_t i = 0; i < RTE_DIM(modes); i++)
		if (!strcmp(argv[1], modes[i].name) && payload && payload <= MAX_PAYLOAD &&
		    seconds > 0)
			return &modes[i];
	return NULL;
}

int main(int argc, char **argv)
{
	int used = rte_eal_init(argc, argv);
	const struct mode *mode = used < 0 ? NULL : parse(argc - used, argv + used);

	if (!mode)
		rte_exit(2,
			 "usage: linkbench EAL-ARGUMENTS -- send|sink|ping|pong 1..4096 SECONDS\n");
	setlinebuf(stdout);
	memset(buffer, 1, sizeof(buffer));
	start_port();
	mode->run();
	sleep(PATIENCE);
	return 0;
}
