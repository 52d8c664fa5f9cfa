driver_sources = files('host/host.c')
