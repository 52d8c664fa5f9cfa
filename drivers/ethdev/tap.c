/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * net_tap. The driver asks for a real-time signal at each frame, which would interrupt the
 * application, and reads only when its handler has run since it last found the queue empty. We
 * turn the signal off, and call the handler ourselves.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if_arp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "ethdev/fds.h"
#include "ethdev/netdev.h"
#include "ethdev/port.h"
#include "util/error.h"

#define TUN_DEVICE "/dev/net/tun"

struct tap {
	struct port port;
	void (*announce_frame)(int signal); /* The driver's handler, or NULL. */
	char interface[IFNAMSIZ];
};

/* The signals that had no handler before the latest port was made. */
static sigset_t unhandled;

static void note_unhandled_signals(void)
{
	struct sigaction action;

	sigemptyset(&unhandled);
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
			sigaddset(&unhandled, number);
}

static int check_privileges(const char *name)
{
	/* The kernel checks the caller's rights before it looks for the interface. */
	if (netdev_ioctl("", SIOCSIFMTU, &(struct ifreq){ 0 }) == -EPERM)
		return fail(EPERM,
			    "the port %s needs CAP_NET_ADMIN; run as root, or in a network "
			    "namespace of your own ('unshare -Urn')",
			    name);
	if (access(TUN_DEVICE, R_OK | W_OK))
		return fail(errno == ENOENT ? ENODEV : EPERM,
			    "the port %s cannot open " TUN_DEVICE
			    " (%s); load the tun module, and let this user open it",
			    name, strerror(errno));
	return 0;
}

static int tap_prepare(struct devargs *args)
{
	const char *interface = devargs_get(args, "iface", "");
	int error = devargs_check_keys(args, "iface remote mac persist");

	if (error)
		return error;
	if (strlen(interface) >= IFNAMSIZ)
		return fail(EINVAL, "the interface name '%s' is longer than %d characters",
			    interface, IFNAMSIZ - 1);
	/* The driver would join a tap that is in use as one more queue, and get half its frames. */
	if (netdev_is_running(interface))
		return fail(EBUSY, "the interface %s is in use; give the port %s another iface",
			    interface, args->name);
	note_unhandled_signals();
	return check_privileges(args->name);
}

/* The descriptor's flags, or 0 unless it is open on the interface. */
static int queue_flags(int fd, const char *interface)
{
	struct ifreq ifr = { 0 };

	if (!fd_is_named(fd, TUN_DEVICE) || ioctl(fd, TUNGETIFF, &ifr))
		return 0;
	return strcmp(ifr.ifr_name, interface) == 0 ? ifr.ifr_flags : 0;
}

static bool is_queue(int fd, const void *interface)
{
	return queue_flags(fd, interface) != 0;
}

/* The driver also holds a detached queue, to keep the interface alive. */
static bool is_live_queue(int fd, const void *interface)
{
	int flags = queue_flags(fd, interface);

	return flags && !(flags & IFF_DETACH_QUEUE);
}

static void silence(int fd)
{
	fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_ASYNC);
	fd_close_on_exec(fd);
}

static void unsilence(int fd)
{
	if (fcntl(fd, F_GETSIG) >= SIGRTMIN)
		fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_ASYNC);
}

static void take_over_signal(struct tap *tap, int fd)
{
	int number = fcntl(fd, F_GETSIG);
	struct sigaction action;

	if (number < SIGRTMIN || sigaction(number, NULL, &action) || action.sa_handler == SIG_DFL)
		return;
	tap->announce_frame = action.sa_handler;
	if (!tap->port.adopted && sigismember(&unhandled, number)) {
		signal(number, SIG_IGN); /* Discards any that is pending. */
		signal(number, SIG_DFL);
	}
}

static int tame_queues(struct tap *tap)
{
	int fd;

	fds_apply(is_queue, tap->interface, silence);
	fd = fds_find(is_live_queue, tap->interface);
	if (fd < 0)
		return fail(ENODEV, "cannot find the queue of the port %s; /proc must be mounted",
			    tap->port.link.info.name);
	take_over_signal(tap, fd);
	tap->port.link.info.wait_fd = fd;
	return 0;
}

/* The driver gives both ends one MAC, so that a bridge would keep our frames for the host. */
static int separate_macs(struct tap *tap)
{
	struct ifreq ifr = { .ifr_hwaddr.sa_family = ARPHRD_ETHER };
	uint8_t *mac = memcpy(ifr.ifr_hwaddr.sa_data, tap->port.link.info.mac, MAC_LEN);
	int error;

	mac[0] = (mac[0] ^ 0x04) | RTE_ETHER_LOCAL_ADMIN_ADDR;
	error = netdev_ioctl(tap->interface, SIOCSIFHWADDR, &ifr);
	if (error)
		return fail(EPERM, "cannot give the interface %s a MAC of its own: %s",
			    tap->interface, strerror(-error));
	return 0;
}

static unsigned int tap_receive(struct link *link, struct frame *frames, unsigned int max)
{
	const struct tap *tap = (struct tap *)link;

	if (tap->announce_frame)
		tap->announce_frame(0);
	return port_receive(link, frames, max);
}

static int tap_start(struct port *port, const struct devargs *args)
{
	struct tap *tap = (struct tap *)port;
	struct rte_eth_dev_info info;
	int error;

	port->ops.receive = tap_receive;
	if (rte_eth_dev_info_get(port->id, &info) || !if_indextoname(info.if_index, tap->interface))
		return fail(ENODEV, "the port %s has lost its kernel interface", args->name);
	/* First, so that the driver's handler is taken away even if the MTU is refused. */
	error = port_configure(port, &(struct port_setup){ .descriptors = LINK_BURST });
	if (!error)
		error = tame_queues(tap);
	/* The driver refuses a longer frame for ever, whatever the interface's MTU. */
	if (!error)
		error = port_choose_mtu(port, RTE_ETHER_MTU, RTE_ETHER_MTU);
	if (!error)
		error = port_start(port);
	return error ? error : separate_macs(tap);
}

static void tap_stop(struct port *port)
{
	port_stop(port);
	if (port->adopted)
		fds_apply(is_queue, ((struct tap *)port)->interface, unsilence);
}

const struct pmd tap_pmd = {
	.driver = "net_tap",
	.port_size = sizeof(struct tap),
	.prepare = tap_prepare,
	.start = tap_start,
	.stop = tap_stop,
};
