dpv_sources += files(
  'failure.c',
  'flags.c',
  'handover.c',
  'interrupt.c',
  'json.c',
  'parse.c',
  'service.c',
)
