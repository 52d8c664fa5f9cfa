install_data('completion.bash',
  rename: 'dpv',
  install_dir: get_option('datadir') / 'bash-completion/completions')

if meson.can_run_host_binaries()
  custom_target(output: 'dpv.1',
    input: 'dpv.1.in',
    command: [import('python').find_installation(), files('page.py'), dpv, '@INPUT@'],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1')
endif
