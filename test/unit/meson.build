unit_sources = files(
  'fixture.c',
  'icrc.c',
  'operations.c',
)

test('unit', executable('unit', unit_sources, dependencies: [core_dep, criterion]), timeout: 600)
