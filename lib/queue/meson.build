lib_sources += files(
  'completion_queue.c',
  'mailbox.c',
  'names.c',
  'notifier.c',
  'shared_queue.c',
  'trigger.c',
  'work_queue.c',
  'wqe.c',
)
