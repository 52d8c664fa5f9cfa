dpv_sources += files('command.c')
