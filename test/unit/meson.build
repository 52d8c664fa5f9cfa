unit_sources = files(
  'addresses.c',
  'containers.c',
  'datagrams.c',
  'device.c',
  'draining.c',
  'errors.c',
  'icrc.c',
  'memory.c',
  'multicast.c',
  'operations.c',
  'placement.c',
  'ports.c',
  'progress.c',
  'races.c',
  'regions.c',
  'shared_queues.c',
  'states.c',
  'transitions.c',
  'unreliable.c',
  'unresolved.c',
  'windows.c',
  'workers.c',
)

test('unit', executable('unit', unit_sources, 'fixture.c',
  dependencies: [core_dep, criterion, cc.find_library('rte_net_ring')]), timeout: 600)
test('hugepages', executable('hugepages', 'hugepages.c', 'fixture.c',
  dependencies: [core_dep, criterion]), is_parallel: false)
