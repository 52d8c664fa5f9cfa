/* SPDX-License-Identifier: BSD-3-Clause */
/* net_af_packet: a kernel interface, through a packet socket's rings. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/if_packet.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "ethdev/fds.h"
#include "ethdev/netdev.h"
#include "ethdev/pool.h"
#include "ethdev/port.h"
#include "ethdev/sniffer.h"
#include "util/clock.h"
#include "util/dpdk.h"
#include "util/error.h"

#define CHECK_INTERVAL (20 * MSEC)

enum {
	/* What the kernel puts in a ring slot before a received frame. */
	SLOT_HEADER = TPACKET_ALIGN(TPACKET2_HDRLEN + 16) - ETHER_LEN,
	/* A frame that fills its slot may have been cut, so the longest is one byte less. */
	SLOT_OVERHEAD = SLOT_HEADER + 1,
	MIN_SLOT = SLOT_OVERHEAD + ETHER_LEN + MIN_LINK_MTU,
	DRIVER_DEFAULT_SLOT = 2048,
};

struct af_packet {
	struct port port;
	int fd;
	unsigned int index;
	uint64_t check_at;
	struct sniffer *sniffer; /* If there is one, it receives in place of the driver. */
	struct link_counts counts;
};

static unsigned int interface_index(uint16_t id)
{
	struct rte_eth_dev_info info;

	return rte_eth_dev_info_get(id, &info) == 0 ? info.if_index : 0;
}

static uint16_t fanout_group(unsigned int index)
{
	return (uint16_t)(getpid() ^ index);
}

/*
 * The driver's group may be another process's too. It would then fail to join or, worse, get only
 * a share of the frames. A kind of group that the driver never uses clashes in both cases.
 */
static bool fanout_group_is_taken(int fd, unsigned int index)
{
	struct sockaddr_ll address = { .sll_family = AF_PACKET,
				       .sll_ifindex = (int)index,
				       .sll_protocol = htobe16(RTE_ETHER_TYPE_ARP) };
	int ours = PACKET_FANOUT_LB << 16 | fanout_group(index);

	return bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
	       fd_socket_option(fd, SOL_SOCKET, SO_ERROR) == 0 &&
	       setsockopt(fd, SOL_PACKET, PACKET_FANOUT, &ours, sizeof(ours)) != 0;
}

static int check_interface(const char *interface)
{
	unsigned int index = strlen(interface) < IFNAMSIZ ? if_nametoindex(interface) : 0;
	bool taken;
	uint16_t id;
	int fd;

	if (!index)
		return fail(ENODEV, "there is no kernel interface '%s'; 'ip link' lists them",
			    interface);
	/* The driver would put both sockets in one fanout group, to share the frames out. */
	FOR_EACH_PORT(id, af_packet_pmd.driver) {
		if (interface_index(id) == index)
			return fail(EBUSY,
				    "the interface %s is in use by another port of this "
				    "process; close that first",
				    interface);
	}
	fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return fail(
			errno == EPERM ? EPERM : ENODEV,
			"the interface %s needs a packet socket, and so CAP_NET_RAW (%s); run as "
			"root, or in a network namespace of your own ('unshare -Urn')",
			interface, strerror(errno));
	taken = fanout_group_is_taken(fd, index);
	close(fd);
	if (taken)
		return fail(EBUSY,
			    "another process has the packet fanout group %u, which DPDK derives "
			    "from this process's id and the index of %s; start this program again",
			    fanout_group(index), interface);
	return 0;
}

/* The smallest block of whole pages that slots tile exactly. The text lasts until the next call. */
static const char *block_size(uint32_t slot)
{
	static char text[16];
	uint32_t block = slot;

	while (block % getpagesize())
		block *= 2;
	snprintf(text, sizeof(text), "%u", block);
	return text;
}

static int af_packet_prepare(struct devargs *args)
{
	const char *interface = devargs_get(args, "iface", NULL);
	int error = devargs_check_keys(args, "iface qpairs blocksz framesz framecnt qdisc_bypass");
	uint32_t queues, slot = 0;

	devargs_default(args, "framesz", "4352"); /* Holds our longest frame. */
	if (!error && !interface)
		error = fail(EINVAL, "the port %s needs iface=NAME", args->name);
	if (!error)
		error = devargs_get_number(args, "qpairs", 1, 1, &queues);
	if (!error)
		error = devargs_get_number(args, "framesz", MIN_SLOT, POOL_FRAME_ROOM, &slot);
	if (!error && slot % TPACKET_ALIGNMENT)
		error = fail(EINVAL, "the port %s needs framesz to be a multiple of %d", args->name,
			     TPACKET_ALIGNMENT);
	if (error)
		return error;
	devargs_default(args, "blocksz", block_size(slot));
	devargs_default(args, "framecnt", "512");
	return check_interface(interface);
}

/* Only a socket with a ring for sending has a use for PACKET_LOSS. */
static bool has_rings_on(int fd, unsigned int index)
{
	struct sockaddr_ll address = { 0 };
	socklen_t len = sizeof(address);

	return getsockname(fd, (struct sockaddr *)&address, &len) == 0 &&
	       address.sll_ifindex == (int)index &&
	       fd_socket_option(fd, SOL_PACKET, PACKET_LOSS) == 1;
}

/* The driver's socket is the one in a fanout group named after this process and the interface. */
static bool is_drivers_socket(int fd, const void *arg)
{
	const struct af_packet *packet = arg;
	int fanout;

	if (fd_socket_option(fd, SOL_SOCKET, SO_DOMAIN) != AF_PACKET)
		return false;
	if (AF_PACKET_SKIPS_FANOUT)
		return has_rings_on(fd, packet->index);
	fanout = fd_socket_option(fd, SOL_PACKET, PACKET_FANOUT);
	return fanout && (uint16_t)fanout == fanout_group(packet->index);
}

/* Keep out what the host sends on the interface, and our own frames if it reflects them. */
static int filter_own_frames(const struct af_packet *packet)
{
	const uint8_t *mac = packet->port.link.info.mac;
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_PKTTYPE),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PACKET_OUTGOING, 4, 0),
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, MAC_LEN),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, mac[0] << 8 | mac[1], 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, MAC_LEN + 2),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
			 (uint32_t)mac[2] << 24 | mac[3] << 16 | mac[4] << 8 | mac[5], 0, 1),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
	};
	struct sock_fprog program = { RTE_DIM(code), code };

	if (setsockopt(packet->fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)))
		return fail(ENOMEM, "cannot filter the frames of the port %s: %s",
			    packet->port.link.info.name, strerror(errno));
	return 0;
}

/* By index, since the interface may be renamed. */
static bool ask_interface(const struct af_packet *packet, unsigned long request, struct ifreq *ifr)
{
	*ifr = (struct ifreq){ .ifr_ifindex = (int)packet->index };
	return ioctl(packet->fd, SIOCGIFNAME, ifr) == 0 && ioctl(packet->fd, request, ifr) == 0;
}

/* The driver's own answer is always yes. */
static bool af_packet_is_up(struct link *link)
{
	struct ifreq ifr;

	return ask_interface((struct af_packet *)link, SIOCGIFFLAGS, &ifr) &&
	       (ifr.ifr_flags & IFF_RUNNING);
}

/* With its ring full, the driver waits without limit for the socket to be writable. */
static unsigned int af_packet_send(struct link *link, const struct frame *frames,
				   unsigned int count)
{
	struct pollfd writable = { .fd = ((struct af_packet *)link)->fd, .events = POLLOUT };

	if (poll(&writable, 1, 0) < 1 || !(writable.revents & POLLOUT))
		return 0;
	return port_send(link, frames, count);
}

static uint64_t af_packet_maintain(struct link *link, uint64_t now)
{
	struct af_packet *packet = (struct af_packet *)link;

	if (now >= packet->check_at) {
		/* An interface going down leaves an error that would wake a sleeper for ever. */
		fd_socket_option(packet->fd, SOL_SOCKET, SO_ERROR);
		if (packet->sniffer)
			fd_socket_option(sniffer_fd(packet->sniffer), SOL_SOCKET, SO_ERROR);
		/* Frames that the kernel had no room for stay in the ring until asked for. */
		send(packet->fd, NULL, 0, MSG_DONTWAIT);
		packet->check_at = now + CHECK_INTERVAL;
	}
	return packet->check_at;
}

/* For groups and neighbour discovery. The kernel undoes it when the socket closes. */
static int admit_multicast(const struct af_packet *packet)
{
	const struct packet_mreq all = { .mr_ifindex = (int)packet->index,
					 .mr_type = PACKET_MR_ALLMULTI };

	if (setsockopt(packet->fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &all, sizeof(all)))
		return fail(errno, "cannot let multicast in on the port %s: %s",
			    packet->port.link.info.name, strerror(errno));
	return 0;
}

static int take_socket(struct af_packet *packet)
{
	packet->index = interface_index(packet->port.id);
	packet->fd = fds_find(is_drivers_socket, packet);
	if (packet->fd < 0)
		return fail(ENODEV, "cannot find the socket of the port %s; /proc must be mounted",
			    packet->port.link.info.name);
	fd_close_on_exec(packet->fd);
	packet->port.link.info.wait_fd = packet->fd;
	return filter_own_frames(packet) || admit_multicast(packet) ? -errno : 0;
}

static int choose_mtu(struct af_packet *packet, const struct devargs *args)
{
	struct port *port = &packet->port;
	uint32_t slot = DRIVER_DEFAULT_SLOT, queues = 1, limit;
	struct ifreq ifr;

	if (devargs_get_number(args, "framesz", MIN_SLOT, POOL_FRAME_ROOM, &slot) ||
	    devargs_get_number(args, "qpairs", 1, 1, &queues))
		return -EINVAL;
	if (!ask_interface(packet, SIOCGIFMTU, &ifr))
		return fail(ENODEV, "the port %s has lost its kernel interface", args->name);
	port->max_frame = RTE_MIN(port->max_frame, slot - SLOT_OVERHEAD);
	limit = RTE_MIN((uint32_t)ifr.ifr_mtu, port->max_frame - ETHER_LEN);
	return port_choose_mtu(port, limit, limit);
}

static unsigned int af_packet_sniff(struct link *link, struct frame *frames, unsigned int max)
{
	return sniffer_receive(((struct af_packet *)link)->sniffer, link, frames, max);
}

static bool af_packet_doze(struct link *link)
{
	return !sniffer_has_more(((struct af_packet *)link)->sniffer);
}

static int af_packet_admit_all(struct link *link)
{
	struct af_packet *packet = (struct af_packet *)link;
	struct sock_filter nothing = BPF_STMT(BPF_RET | BPF_K, 0);
	const struct sock_fprog program = { 1, &nothing };

	packet->sniffer = sniffer_open(packet->index, link->info.name);
	if (!packet->sniffer)
		return -errno;
	/* Should this fail, the driver's ring fills once and stays full. */
	setsockopt(packet->fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program));
	packet->port.ops.receive = af_packet_sniff;
	packet->port.ops.doze = af_packet_doze;
	link->info.wait_fd = sniffer_fd(packet->sniffer);
	return 0;
}

/* Reading the kernel's count clears it. */
static void take_drops(struct link_counts *counts)
{
	const struct af_packet *packet = container_of(counts, struct af_packet, counts);
	struct tpacket_stats stats;
	socklen_t size = sizeof(stats);

	if (!getsockopt(packet->port.link.info.wait_fd, SOL_PACKET, PACKET_STATISTICS, &stats,
			&size))
		counts->counters.value[COUNT_rx_missed] += stats.tp_drops;
}

static int af_packet_start(struct port *port, const struct devargs *args)
{
	struct af_packet *packet = (struct af_packet *)port;
	int error = take_socket(packet);

	packet->counts.refresh = take_drops;
	link_add_counts(&port->link.info, &packet->counts);
	port->ops.send = af_packet_send;
	port->ops.maintain = af_packet_maintain;
	port->ops.is_up = af_packet_is_up;
	port->ops.admit_all = af_packet_admit_all;
	if (!error)
		error = choose_mtu(packet, args);
	if (!error)
		error = port_configure(port, &(struct port_setup){ .descriptors = LINK_BURST });
	return error ? error : port_start(port);
}

static void af_packet_stop(struct port *port)
{
	const struct af_packet *packet = (struct af_packet *)port;

	sniffer_close(packet->sniffer);
	port_stop(port);
	if (packet->fd >= 0)
		setsockopt(packet->fd, SOL_SOCKET, SO_DETACH_FILTER, &(int){ 0 }, sizeof(int));
}

const struct pmd af_packet_pmd = {
	.driver = "net_af_packet",
	.port_size = sizeof(struct af_packet),
	.prepare = af_packet_prepare,
	.start = af_packet_start,
	.stop = af_packet_stop,
};
