# The header in support/criterion/ stands in front of the installed one.
criterion = declare_dependency(include_directories: include_directories('support'),
  dependencies: dependency('criterion', version: '>= 2.4', include_type: 'system'))
criterion = declare_dependency(
  link_with: static_library('criterion-support', 'support/criterion.c', c_args: '-fno-lto',
    dependencies: criterion),
  dependencies: criterion)

# For tests that reach below the public API. It is shared, so that LTO runs once for all of them.
# With -fPIC they make no copies of its variables. Optimising them further costs more than it saves.
core_dep = declare_dependency(
  link_with: shared_library('dpverbs-internal', link_whole: core, dependencies: lib_deps,
    link_args: '-Wl,-z,nodelete'),
  compile_args: ['-fPIC', '-O1', '-fno-lto'],
  include_directories: internal_include,
  dependencies: lib_deps)

subdir('unit')
subdir('events')
subdir('cm')
subdir('link')
subdir('compat')
subdir('disk')
subdir('net')
subdir('sim')
subdir('e2e')
subdir('e2e/hosts')
subdir('interop')
subdir('interop/clients')
subdir('bench')
subdir('fuzz')
subdir('limits')
subdir('soak')
subdir('monitor')
