subdir('link')

lib_sources = files(
  'util/clock.c',
  'util/counters.c',
  'util/error.c',
  'util/log.c',
  'util/thread.c',
)

internal_include = [public_include, include_directories('.', '../drivers')]
lib_deps = [dpdk, threads, dependency('numa'), dependency('libisal')]

core = static_library('dpverbs-core', lib_sources, link_sources, driver_sources,
  c_args: '-fno-semantic-interposition',
  include_directories: internal_include,
  dependencies: lib_deps,
  pic: true)

# For tests that reach below the public API.
core_dep = declare_dependency(link_with: core, include_directories: internal_include,
  dependencies: lib_deps)

version_script = meson.current_source_dir() / 'dpverbs.map'
libdpverbs = shared_library('dpverbs',
  link_whole: core,
  dependencies: lib_deps,
  # EAL's threads outlive any device, so the library must never be unloaded.
  link_args: ['-Wl,--version-script=' + version_script, '-Wl,-z,nodelete'],
  link_depends: version_script,
  version: meson.project_version(),
  install: true)

dpverbs_dep = declare_dependency(link_with: libdpverbs, include_directories: public_include)

install_headers('../include/dpverbs/verbs.h', subdir: 'dpverbs')
import('pkgconfig').generate(name: 'dpverbs',
  description: 'RDMA verbs over DPDK, with RoCEv2 on the wire',
  libraries: libdpverbs)
