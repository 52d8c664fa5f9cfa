/* SPDX-License-Identifier: BSD-3-Clause */
/* The event loops of net and disk, turned by the script in place of their threads. */
#ifndef FUZZ_PUMPS_H
#define FUZZ_PUMPS_H

#include <stdbool.h>

/* Give each a turn. Returns whether any had an event. */
bool pumps_turn(void);

/* A notice callback for either library. */
void take_notice(void *context, const char *sentence);

/* rig.c, apart from rig.h because the two libraries' headers do not mix. */

/* Let the network act, or once the script is over let time pass: but not for ever. */
void rig_wait(void);

#endif
