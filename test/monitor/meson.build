test('monitor', executable('monitor', 'counters.c', 'dump.c', 'failures.c', 'visits.c', 'waits.c',
  'reading.c',
  include_directories: '..',
  dependencies: fixture_dep))

executable('patient', 'patient.c', dependencies: dpverbs_dep)
