driver_sources = files()
