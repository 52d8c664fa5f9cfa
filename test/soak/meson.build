talk_dep = declare_dependency(
  compile_args: ['-O1', '-fno-lto'],
  include_directories: include_directories('../support', '../../lib'),
  dependencies: dpverbs_dep)
talk = static_library('talk', 'requests.c', 'talk.c', 'verify.c', dependencies: talk_dep)

hub = executable('hub', 'hub.c', link_with: talk, dependencies: talk_dep)
alias_target('soak', hub,
  executable('visitor', 'visitor.c', link_with: talk, dependencies: talk_dep))

executable('sabotaged-hub', 'sabotage.c', objects: hub.extract_objects('hub.c'),
  link_with: talk,
  link_args: '-Wl,--wrap=dpv_post_send,--wrap=dpv_cm_accept',
  dependencies: talk_dep)
