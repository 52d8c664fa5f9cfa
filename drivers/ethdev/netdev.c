/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/netdev.h"

#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

int netdev_ioctl(const char *name, unsigned long request, struct ifreq *ifr)
{
	int fd, error;

	if (snprintf(ifr->ifr_name, sizeof(ifr->ifr_name), "%s", name) >= IFNAMSIZ)
		return -ENODEV;
	fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	error = ioctl(fd, request, ifr) ? -errno : 0;
	close(fd);
	return error;
}

bool netdev_is_running(const char *name)
{
	struct ifreq ifr = { 0 };

	return netdev_ioctl(name, SIOCGIFFLAGS, &ifr) == 0 && (ifr.ifr_flags & IFF_RUNNING);
}
