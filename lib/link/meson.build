lib_sources += files(
  'backlog.c',
  'capture.c',
  'capture_file.c',
  'faults.c',
  'faults_parse.c',
  'link.c',
  'loopback.c',
  'pcapng.c',
  'share.c',
  'wrapper.c',
)
