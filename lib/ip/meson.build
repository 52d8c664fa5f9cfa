lib_sources += files(
  'address.c',
  'arp.c',
  'discovery.c',
  'group.c',
  'host.c',
  'icmp.c',
  'message.c',
  'neighbour.c',
  'route.c',
  'solicit.c',
)
