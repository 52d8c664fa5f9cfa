lib_sources += files(
  'clock.c',
  'counters.c',
  'entropy.c',
  'error.c',
  'id_pool.c',
  'log.c',
  'map.c',
  'sockets.c',
  'thread.c',
  'timers.c',
)
