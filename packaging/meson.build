# For each public library: its headers, static archive, pkg-config files and meson dependency.
pkgconfig = import('pkgconfig')
kind = get_option('default_library')

if kind != 'shared'
  archive_command = [find_program('archive'), '@OUTPUT@', find_program('ar'),
                     find_program('objcopy'), cc.cmd_array()]
  if get_option('b_lto')
    archive_command += cc.get_id() == 'gcc' ? ['-flto=auto', '-flinker-output=nolto-rel'] : '-flto'
  endif
  archive_command += ['-Wl,--whole-archive', '@INPUT@', '-Wl,--no-whole-archive']

  # Requires.private would give every program DPDK's compiler flags, and a static link a second
  # copy of DPDK. So the shared libraries that an archive needs are spelled out.
  search_path = environment()
  search_path.prepend('PKG_CONFIG_PATH', dpdk.get_variable('pcfiledir'),
    get_option('pkg_config_path'))
  ask_libs = [find_program('pkg-config', 'pkgconf'), '--libs']
endif

foreach name, library : public_libraries
  requires = library.get('requires', [])
  dep = library['dep']
  static_flags = []

  foreach header : library['headers']
    install_headers('../include/dpverbs' / header, subdir: 'dpverbs')
  endforeach

  if kind != 'shared'
    archive = custom_target(output: 'lib@0@.a'.format(name),
      input: library['objects'],
      command: archive_command,
      install: true,
      install_dir: get_option('libdir'))
    static_flags = ['-l:lib@0@.a'.format(name), '-Wl,--as-needed', library.get('flags', []),
      run_command(ask_libs, library['packages'], env: search_path, check: true).stdout().split(),
      '-pthread']
  endif
  if kind == 'static'
    dep = declare_dependency(link_with: archive,
      include_directories: public_include,
      dependencies: [library['deps'], requires.length() > 0 ? dependency(requires[0]) : []])
  endif
  meson.override_dependency(name, dep)

  # As with DPDK's own, a second file lets --static put the archive before the shared library.
  pkgconfig.generate(name: name + '-shared',
    description: 'A part of @0@.pc, which is the one to ask for'.format(name),
    libraries: ['-Wl,--as-needed', library['shared']])
  pkgconfig.generate(name: name,
    description: library['description'],
    requires: [requires, name + '-shared'],
    libraries_private: static_flags)
endforeach
