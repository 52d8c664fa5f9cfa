lib_sources = []
foreach folder : ['util', 'wire', 'memory', 'queue', 'transport', 'link', 'ip', 'cm', 'worker',
                  'monitor', 'verbs']
  subdir(folder)
endforeach

internal_include = [public_include, include_directories('.', '../drivers')]
# Later versions of DPDK use more intrinsics than this folder lets through.
if host_machine.cpu_family() == 'x86_64' and dpdk.version().version_compare('< 23')
  internal_include += include_directories('util/intrinsics')
endif
lib_deps = [dpdk, threads, dependency('numa'), dependency('libisal')]

core = static_library('dpverbs-core', lib_sources, driver_sources,
  c_args: ['-fno-plt', '-fno-semantic-interposition'],
  include_directories: internal_include,
  dependencies: lib_deps,
  pic: true)

version_script = meson.current_source_dir() / 'dpverbs.map'
libdpverbs = shared_library('dpverbs',
  link_whole: core,
  # This also reaches the pkg-config file for use from the build folder.
  include_directories: public_include,
  dependencies: lib_deps,
  # EAL's threads outlive any device, so the library must never be unloaded.
  link_args: ['-Wl,--version-script=' + version_script, '-Wl,-z,nodelete'],
  link_depends: version_script,
  soversion: soversion,
  install: true)

dpverbs_dep = declare_dependency(link_with: libdpverbs, include_directories: public_include)

public_libraries += {'dpverbs': {
  'description': 'RDMA verbs over DPDK, with RoCEv2 on the wire',
  'headers': ['cm.h', 'verbs.h'],
  'shared': libdpverbs,
  'dep': dpverbs_dep,
  'objects': core,
  'deps': lib_deps,
  'packages': ['libdpdk', 'numa', 'libisal'],
}}
