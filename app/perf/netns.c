/* SPDX-License-Identifier: BSD-3-Clause */
#include "perf/netns.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/rtnetlink.h>
#include <linux/veth.h>

#include "cli/failure.h"

/*
 * net_af_packet numbers its fanout group (pid ^ ifindex) & 0xffff, and two interfaces cannot share
 * a group. With neighbouring indexes, neighbouring processes would often get the same number.
 */
#define VETH_INDEX      100
#define VETH_PEER_INDEX (VETH_INDEX + 0x10000)

struct link_request {
	struct nlmsghdr header;
	struct ifinfomsg link;
	char attributes[256];
};

static int write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	ssize_t written;

	if (fd < 0)
		return -1;
	written = write(fd, text, strlen(text));
	close(fd);
	return written < 0 ? -1 : 0;
}

static int keep_id(const char *map_path, unsigned int id)
{
	char line[32];

	snprintf(line, sizeof(line), "%u %u 1", id, id);
	return write_file(map_path, line);
}

static int enter_with_user_namespace(void)
{
	unsigned int uid = geteuid(), gid = getegid();

	if (unshare(CLONE_NEWUSER | CLONE_NEWNET) || write_file("/proc/self/setgroups", "deny") ||
	    keep_id("/proc/self/uid_map", uid) || keep_id("/proc/self/gid_map", gid))
		return fail("cannot make a private network namespace: %m. "
			    "Run as root, allow user namespaces, or use --link memif");
	return 0;
}

int netns_enter(void)
{
	if (unshare(CLONE_NEWNET) && enter_with_user_namespace())
		return -1;
	/* Keeps the kernel's own frames off the link. They are only noise, so this may fail. */
	write_file("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1");
	return 0;
}

static char *tail(struct link_request *request)
{
	return (char *)request + request->header.nlmsg_len;
}

static struct rtattr *add(struct link_request *request, int type, const void *data, size_t length)
{
	struct rtattr *attribute = (struct rtattr *)tail(request);

	attribute->rta_type = type;
	attribute->rta_len = RTA_LENGTH(length);
	memcpy(tail(request) + RTA_LENGTH(0), data, length);
	request->header.nlmsg_len += RTA_SPACE(length);
	return attribute;
}

static void add_string(struct link_request *request, int type, const char *text)
{
	add(request, type, text, strlen(text) + 1);
}

static void add_u32(struct link_request *request, int type, uint32_t value)
{
	add(request, type, &value, sizeof(value));
}

/* Stretch an attribute over all that were added after it. */
static void end_nest(struct link_request *request, struct rtattr *nest)
{
	nest->rta_len = tail(request) - (char *)nest;
}

/* Start a request that brings the named interface up, whatever else it does. */
static void begin(struct link_request *request, const char *name, int flags)
{
	*request = (struct link_request){
		.header = { .nlmsg_len = NLMSG_LENGTH(sizeof(request->link)),
			    .nlmsg_type = RTM_NEWLINK,
			    .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags },
		.link = { .ifi_flags = IFF_UP, .ifi_change = IFF_UP },
	};
	add_string(request, IFLA_IFNAME, name);
}

static int submit(const struct link_request *request, const char *action)
{
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), error;
	struct {
		struct nlmsghdr header;
		struct nlmsgerr ack;
	} reply;

	if (fd < 0)
		return fail_errno(action);
	if (send(fd, request, request->header.nlmsg_len, 0) < 0 ||
	    recv(fd, &reply, sizeof(reply), 0) < 0)
		error = errno;
	else
		error = -reply.ack.error;
	close(fd);
	return error ? fail("cannot %s: %s", action, strerror(error)) : 0;
}

int netns_add_bridge(const char *name)
{
	struct link_request request;
	struct rtattr *info;

	begin(&request, name, NLM_F_CREATE | NLM_F_EXCL);
	info = add(&request, IFLA_LINKINFO, "", 0);
	add_string(&request, IFLA_INFO_KIND, "bridge");
	end_nest(&request, info);
	return submit(&request, "make a bridge");
}

static void add_veth_peer(struct link_request *request, const char *name, unsigned int mtu)
{
	const struct ifinfomsg link = { .ifi_index = VETH_PEER_INDEX };
	struct rtattr *data = add(request, IFLA_INFO_DATA, "", 0);
	struct rtattr *peer = add(request, VETH_INFO_PEER, &link, sizeof(link));

	add_string(request, IFLA_IFNAME, name);
	add_u32(request, IFLA_MTU, mtu);
	end_nest(request, peer);
	end_nest(request, data);
}

int netns_add_veth(const char *name, const char *peer_name, unsigned int mtu)
{
	struct link_request request;
	struct rtattr *info;

	begin(&request, name, NLM_F_CREATE | NLM_F_EXCL);
	request.link.ifi_index = VETH_INDEX;
	add_u32(&request, IFLA_MTU, mtu);
	info = add(&request, IFLA_LINKINFO, "", 0);
	add_string(&request, IFLA_INFO_KIND, "veth");
	add_veth_peer(&request, peer_name, mtu);
	end_nest(&request, info);
	if (submit(&request, "make a veth pair"))
		return -1;
	/* The kernel will not bring the second half up before the pair exists. */
	begin(&request, peer_name, 0);
	return submit(&request, "bring a veth pair up");
}

int netns_join_bridge(const char *name, const char *bridge)
{
	struct link_request request;

	begin(&request, name, 0);
	add_u32(&request, IFLA_MASTER, if_nametoindex(bridge));
	return submit(&request, "put a tap on the bridge");
}
