/* SPDX-License-Identifier: BSD-3-Clause */
/* Signals that ask us to stop are put off until the peer is gone and the capture is whole. */
#ifndef DPV_APP_CLI_INTERRUPT_H
#define DPV_APP_CLI_INTERRUPT_H

#include <stdbool.h>

/* The longest wait, since a signal that comes just before one or to another thread is missed. */
#define WAIT_MS 250

/* A second signal of the same kind ends the process at once. */
void interrupt_catch(void);

/* fail() if a signal has come. */
int interrupt_check(void);

/* Whether a signal has come, for a command whose normal end that is. It is then forgotten. */
bool interrupt_take(void);

/* Die of the signal that came, if any, so that a calling shell stops too. */
void interrupt_pass_on(void);

#endif
