cm_sources = files(
  'calls.c',
  'loss.c',
  'net.c',
  'scale.c',
  'services.c',
  'side.c',
  'srd.c',
  'threads.c',
)

test('cm', executable('cm', cm_sources, dependencies: fixture_dep), timeout: 600)
