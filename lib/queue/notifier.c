/* SPDX-License-Identifier: BSD-3-Clause */
#include "queue/notifier.h"

void event_source_init(struct event_source *source, struct notifier *notifier, void *object)
{
	*source = (struct event_source){ notifier, object };
}

void event_source_fini(struct event_source *source)
{
	(void)source;
}

void event_raise(struct event_source *source, enum dpv_event_type type)
{
	(void)source;
	(void)type;
}
