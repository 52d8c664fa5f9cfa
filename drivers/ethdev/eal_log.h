/* SPDX-License-Identifier: BSD-3-Clause */
/* What DPDK prints, turned into log lines and into the causes in our own sentences. */
#ifndef DPV_ETHDEV_EAL_LOG_H
#define DPV_ETHDEV_EAL_LOG_H

/* Route DPDK's log to ours. Only for an EAL that we start. Returns 0 or fail(). */
int eal_log_take_over(void);

/* In between, what this thread prints on stdout and stderr goes to the log as well. */
void eal_log_divert_stdio(void);
void eal_log_restore_stdio(void);

/* DPDK's first error on this thread since eal_log_forget(), or else error's text. */
const char *eal_log_cause(int error);
void eal_log_forget(void);

#endif
