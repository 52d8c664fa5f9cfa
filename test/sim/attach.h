/* SPDX-License-Identifier: BSD-3-Clause */
/* The one step below the public API, apart so that the model never sees the library's types. */
#ifndef SIM_ATTACH_H
#define SIM_ATTACH_H

#include <dpverbs/verbs.h>

struct link;

/* Open a device on a link and on virtual time. It moves only when it is called. */
struct dpv_device *attach_device(struct link *link, const union dpv_gid *gid);

#endif
