/* SPDX-License-Identifier: BSD-3-Clause */
/* The data path: frames to mbufs and back. */
#include "ethdev/port.h"

/* The length of a frame that is not in one piece or is too long: 0, unless it can be joined up. */
static __rte_noinline uint32_t salvage(const struct port *port, struct rte_mbuf *mbuf)
{
	/* Joining writes to the first buffer, which others must not be able to see. */
	if (mbuf->pkt_len > port->max_frame || !RTE_MBUF_DIRECT(mbuf) ||
	    rte_mbuf_refcnt_read(mbuf) > 1 || rte_pktmbuf_linearize(mbuf))
		return 0;
	return mbuf->data_len;
}

unsigned int port_receive(struct link *link, struct frame *frames, unsigned int max)
{
	const struct port *port = port_of(link);
	struct rte_mbuf *mbufs[LINK_BURST];
	unsigned int count = rte_eth_rx_burst(port->id, port->queue, mbufs, max);

	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = mbufs[i];
		uint32_t len = mbuf->data_len;

		/* A NIC leaves the headers in memory or a distant cache. */
		rte_prefetch0(rte_pktmbuf_mtod(mbuf, void *));
		if (unlikely(mbuf->nb_segs > 1 || len > port->max_frame))
			len = salvage(port, mbuf);
		frames[i] = (struct frame){ .data = rte_pktmbuf_mtod(mbuf, uint8_t *),
					    .handle = mbuf,
					    .len = len };
	}
	return count;
}

unsigned int port_reserve(struct link *link, struct frame *frames, unsigned int count)
{
	struct rte_mempool *pool = port_of(link)->pool;
	struct rte_mbuf *mbufs[LINK_BURST];

	while (count && unlikely(rte_mempool_generic_get(pool, (void **)mbufs, count, NULL)))
		count = RTE_MIN(count - 1, rte_mempool_avail_count(pool));
	for (unsigned int i = 0; i < count; i++) {
		rte_pktmbuf_reset(mbufs[i]);
		frames[i] = (struct frame){ .data = rte_pktmbuf_mtod(mbufs[i], uint8_t *),
					    .handle = mbufs[i] };
	}
	return count;
}

unsigned int port_send(struct link *link, const struct frame *frames, unsigned int count)
{
	struct rte_mbuf *mbufs[LINK_BURST];

	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = frames[i].handle;

		mbuf->data_len = frames[i].len;
		mbuf->pkt_len = frames[i].len;
		mbufs[i] = mbuf;
	}
	return rte_eth_tx_burst(port_of(link)->id, port_of(link)->queue, mbufs, count);
}

void port_release(struct link *link, const struct frame *frames, unsigned int count)
{
	struct rte_mempool *pool = port_of(link)->pool;
	void *plain[LINK_BURST];
	unsigned int plain_count = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *mbuf = frames[i].handle;

		if (likely(mbuf->pool == pool && mbuf->nb_segs == 1 && RTE_MBUF_DIRECT(mbuf) &&
			   rte_mbuf_refcnt_read(mbuf) == 1))
			plain[plain_count++] = mbuf;
		else
			rte_pktmbuf_free(mbuf);
	}
	if (plain_count)
		rte_mempool_generic_put(pool, plain, plain_count, NULL);
}

bool port_is_up(struct link *link)
{
	struct rte_eth_link state;

	return rte_eth_link_get_nowait(port_of(link)->id, &state) == 0 && state.link_status;
}
