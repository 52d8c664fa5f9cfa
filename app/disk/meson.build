dpv_sources += files('attach.c', 'command.c', 'nbdkit.c', 'serve.c', 'socket.c')
dpv_deps += disk_dep

nbdkit = dependency('nbdkit', version: '>= 1.32', required: get_option('nbdkit'))
has_nbdkit = nbdkit.found()
if not has_nbdkit
  subdir_done()
endif

# nbdkit.c looks for it here and in install_dir.
nbdkit_plugin = shared_module('nbdkit-dpverbs-plugin', 'plugin/host.c', 'plugin/nbd.c',
  name_prefix: '',
  gnu_symbol_visibility: 'hidden',
  dependencies: [disk_dep, nbdkit],
  install: true,
  install_dir: get_option('libdir') / 'nbdkit/plugins',
  install_rpath: '$ORIGIN/../..')
programs += nbdkit_plugin
