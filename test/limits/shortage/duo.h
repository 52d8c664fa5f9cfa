/* SPDX-License-Identifier: BSD-3-Clause */
/* Two devices of a host link that one thread drives, made and used by calls that may be refused. */
#ifndef TEST_LIMITS_DUO_H
#define TEST_LIMITS_DUO_H

#include "sweep.h"

/* A lost frame is then soon sent again. */
enum { SHORT_TIMEOUT = 10, BYTES = 32768 };

extern struct dpv_device *duo[2];

void duo_open(struct dpv_device_config config);
/* Nothing is refused to the devices as they open, nor any buffer: one sweep of those is enough. */
void duo_open_spared(enum dpv_progress_mode progress, const char *faults);
void duo_close(void);
void duo_run(void);

/* All of an end but its QP, which is then made from the result. */
struct dpv_qp_init_attr end_prepare(struct end *end, struct dpv_device *device,
				    enum dpv_qp_type type);

/* Each operation that the service has, with its bytes checked. */
void exchange(struct end *from, struct end *to);

#endif
