/* SPDX-License-Identifier: BSD-3-Clause */
/* What could be given to --port on this machine, found without opening anything. */
#ifndef DPV_APP_INFO_PORTS_H
#define DPV_APP_INFO_PORTS_H

struct port {
	const char *kind; /* "host", "pci", "interface" or "vdev". */
	const char *name;
	const char *driver; /* The kernel driver bound to a PCI device, or NULL. */
	const char *description;
	const char *remedy; /* NULL if nothing is known to be missing. */
};

/* The port's strings last only for the call. */
typedef void port_visitor(const struct port *port);

void ports_visit(port_visitor *visit);

#endif
