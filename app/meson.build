has_nbdkit = false
has_tools = (get_option('tools').disable_auto_if(meson.is_subproject())
  .require(has_disk and has_net, error_message: 'dpv needs the parts disk and net').allowed())
if not has_tools
  subdir_done()
endif

dpv_sources = files('main.c')
dpv_deps = [dpverbs_dep, dependency('dl')]

foreach folder : ['cli', 'disk', 'info', 'net', 'perf', 'run', 'share', 'top']
  subdir(folder)
endforeach

# Meson keeps a folder relative unless it lies outside the prefix.
dpv_rpath = get_option('prefix') / get_option('libdir')
if not get_option('bindir').startswith('/') and not get_option('libdir').startswith('/')
  dpv_rpath = '$ORIGIN'
  foreach level : get_option('bindir').split('/')
    dpv_rpath = dpv_rpath / '..'
  endforeach
  dpv_rpath = dpv_rpath / get_option('libdir')
endif

dpv = executable('dpv', dpv_sources,
  dependencies: dpv_deps,
  install: true,
  install_rpath: dpv_rpath)
programs += dpv

subdir('examples')
subdir('manual')

install_data('../contrib/wireshark/dpverbs.lua', install_dir: get_option('datadir') / 'dpverbs')
