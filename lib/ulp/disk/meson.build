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

disk_map = meson.current_source_dir() / 'disk.map'
libdisk = shared_library('dpverbs-disk', disk_sources,
  c_args: ['-fno-plt', '-fno-semantic-interposition'],
  dependencies: [ulp_dep, liburing],
  link_args: '-Wl,--version-script=' + disk_map,
  link_depends: disk_map,
  soversion: soversion,
  install: true,
  install_rpath: '$ORIGIN')

disk_dep = declare_dependency(link_with: libdisk, dependencies: dpverbs_dep)

public_libraries += {'dpverbs-disk': {
  'description': 'SCSI storage over dpverbs queue pairs',
  'headers': ['disk.h'],
  'requires': ['dpverbs'],
  'shared': libdisk,
  'dep': disk_dep,
  'objects': [libdisk.extract_all_objects(recursive: false), ulp_common],
  'deps': liburing,
  'packages': ['liburing'],
}}
