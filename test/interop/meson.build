puppet_sources = files(
  'puppet/cm.c',
  'puppet/device.c',
  'puppet/main.c',
  'puppet/memory.c',
  'puppet/queue.c',
  'puppet/values.c',
  'puppet/work.c',
)

executable('puppet', puppet_sources, 'line.c', dependencies: dpverbs_dep)
executable('dissect', 'dissect.c', 'line.c', dependencies: core_dep)
subdir('rxe')
