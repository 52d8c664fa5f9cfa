/* SPDX-License-Identifier: BSD-3-Clause */
/* A private network namespace, which goes with its interfaces when its last process does. */
#ifndef DPV_APP_PERF_NETNS_H
#define DPV_APP_PERF_NETNS_H

/* Move there. The process must still have only one thread. */
int netns_enter(void);

int netns_add_bridge(const char *name);
int netns_add_veth(const char *name, const char *peer_name, unsigned int mtu);
int netns_join_bridge(const char *name, const char *bridge);

#endif
