test('limits', executable('limits',
  'addresses.c', 'api.c', 'connections.c', 'flood.c', 'host_link.c', 'transport.c',
  c_args: '-DLIMITS_PAGE="@0@"'.format(meson.project_source_root() / 'doc/limits.md'),
  dependencies: two_hosts_dep), timeout: 600)

# This one uses the libraries that are installed, and so has its own copy of the fixture.
allocators = static_library('allocators', 'shortage/allocators.c',
  c_args: ['-O1', '-fno-lto', '-fno-sanitize=all', '-fno-builtin', '-foptimize-sibling-calls'],
  dependencies: dpdk)
test('shortage', executable('test-shortage',
  '../unit/fixture.c', 'shortage/controllers.c', 'shortage/duo.c', 'shortage/objects.c',
  'shortage/services.c', 'shortage/sweep.c',
  c_args: ['-O1', '-fno-lto'],
  include_directories: include_directories('../../lib'),
  link_whole: allocators,
  dependencies: [net_dep, disk_dep, criterion, dpdk],
  export_dynamic: true), timeout: 600)
