/* SPDX-License-Identifier: BSD-3-Clause */
#include "info/ports.h"

#include <glob.h>
#include <limits.h>
#include <net/if.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/capability.h>

#include "cli/util.h"

#define PCI_DEVICES       "/sys/bus/pci/devices"
#define PCI_CLASS_NETWORK "0x02"

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !syscall(SYS_capget, &header, data) &&
	       (data[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

/* The first line of a file in a folder, or "". */
static void read_line(const char *folder, const char *name, char *line, int size)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	file = fopen(path, "re");
	if (!file || !fgets(line, size, file))
		*line = '\0';
	line[strcspn(line, "\n")] = '\0';
	if (file)
		fclose(file);
}

/* The last part of the path that a link in a folder points to, or NULL. */
static const char *read_link(const char *folder, const char *name, char target[PATH_MAX])
{
	char path[PATH_MAX];
	ssize_t length;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	length = readlink(path, target, PATH_MAX - 1);
	if (length < 0)
		return NULL;
	target[length] = '\0';
	return basename(target);
}

/* Drivers that hand a NIC to user space, and those that share it. */
static bool suits_dpdk(const char *driver)
{
	static const char *const drivers[] = { "vfio-pci", "uio_pci_generic", "igb_uio",
					       "mlx4_core", "mlx5_core" };

	for (size_t i = 0; driver && i < ARRAY_SIZE(drivers); i++)
		if (!strcmp(driver, drivers[i]))
			return true;
	return false;
}

static void visit_pci_device(port_visitor *visit, const char *folder)
{
	char class[16], vendor[16], device[16], target[PATH_MAX], description[128], remedy[160];
	struct port port = { .kind = "pci", .name = basename(folder), .description = description };

	read_line(folder, "class", class, sizeof(class));
	if (strncmp(class, PCI_CLASS_NETWORK, strlen(PCI_CLASS_NETWORK)) != 0)
		return;
	read_line(folder, "vendor", vendor, sizeof(vendor));
	read_line(folder, "device", device, sizeof(device));
	port.driver = read_link(folder, "driver", target);
	snprintf(description, sizeof(description), "NIC %s:%s, bound to %.64s", vendor, device,
		 port.driver ? port.driver : "no driver");
	snprintf(remedy, sizeof(remedy),
		 "if the kernel can spare it: modprobe vfio-pci; dpdk-devbind.py -b vfio-pci %s",
		 port.name);
	port.remedy = suits_dpdk(port.driver) ? NULL : remedy;
	visit(&port);
}

static void visit_pci(port_visitor *visit)
{
	glob_t found;

	if (glob(PCI_DEVICES "/*", 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		visit_pci_device(visit, found.gl_pathv[i]);
	globfree(&found);
}

static void visit_interface(port_visitor *visit, int fd, const char *name)
{
	char description[64], bring_up[64];
	struct port port = { .kind = "interface", .name = name, .description = description };
	struct ifreq flags = { 0 }, mtu;

	snprintf(flags.ifr_name, sizeof(flags.ifr_name), "%s", name);
	mtu = flags;
	if (ioctl(fd, SIOCGIFFLAGS, &flags) || ioctl(fd, SIOCGIFMTU, &mtu) ||
	    (flags.ifr_flags & IFF_LOOPBACK))
		return;
	snprintf(description, sizeof(description), "MTU %d, through af_packet", mtu.ifr_mtu);
	snprintf(bring_up, sizeof(bring_up), "ip link set %s up", name);
	if (!(flags.ifr_flags & IFF_UP))
		port.remedy = bring_up;
	else if (!has_capability(CAP_NET_RAW))
		port.remedy = "run as root, or with CAP_NET_RAW";
	visit(&port);
}

/* Not from sysfs, which shows the network namespace that mounted it and not ours. */
static void visit_interfaces(port_visitor *visit)
{
	struct if_nameindex *all = if_nameindex();
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	for (struct if_nameindex *each = all; each && each->if_name; each++)
		visit_interface(visit, fd, each->if_name);
	if (fd >= 0)
		close(fd);
	if (all)
		if_freenameindex(all);
}

static const char *tap_remedy(void)
{
	if (access("/dev/net/tun", R_OK | W_OK))
		return "modprobe tun, and allow access to /dev/net/tun";
	return has_capability(CAP_NET_ADMIN) ? NULL : "run as root, or under 'unshare -Urn'";
}

static void visit_vdevs(port_visitor *visit)
{
	const struct port vdevs[] = {
		{ "vdev", "net_memif0", NULL,
		  "to another process; add ,role=server|client,socket=NAME", NULL },
		{ "vdev", "net_tap0", NULL, "to the kernel's stack; add ,iface=NAME",
		  tap_remedy() },
		{ "vdev", "net_ring0", NULL, "back to itself", NULL },
		{ "vdev", "net_null0", NULL, "to nowhere", NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(vdevs); i++)
		visit(&vdevs[i]);
}

void ports_visit(port_visitor *visit)
{
	visit(&(struct port){ .kind = "host",
			      .name = "host",
			      .description = "between this user's processes (the default)" });
	visit_pci(visit);
	visit_interfaces(visit);
	visit_vdevs(visit);
}
