executable('member', 'member.c', 'echo.c', '../../interop/line.c',
  include_directories: include_directories('../../interop'),
  dependencies: [dpverbs_dep, dependency('threads')])
