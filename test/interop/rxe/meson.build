# A sanitizer's runtime is too much for the emulated guest, which runs this same binary.
executable('peer', 'peer/main.c', 'peer/pair.c', 'peer/batch.c', 'peer/cm.c', '../line.c',
  include_directories: include_directories('..'),
  dependencies: [dependency('libibverbs'), dependency('librdmacm')],
  override_options: ['b_sanitize=none', 'b_lto=false'])

executable('reopen', 'reopen.c', '../line.c',
  include_directories: include_directories('..', '../../support'),
  dependencies: dpverbs_dep)
