shared_module('sabotage', 'sabotage.c',
  include_directories: public_include,
  dependencies: dependency('dl'))
