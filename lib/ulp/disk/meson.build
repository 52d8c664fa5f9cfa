liburing = dependency('liburing', required: get_option('disk'))
has_disk = liburing.found()
if not has_disk
  subdir_done()
endif

disk_sources = files(
  'channel.c',
  'controller/admit.c',
  'controller/controller.c',
  'controller/device.c',
  'controller/identity.c',
  'controller/image.c',
  'controller/image_file.c',
  'controller/io.c',
  'controller/piece.c',
  'controller/reply.c',
  'controller/session.c',
  'controller/task.c',
  'controller/uring.c',
  'host/command.c',
  'host/disk.c',
  'host/link.c',
  'host/queue.c',
  'host/submit.c',
)

ulp_libraries += {'disk': {
  'description': 'SCSI storage over dpverbs queue pairs',
  'sources': disk_sources,
  'deps': liburing,
  'packages': ['liburing'],
}}
