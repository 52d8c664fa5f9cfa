/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Ethernet over queue pairs: a controller that switches frames among its hosts and an uplink, and
 * the host that sends and receives them. Link with dpverbs-net.
 *
 * The rules at the top of verbs.h hold here too. Both ends work on threads of the library's, so
 * their devices must not have DPV_DEVICE_SINGLE_THREADED, and must outlive them.
 *
 * A frame runs from its destination MAC to the end of its payload, with any VLAN tag and no FCS.
 */
#ifndef DPVERBS_NET_H
#define DPVERBS_NET_H

#include <sys/uio.h>

#include <dpverbs/cm.h>

#ifdef __cplusplus
extern "C" {
#endif

struct dpv_net;
struct dpv_net_controller;
struct dpv_net_ethdev;
struct rte_mempool;

/** Where a controller listens by custom, in DPV_CM_PS_TCP. */
#define DPV_NET_PORT 7481
/** The bounds of a controller's MTU. */
#define DPV_NET_MIN_MTU 576
#define DPV_NET_MAX_MTU 9000
/** The bytes in the shortest frame, which is a header alone. */
#define DPV_NET_MIN_FRAME 14
/** The bytes in the longest frame at an MTU, which has room for one VLAN tag. */
#define DPV_NET_MAX_FRAME(mtu) ((mtu) + 18)
/** The most hosts of one controller. */
#define DPV_NET_MAX_HOSTS 256
/** The most multicast groups that a filter names. */
#define DPV_NET_MAX_GROUPS 64

/**
 * Hears of what no call can report, such as a lost connection, in one sentence. It must not wait,
 * or call any function of this header.
 */
typedef void dpv_net_notice(void *context, const char *sentence);

/* The host */

/** A host's state, and its counts since it was opened. */
struct dpv_net_info {
	uint32_t connected; /**< 1 or 0. */
	uint32_t carrier;   /**< 1 while it is connected, unless the controller's uplink is down. */
	uint32_t mtu;       /**< The controller's, as of the latest connection. 0 before any. */
	uint8_t mac[6];
	uint8_t reserved0[6];
	uint64_t sent;   /**< Frames that dpv_net_send() took. */
	uint64_t unsent; /**< Frames that it refused with ENOTCONN or EMSGSIZE. */
	uint64_t received;
	/** Frames for us that the controller had no room for. It tells us once a second. */
	uint64_t missed;
	uint64_t malformed; /**< Messages from the controller that made no sense. */
	uint64_t reconnects;
	uint64_t reserved[12];
};

/**
 * Takes frames, one in each iovec, which are valid until it returns.
 *
 * A host's callbacks run one at a time on threads of the library's, perhaps before dpv_net_open()
 * has returned. They may send. One that is slow costs its host frames, and holds up the device's
 * other callbacks.
 */
typedef void dpv_net_receiver(struct dpv_net *net, void *context, const struct iovec *frames,
			      uint32_t count);

/** Hears that connected, carrier or mtu has changed. It is a callback as dpv_net_receiver is. */
typedef void dpv_net_watcher(struct dpv_net *net, void *context, const struct dpv_net_info *info);

/** Bits of dpv_net_attr.flags. */
enum dpv_net_flags {
	/** Open at once, without a carrier, and keep trying to connect. */
	DPV_NET_NO_WAIT = 1 << 0,
};

/** How to attach to a controller. */
struct dpv_net_attr {
	uint8_t mac[6]; /**< Unicast. The default is a random one, locally administered. */
	uint16_t reserved0;
	uint32_t flags;
	uint32_t reserved1;
	dpv_net_receiver *receive; /**< NULL discards what comes. */
	dpv_net_watcher *changed;  /**< May be NULL. */
	dpv_net_notice *notice;    /**< May be NULL. */
	void *context;             /**< For all three. */
	uint32_t reserved[16];
};

/**
 * Attach to a controller, and wait until it has granted the MAC. attr may be NULL. Whenever the
 * connection fails, the frames on their way are lost and the host connects again, for ever.
 *
 * ECONNREFUSED if no controller listens there, EACCES if it does not allow our address, EUSERS if
 * it has all the hosts that it takes, EADDRINUSE if another of them has the MAC, EPROTONOSUPPORT if
 * it speaks another protocol or version, EPROTO if it breaks this one, EDEADLK from a callback,
 * EINVAL, ENOMEM, and the other errors of dpv_cm_connect().
 */
struct dpv_net *dpv_net_open(struct dpv_device *device, const struct dpv_cm_addr *controller,
			     const struct dpv_net_attr *attr);

/**
 * Detach. Frames on their way may be lost, and no callback runs after it returns. No other thread
 * may be in a call on the host. EDEADLK from a callback.
 */
int dpv_net_close(struct dpv_net *net);

/** Fill in info. */
int dpv_net_query(struct dpv_net *net, struct dpv_net_info *info);

/**
 * Copy frames, one from each iovec, and send them as a group. Never waits. Returns how many it took
 * from the front, which is fewer if the send ring fills or a frame is of a wrong length.
 *
 * ENOTCONN while the host is not connected, EMSGSIZE if the first frame is shorter than
 * DPV_NET_MIN_FRAME or longer than DPV_NET_MAX_FRAME(mtu).
 */
int dpv_net_send(struct dpv_net *net, const struct iovec *frames, uint32_t count);

/**
 * Wait until dpv_net_send() would not return 0: for up to timeout_ms, or for ever if that is
 * negative. EAGAIN if the ring is still full, EDEADLK from a callback.
 */
int dpv_net_wait_for_room(struct dpv_net *net, int timeout_ms);

/**
 * Ask for another MAC, without waiting. While another host has it, this one is not connected.
 * EINVAL unless it is unicast and not zero.
 */
int dpv_net_set_mac(struct dpv_net *net, const uint8_t mac[6]);

/** Bits of dpv_net_filter.flags. */
enum dpv_net_filter_flags {
	/** All multicast, and unicast for any MAC that no host of the controller has. */
	DPV_NET_PROMISCUOUS = 1 << 0,
	DPV_NET_ALL_MULTICAST = 1 << 1,
};

/** What a host gets beside broadcasts and frames for its MAC. At first that is nothing. */
struct dpv_net_filter {
	uint32_t flags;
	uint32_t group_count;
	uint8_t groups[DPV_NET_MAX_GROUPS][6];
	uint32_t reserved[8];
};

/**
 * Replace the filter, without waiting. It outlasts reconnections. EINVAL for an unknown flag, too
 * many groups, or one that is not multicast.
 */
int dpv_net_set_filter(struct dpv_net *net, const struct dpv_net_filter *filter);

/* The host as a DPDK port */

/**
 * dpv_net_open() for an application that has started EAL: the host becomes the ethdev
 * net_ring_NAME, with one queue each way, to configure and start as any other. Its link is the
 * carrier, and its promiscuous and all-multicast modes set the filter, each within 50 ms. Received
 * frames come in mbufs of pool, whatever pool the queue is set up with.
 *
 * The port's own MTU and rte_eth_stats do not reflect the controller: dpv_net_ethdev_query() has
 * the MTU that holds, and the losses. The port's MAC is attr's, and cannot be set.
 *
 * rte_eth_tx_burst() takes a frame that cannot go, and drops it. One notice tells of the first that
 * is too long, and one of the first that is too short. Frames too long for an mbuf are missed: a
 * notice tells of each new MTU that allows them, after a reconnection or with DPV_NET_NO_WAIT.
 *
 * EINVAL if attr has receive or changed, or if it waits and the pool's mbufs cannot hold the
 * controller's longest frame; EEXIST if the name is taken; ENAMETOOLONG beyond 16 bytes; and those
 * of dpv_net_open().
 */
struct dpv_net_ethdev *dpv_net_ethdev_open(struct dpv_device *device,
					   const struct dpv_cm_addr *controller,
					   const struct dpv_net_attr *attr, const char *name,
					   struct rte_mempool *pool);

/**
 * Detach, remove the port and free the mbufs that it holds. It takes the place of
 * rte_eth_dev_close(), and no thread may be using the port. EDEADLK from a callback.
 */
int dpv_net_ethdev_close(struct dpv_net_ethdev *ethdev);

/** The port's id. */
int dpv_net_ethdev_port_id(const struct dpv_net_ethdev *ethdev);

/** Fill in info. missed also counts frames for which the queue or the pool had no room. */
int dpv_net_ethdev_query(struct dpv_net_ethdev *ethdev, struct dpv_net_info *info);

/* The controller */

/** Whom to serve, and with what. */
struct dpv_net_controller_attr {
	struct dpv_cm_addr address; /**< Port 0 picks a free one. */
	/** The hosts to serve, "192.0.2.0/24,2001:db8::1": up to 64 subnets. NULL is everyone. */
	const char *allow;
	/** A second device, with DPV_DEVICE_PROMISCUOUS and no QP. NULL joins only the hosts. */
	struct dpv_device *uplink;
	uint32_t mtu; /**< At most the uplink's. The default is 1500, or that if it is less. */
	uint32_t max_hosts; /**< The default is 64. */
	dpv_net_notice *notice;
	void *context; /**< For notice. */
	uint32_t reserved[16];
};

/**
 * Start serving. attr may be NULL. EINVAL for a bad field, EADDRINUSE if the uplink has a QP,
 * ENOMEM, and the errors of dpv_cm_listen().
 */
struct dpv_net_controller *dpv_net_serve(struct dpv_device *device,
					 const struct dpv_net_controller_attr *attr);

/** Disconnect the hosts and stop. The devices stay the caller's. EDEADLK from a callback. */
int dpv_net_controller_close(struct dpv_net_controller *controller);

/** A controller's state, and its counts since it started. */
struct dpv_net_controller_info {
	struct dpv_cm_addr address;
	uint32_t mtu;
	uint32_t hosts;   /**< That have been granted a MAC. */
	uint32_t link_up; /**< 0 while there is an uplink and it is down. */
	uint32_t reserved0;
	uint64_t from_hosts; /**< This and the rest count frames. */
	uint64_t to_hosts;
	uint64_t from_uplink;
	uint64_t to_uplink;
	/**
	 * Lost because a host's ring, or a ring or socket of the uplink's, was full; and those of
	 * to_hosts that a host had not acknowledged when its connection ended.
	 */
	uint64_t missed;
	uint64_t forged;    /**< Dropped because the source was multicast, or another host's MAC. */
	uint64_t malformed; /**< Of a wrong length; and control messages that made no sense. */
	uint64_t refused;   /**< Not frames, but requests to attach that were turned away. */
	uint64_t reserved[9];
};

/** Fill in info. */
int dpv_net_controller_query(struct dpv_net_controller *controller,
			     struct dpv_net_controller_info *info);

#ifdef __cplusplus
}
#endif

#endif /* DPVERBS_NET_H */
