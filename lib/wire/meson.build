lib_sources += files(
  'build.c',
  'icrc.c',
  'mad.c',
  'opcode.c',
  'parse.c',
)
if host_machine.cpu_family() == 'x86_64'
  lib_sources += files('icrc_avx2.c', 'icrc_avx512.c', 'icrc_pclmul.c')
endif
