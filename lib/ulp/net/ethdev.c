/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A host as a DPDK port. A driver of our own would need DPDK's private headers, so this is a
 * net_ring port: we fill its RX ring, and a TX callback sends each burst on the caller's thread.
 * The driver then puts the mbufs in its TX ring, from which we free them later, as a NIC does.
 */
#include <stdlib.h>

#include <rte_alarm.h>
#include <rte_bus_vdev.h>
#include <rte_errno.h>
#include <rte_eth_ring.h>
#include <rte_ethdev.h>
#include <rte_malloc.h>

#include "net/host.h"

enum { RING_SIZE = 1024, BURST = 32, MAX_NAME = 16, FOLLOW_US = 50000 };

struct dpv_net_ethdev {
	struct dpv_net *net;
	struct rte_mempool *pool;
	struct rte_ring *rx, *tx;
	const struct rte_eth_rxtx_callback *callback;
	int port; /* -1 until there is one. */
	char vdev[RTE_ETH_NAME_MAX_LEN];
	dpv_net_notice *notice;
	void *context;
	bool waits;   /* The open does, and so judges the first MTU itself. */
	uint32_t mtu; /* The latest that the pool has been checked against. */
	bool has_dropped_short, has_dropped_long;
	_Atomic uint64_t missed;
	uint8_t joined[DPV_NET_MAX_FRAME(DPV_NET_MAX_MTU)]; /* A chained mbuf on its way out. */
};

static bool enqueue(struct dpv_net_ethdev *ethdev, const struct iovec *frame)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(ethdev->pool);
	char *data = mbuf ? rte_pktmbuf_append(mbuf, frame->iov_len) : NULL;

	if (data) {
		memcpy(data, frame->iov_base, frame->iov_len);
		mbuf->port = ethdev->port;
		if (!rte_ring_sp_enqueue(ethdev->rx, mbuf))
			return true;
	}
	rte_pktmbuf_free(mbuf);
	return false;
}

static void receive(struct dpv_net *net, void *context, const struct iovec *frames, uint32_t count)
{
	struct dpv_net_ethdev *ethdev = context;

	(void)net;
	for (uint32_t i = 0; i < count; i++)
		if (!enqueue(ethdev, &frames[i]))
			ethdev->missed++;
}

static bool pool_suits(struct rte_mempool *pool, uint32_t mtu)
{
	return rte_pktmbuf_data_room_size(pool) >= RTE_PKTMBUF_HEADROOM + DPV_NET_MAX_FRAME(mtu);
}

/* Each connection may bring another MTU. */
static void check_pool(struct dpv_net *net, void *context, const struct dpv_net_info *info)
{
	struct dpv_net_ethdev *ethdev = context;
	bool is_news = info->mtu != ethdev->mtu && (ethdev->mtu || !ethdev->waits);

	ethdev->mtu = info->mtu;
	if (!is_news || pool_suits(ethdev->pool, info->mtu))
		return;
	pump_lock(&net->pump);
	pump_notice(&net->pump,
		    "the port %s will miss long frames: the pool's mbufs are too small for the "
		    "controller's MTU of %u",
		    ethdev->vdev, info->mtu);
	pump_unlock(&net->pump);
}

static void free_mbufs(struct rte_ring *ring)
{
	struct rte_mbuf *mbufs[BURST];
	unsigned int count;

	while ((count = rte_ring_dequeue_burst(ring, (void **)mbufs, BURST, NULL)))
		rte_pktmbuf_free_bulk(mbufs, count);
}

/* Describe up to a burst of mbufs. There is room to join one chain, which therefore ends it. */
static uint32_t gather(struct dpv_net_ethdev *ethdev, struct rte_mbuf **mbufs, uint32_t count,
		       struct iovec frames[BURST])
{
	uint32_t done = 0;

	while (done < count && done < BURST) {
		const struct rte_mbuf *mbuf = mbufs[done];
		uint32_t length = min(mbuf->pkt_len, sizeof(ethdev->joined));
		const void *data = rte_pktmbuf_read(mbuf, 0, length, ethdev->joined);

		frames[done++] = (struct iovec){ (void *)data, data ? mbuf->pkt_len : 0 };
		if (data == ethdev->joined)
			break;
	}
	return done;
}

/* After dpv_net_send() has refused a frame's length. */
static void report_drop(struct dpv_net_ethdev *ethdev, size_t length)
{
	bool is_short = length < DPV_NET_MIN_FRAME;
	bool *has_dropped = is_short ? &ethdev->has_dropped_short : &ethdev->has_dropped_long;

	if (*has_dropped)
		return;
	*has_dropped = true;
	pump_lock(&ethdev->net->pump);
	pump_notice(&ethdev->net->pump, "the port %s drops what is too %s to send: %s",
		    ethdev->vdev, is_short ? "short" : "long", dpv_last_error());
	pump_unlock(&ethdev->net->pump);
}

/* A frame that can never go counts as taken, or the application would offer it for ever. */
static uint16_t transmit(uint16_t port, uint16_t queue, struct rte_mbuf **mbufs, uint16_t count,
			 void *context)
{
	struct dpv_net_ethdev *ethdev = context;
	uint32_t done = 0, room;
	int taken = 1;

	(void)port;
	(void)queue;
	free_mbufs(ethdev->tx);
	room = min(count, rte_ring_free_count(ethdev->tx));
	while (done < room && taken) {
		struct iovec frames[BURST];

		taken = dpv_net_send(ethdev->net, frames,
				     gather(ethdev, mbufs + done, room - done, frames));
		if (taken == -EMSGSIZE)
			report_drop(ethdev, frames[0].iov_len);
		done += taken < 0 ? 1 : taken;
	}
	return done;
}

/* The driver tells nobody of a change of mode, and sets its link up whenever it is started. */
static void follow(void *context)
{
	struct dpv_net_ethdev *ethdev = context;
	struct dpv_net_filter filter = { 0 };
	struct dpv_net_info info;

	if (rte_eth_promiscuous_get(ethdev->port) == 1)
		filter.flags |= DPV_NET_PROMISCUOUS;
	if (rte_eth_allmulticast_get(ethdev->port) == 1)
		filter.flags |= DPV_NET_ALL_MULTICAST;
	dpv_net_set_filter(ethdev->net, &filter);
	if (!dpv_net_query(ethdev->net, &info) && info.carrier)
		rte_eth_dev_set_link_up(ethdev->port);
	else
		rte_eth_dev_set_link_down(ethdev->port);
	free_mbufs(ethdev->tx);
	rte_eal_alarm_set(FOLLOW_US, follow, ethdev);
}

static void pass_notice(void *context, const char *sentence)
{
	const struct dpv_net_ethdev *ethdev = context;

	ethdev->notice(ethdev->context, sentence);
}

static struct rte_ring *create_ring(const char *side, const char *name, int socket)
{
	char full[RTE_RING_NAMESIZE];

	snprintf(full, sizeof(full), "dpv_%s_%s", side, name);
	return rte_ring_create(full, RING_SIZE, socket, RING_F_SP_ENQ);
}

static int create_port(struct dpv_net_ethdev *ethdev, const char *name)
{
	int socket = ethdev->pool->socket_id;
	uint16_t other;

	snprintf(ethdev->vdev, sizeof(ethdev->vdev), "net_ring_%s", name);
	if (!rte_eth_dev_get_port_by_name(ethdev->vdev, &other))
		return fail(EEXIST, "there is a port %s already", ethdev->vdev);
	ethdev->rx = create_ring("rx", name, socket);
	ethdev->tx = ethdev->rx ? create_ring("tx", name, socket) : NULL;
	if (ethdev->tx)
		ethdev->port = rte_eth_from_rings(name, &ethdev->rx, 1, &ethdev->tx, 1, socket);
	if (ethdev->port >= 0)
		ethdev->callback = rte_eth_add_tx_callback(ethdev->port, 0, transmit, ethdev);
	if (!ethdev->callback)
		return fail(rte_errno ? rte_errno : ENOMEM, "cannot make the port %s: %s",
			    ethdev->vdev, rte_strerror(rte_errno));
	rte_eth_promiscuous_disable(ethdev->port);
	return 0;
}

static int attach(struct dpv_net_ethdev *ethdev, struct dpv_device *device,
		  const struct dpv_cm_addr *controller, struct dpv_net_attr attr)
{
	struct rte_ether_addr mac;
	struct dpv_net_info info;

	ethdev->notice = attr.notice;
	ethdev->context = attr.context;
	ethdev->waits = !(attr.flags & DPV_NET_NO_WAIT);
	attr.receive = receive;
	attr.changed = check_pool;
	attr.notice = attr.notice ? pass_notice : NULL;
	attr.context = ethdev;
	ethdev->net = dpv_net_open(device, controller, &attr);
	if (!ethdev->net || dpv_net_query(ethdev->net, &info))
		return -errno;
	if (ethdev->waits && !pool_suits(ethdev->pool, info.mtu))
		return fail(EINVAL, "the pool's mbufs are too small for the controller's MTU of %u",
			    info.mtu);
	/* The driver cannot set its default MAC, but the first that is added takes that place. */
	memcpy(mac.addr_bytes, info.mac, MAC_LEN);
	rte_eth_dev_mac_addr_add(ethdev->port, &mac, 0);
	follow(ethdev);
	return 0;
}

static void remove_port(struct dpv_net_ethdev *ethdev)
{
	rte_eth_dev_stop(ethdev->port);
	if (ethdev->callback && !rte_eth_remove_tx_callback(ethdev->port, 0, ethdev->callback))
		rte_free((void *)ethdev->callback);
	rte_vdev_uninit(ethdev->vdev);
}

static void free_ring(struct rte_ring *ring)
{
	if (ring)
		free_mbufs(ring);
	rte_ring_free(ring);
}

/* It keeps errno and the sentence. */
static void destroy(struct dpv_net_ethdev *ethdev)
{
	int saved_errno = errno;

	rte_eal_alarm_cancel(follow, ethdev);
	if (ethdev->net)
		dpv_net_close(ethdev->net);
	if (ethdev->port >= 0)
		remove_port(ethdev);
	free_ring(ethdev->rx);
	free_ring(ethdev->tx);
	free(ethdev);
	errno = saved_errno;
}

struct dpv_net_ethdev *dpv_net_ethdev_open(struct dpv_device *device,
					   const struct dpv_cm_addr *controller,
					   const struct dpv_net_attr *attr, const char *name,
					   struct rte_mempool *pool)
{
	static const struct dpv_net_attr defaults;
	struct dpv_net_ethdev *ethdev;

	attr = attr ? attr : &defaults;
	if (MISSING(name) || MISSING(pool))
		return NULL;
	if (attr->receive || attr->changed)
		return fail_null(EINVAL, "an ethdev takes no receive or changed callback");
	if (strlen(name) > MAX_NAME)
		return fail_null(ENAMETOOLONG, "'%s' is longer than %d bytes", name, MAX_NAME);
	ethdev = calloc(1, sizeof(*ethdev));
	if (!ethdev)
		return fail_null(ENOMEM, "there is no memory for an ethdev");
	ethdev->pool = pool;
	ethdev->port = -1;
	if (!create_port(ethdev, name) && !attach(ethdev, device, controller, *attr))
		return ethdev;
	destroy(ethdev);
	return NULL;
}

int dpv_net_ethdev_close(struct dpv_net_ethdev *ethdev)
{
	struct dpv_net_info info;

	if (MISSING(ethdev))
		return -EINVAL;
	/* A forked child shares EAL's memory with its parent, whose port this is. */
	if (dpv_net_query(ethdev->net, &info) == -ENODEV)
		return 0;
	if (pump_would_deadlock(__func__))
		return -EDEADLK;
	destroy(ethdev);
	return 0;
}

int dpv_net_ethdev_port_id(const struct dpv_net_ethdev *ethdev)
{
	return MISSING(ethdev) ? -EINVAL : ethdev->port;
}

int dpv_net_ethdev_query(struct dpv_net_ethdev *ethdev, struct dpv_net_info *info)
{
	if (MISSING(ethdev) || dpv_net_query(ethdev->net, info))
		return -errno;
	info->missed += ethdev->missed;
	return 0;
}
