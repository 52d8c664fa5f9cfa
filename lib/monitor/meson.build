lib_sources += files(
  'monitor.c',
  'report.c',
  'requests.c',
  'server.c',
  'telemetry.c',
)
