dpv_sources = files('main.c')
dpv_deps = [dpverbs_dep, dependency('dl')]
programs = [libcompat, libpreload]

foreach folder : ['cli', 'disk', 'info', 'net', 'perf', 'run', 'share', 'top']
  subdir(folder)
endforeach

dpv = executable('dpv', dpv_sources, dependencies: dpv_deps, install: true)
programs += dpv

subdir('examples')

# Everything but the tests.
alias_target('product', programs)
