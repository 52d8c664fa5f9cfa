lib_sources += files(
  'event.c',
  'id.c',
  'port.c',
  'receive.c',
  'send.c',
  'state.c',
)
