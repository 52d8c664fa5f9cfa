/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains. */
#include <stdlib.h>

#include "verbs/args.h"
#include "verbs/objects.h"

struct dpv_pd *dpv_alloc_pd(struct dpv_device *device)
{
	struct dpv_pd *pd;

	if (MISSING(device) || is_inherited(device))
		return NULL;
	pd = malloc(sizeof(*pd));
	if (!pd)
		return fail_null(ENOMEM, "there is no memory for a protection domain");
	*pd = (struct dpv_pd){ .device = device };
	device_add_user(device);
	return pd;
}

int dpv_dealloc_pd(struct dpv_pd *pd)
{
	uint32_t users;

	if (MISSING(pd))
		return -EINVAL;
	if (is_inherited(pd->device))
		return 0;
	users = device_remove_user(pd->device, &pd->users);
	if (users)
		return fail(EBUSY,
			    "the protection domain still has %u regions, windows, QPs, SRQs and "
			    "address handles",
			    users);
	free(pd);
	return 0;
}
