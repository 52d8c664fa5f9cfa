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

ulp_libraries += {'net': {
  'description': 'Ethernet over dpverbs queue pairs',
  'sources': net_sources,
  'deps': [dpdk, ring_driver],
  'packages': ['libdpdk'],
  'flags': ['-lrte_bus_vdev', '-lrte_net_ring'],
}}
