events_sources = files(
  'async.c',
  'callbacks.c',
  'channels.c',
  'resize.c',
  'rig.c',
  'round_trips.c',
  'trigger.c',
  'waiting.c',
)

test('events', executable('events', events_sources, dependencies: fixture_dep), timeout: 600)

executable('stress', 'stress.c', 'stress_ends.c', 'stress_services.c', dependencies: core_dep)
