two_hosts_dep = declare_dependency(
  link_with: static_library('two-hosts', 'net.c', 'side.c', dependencies: [core_dep, criterion]),
  dependencies: fixture_dep)

cm_sources = files(
  'calls.c',
  'loss.c',
  'scale.c',
  'services.c',
  'srd.c',
  'threads.c',
)

test('cm', executable('cm', cm_sources, dependencies: two_hosts_dep), timeout: 600)
