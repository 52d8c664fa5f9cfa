dpv_sources += files(
  'actions.c',
  'command.c',
  'json.c',
  'process.c',
  'prometheus.c',
  'sample.c',
  'table.c',
)
