/* SPDX-License-Identifier: BSD-3-Clause */
#include "queue/mailbox.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "util/error.h"

int mailbox_init(struct mailbox *mailbox)
{
	*mailbox = (struct mailbox){ .lock = PTHREAD_MUTEX_INITIALIZER,
				     .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
	TAILQ_INIT(&mailbox->notices);
	if (mailbox->fd < 0)
		return fail(errno, "cannot make a descriptor for events: %s", strerror(errno));
	return 0;
}

void mailbox_fini(struct mailbox *mailbox)
{
	close(mailbox->fd);
	pthread_mutex_destroy(&mailbox->lock);
}

void mailbox_post(struct mailbox *mailbox, struct notice *notice)
{
	if (notice->posted)
		return;
	notice->posted = true;
	TAILQ_INSERT_TAIL(&mailbox->notices, notice, entry);
	mailbox->has_mail = true;
	/* Even if it is readable already, for the sake of an edge-triggered epoll. */
	eventfd_write(mailbox->fd, 1);
}

void mailbox_remove(struct mailbox *mailbox, struct notice *notice)
{
	eventfd_t ignored;

	if (!notice->posted)
		return;
	notice->posted = false;
	TAILQ_REMOVE(&mailbox->notices, notice, entry);
	if (TAILQ_EMPTY(&mailbox->notices)) {
		mailbox->has_mail = false;
		eventfd_read(mailbox->fd, &ignored);
	}
}

void mailbox_requeue(struct mailbox *mailbox, struct notice *notice)
{
	TAILQ_REMOVE(&mailbox->notices, notice, entry);
	TAILQ_INSERT_TAIL(&mailbox->notices, notice, entry);
}
