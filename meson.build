project('dpverbs', 'c',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>= 1.0',
  default_options: [
    'c_std=c11',
    'warning_level=2',
    'optimization=3',
    'debug=true',
    'default_library=both',
    # The path of a packet crosses many small files.
    'b_lto=true',
  ])

cc = meson.get_compiler('c')

add_project_arguments('-D_GNU_SOURCE', '-DDPV_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments('-Wshadow', '-Wmissing-prototypes', '-Wstrict-prototypes',
    '-Wformat=2', '-Wundef', '-Wvla', '-Wwrite-strings'),
  language: 'c')
# A packaged DPDK asks for -march=corei7, whose tuning splits each unaligned 256-bit access in two.
add_project_arguments(cc.get_supported_arguments('-mtune=generic'), language: 'c')

dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')
threads = dependency('threads')
libm = cc.find_library('m')
public_include = include_directories('include')

# Programs must work with every later release, so this does not follow the version.
soversion = '1'
# packaging/ delivers what each folder adds here.
public_libraries = {}
programs = []

subdir('drivers')
subdir('lib')
subdir('lib/ulp')
subdir('lib/compat')
subdir('app')
subdir('packaging')

# Everything but the tests.
alias_target('product', libdpverbs, programs)

parts = {'compat': has_compat, 'disk': has_disk, 'nbdkit': has_nbdkit, 'net': has_net,
         'tools': has_tools}
summary(parts, bool_yn: true)

if get_option('tests')
  foreach name, is_built : parts
    assert(is_built, 'the tests need every part: -D@0@=enabled says what is missing'.format(name))
  endforeach
  subdir('test')
endif
