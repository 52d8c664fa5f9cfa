link_sources = files()
