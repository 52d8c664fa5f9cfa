test('link-wrappers', executable('link-wrappers',
  'capture.c', 'fake.c', 'faults.c', 'frames.c', 'host.c', 'loopback.c', 'offload.c',
  dependencies: [core_dep, criterion]))

link_peer = executable('link-peer', 'frames.c', 'peer.c', dependencies: core_dep)

test('link-ports', executable('link-ports',
  'adoption.c', 'af_packet.c', 'eal.c', 'frames.c', 'machine.c', 'main.c', 'memif.c', 'memif_limits.c', 'naming.c',
  'null.c', 'ports.c', 'ring.c', 'tap.c', 'telemetry.c',
  c_args: '-DPEER_PROGRAM="@0@"'.format(link_peer.full_path()),
  dependencies: [fixture_dep, cc.find_library('rte_net_ring')]),
  depends: link_peer,
  timeout: 300)
