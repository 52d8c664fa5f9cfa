/* SPDX-License-Identifier: BSD-3-Clause */
/* Processes that share a device each have a slot, which is the top six bits of their numbers. */
#ifndef DPV_WIRE_SLOT_H
#define DPV_WIRE_SLOT_H

enum { SLOTS = 64, QP_SLOT_SHIFT = 18, COMM_ID_SLOT_SHIFT = 26 };

#endif
