dpv_sources += files(
  'command.c',
  'facts.c',
  'json.c',
  'ports.c',
  'text.c',
)
