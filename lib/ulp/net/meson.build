ring_driver = []
foreach name : ['rte_bus_vdev', 'rte_net_ring']
  ring_driver += cc.find_library(name, dirs: dpdk.get_variable('libdir'),
    required: get_option('net'))
endforeach
has_net = ring_driver[0].found() and ring_driver[1].found()
if not has_net
  subdir_done()
endif

net_sources = files(
  'controller.c',
  'controller_hosts.c',
  'controller_talk.c',
  'ethdev.c',
  'host.c',
  'host_connection.c',
  'host_talk.c',
  'lane.c',
  'peer.c',
  'switch.c',
  'uplink.c',
)

net_map = meson.current_source_dir() / 'net.map'
libnet = shared_library('dpverbs-net', net_sources,
  c_args: ['-fno-plt', '-fno-semantic-interposition'],
  dependencies: [ulp_dep, dpdk, ring_driver],
  link_args: '-Wl,--version-script=' + net_map,
  link_depends: net_map,
  soversion: soversion,
  install: true,
  install_rpath: '$ORIGIN')

net_dep = declare_dependency(link_with: libnet, dependencies: dpverbs_dep)

public_libraries += {'dpverbs-net': {
  'description': 'Ethernet over dpverbs queue pairs',
  'headers': ['net.h'],
  'requires': ['dpverbs'],
  'shared': libnet,
  'dep': net_dep,
  'objects': [libnet.extract_all_objects(recursive: false), ulp_common],
  'deps': [dpdk, ring_driver],
  'packages': ['libdpdk'],
  'flags': ['-lrte_bus_vdev', '-lrte_net_ring'],
}}
