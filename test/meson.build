criterion = dependency('criterion', include_type: 'system')

subdir('unit')
subdir('events')
subdir('link')
subdir('sim')
subdir('e2e')
subdir('interop')
subdir('bench')
