/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/sniffer.h"

#include <errno.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "ethdev/offload.h"
#include "util/error.h"
#include "util/log.h"
#include "wire/headers.h"

enum { LONGEST = FRAME_HEAD + UINT16_MAX, SOCKET_ROOM = 4 << 20 };

struct sniffer {
	int fd;
	bool has_warned;
	struct offload job;
	uint8_t buffer[VLAN_LEN + LONGEST];
};

static int turn_on(int fd, int option)
{
	return setsockopt(fd, SOL_PACKET, option, &(int){ 1 }, sizeof(int));
}

static bool set_up(int fd, unsigned int index)
{
	const struct packet_mreq all = { .mr_ifindex = (int)index, .mr_type = PACKET_MR_PROMISC };
	const struct sockaddr_ll address = { .sll_family = AF_PACKET,
					     .sll_protocol = htobe16(ETH_P_ALL),
					     .sll_ifindex = (int)index };
	const int room = SOCKET_ROOM;

	/* Only the machine's own root may pass net.core.rmem_max. */
	if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)))
		setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &room, sizeof(room));
	return !turn_on(fd, PACKET_VNET_HDR) && !turn_on(fd, PACKET_AUXDATA) &&
	       !turn_on(fd, PACKET_IGNORE_OUTGOING) &&
	       !setsockopt(fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &all, sizeof(all)) &&
	       !bind(fd, (const struct sockaddr *)&address, sizeof(address));
}

struct sniffer *sniffer_open(unsigned int index, const char *port_name)
{
	struct sniffer *sniffer = calloc(1, sizeof(*sniffer));
	int code;

	if (!sniffer)
		return fail_null(ENOMEM, "no memory for the port %s", port_name);
	sniffer->fd = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (sniffer->fd >= 0 && set_up(sniffer->fd, index))
		return sniffer;
	code = errno;
	sniffer_close(sniffer);
	return fail_null(code, "cannot make the port %s promiscuous: %s", port_name,
			 strerror(code));
}

void sniffer_close(struct sniffer *sniffer)
{
	if (sniffer && sniffer->fd >= 0)
		close(sniffer->fd);
	free(sniffer);
}

int sniffer_fd(const struct sniffer *sniffer)
{
	return sniffer->fd;
}

bool sniffer_has_more(const struct sniffer *sniffer)
{
	return offload_has_more(&sniffer->job);
}

/* The kernel takes any outer tag off. Put it back, using the room before the frame. */
static bool restore_tag(uint8_t *frame, const struct msghdr *message)
{
	const struct cmsghdr *control = CMSG_FIRSTHDR(message);
	struct tpacket_auxdata facts;
	uint16_t tag[2];

	if (!control)
		return false;
	memcpy(&facts, CMSG_DATA(control), sizeof(facts));
	if (!(facts.tp_status & TP_STATUS_VLAN_VALID))
		return false;
	tag[0] = htobe16(facts.tp_vlan_tpid);
	tag[1] = htobe16(facts.tp_vlan_tci);
	memmove(frame - VLAN_LEN, frame, 2 * MAC_LEN);
	memcpy(frame - VLAN_LEN + 2 * MAC_LEN, tag, sizeof(tag));
	return true;
}

/* False if no frame waits. One that is of no use leaves the job empty. */
static bool fetch(struct sniffer *sniffer)
{
	uint8_t *frame = sniffer->buffer + VLAN_LEN;
	struct virtio_net_hdr request;
	struct iovec pieces[] = { { &request, sizeof(request) }, { frame, LONGEST } };
	union {
		struct cmsghdr alignment;
		uint8_t bytes[CMSG_SPACE(sizeof(struct tpacket_auxdata))];
	} control;
	struct msghdr message = { .msg_iov = pieces,
				  .msg_iovlen = 2,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	ssize_t got = recvmsg(sniffer->fd, &message, 0);
	uint32_t tag_len;

	/* That error stands for a super-frame that the kernel cannot describe. */
	if (got < 0)
		return errno == EINVAL;
	if (message.msg_flags & MSG_TRUNC)
		return true;
	tag_len = restore_tag(frame, &message) ? VLAN_LEN : 0;
	request.csum_start += tag_len;
	offload_begin(&sniffer->job, frame - tag_len, got - sizeof(request) + tag_len, &request);
	return true;
}

static void warn_of_loss(struct sniffer *sniffer, const struct link *link)
{
	if (!sniffer->has_warned)
		log_line(LEVEL_WARNING,
			 "the port %s drops frames that are too long and cannot be cut: lower the "
			 "MTU, or turn off GRO here and segmentation offload at a veth's other end",
			 link->info.name);
	sniffer->has_warned = true;
}

unsigned int sniffer_receive(struct sniffer *sniffer, struct link *link, struct frame *frames,
			     unsigned int max)
{
	unsigned int count = 0;

	while (count < max && (sniffer_has_more(sniffer) || fetch(sniffer)) &&
	       link_reserve(link, &frames[count], 1)) {
		struct frame *frame = &frames[count++];

		if (sniffer_has_more(sniffer))
			frame->len = offload_next(&sniffer->job, frame->data);
		else
			warn_of_loss(sniffer, link);
	}
	return count;
}
