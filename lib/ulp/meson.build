# These see the public API alone.
ulp_common = static_library('dpverbs-ulp', 'common/allow.c', 'common/base.c', 'common/pump.c',
  dependencies: [dpverbs_dep, threads],
  pic: true)
ulp_dep = declare_dependency(link_with: ulp_common,
  include_directories: include_directories('.'),
  dependencies: [dpverbs_dep, threads])

ulp_libraries = {}
subdir('disk')
subdir('net')

foreach name, part : ulp_libraries
  exports = meson.current_source_dir() / name / name + '.map'
  shared = shared_library('dpverbs-' + name, part['sources'],
    c_args: ['-fno-plt', '-fno-semantic-interposition'],
    dependencies: [ulp_dep, part['deps']],
    link_args: '-Wl,--version-script=' + exports,
    link_depends: exports,
    soversion: soversion,
    install: true,
    install_rpath: '$ORIGIN')
  dep = declare_dependency(link_with: shared, dependencies: dpverbs_dep)

  # disk_dep and net_dep.
  set_variable(name + '_dep', dep)
  public_libraries += {'dpverbs-' + name: part + {
    'headers': [name + '.h'],
    'requires': ['dpverbs'],
    'shared': shared,
    'dep': dep,
    'objects': [shared.extract_all_objects(recursive: false), ulp_common],
  }}
endforeach
