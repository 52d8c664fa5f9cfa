lib_sources += files(
  'keys.c',
  'pages.c',
  'window.c',
)
