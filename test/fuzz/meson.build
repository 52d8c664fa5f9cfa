fuzz_sources = files(
  'cm.c',
  'disk.c',
  'ends.c',
  'flags.c',
  'grants.c',
  'guard.c',
  'host.c',
  'ip.c',
  'machine.c',
  'main.c',
  'mend.c',
  'net.c',
  'nic.c',
  'options.c',
  'pumps.c',
  'rig.c',
  'script.c',
  'service.c',
  'specimen.c',
  'storage.c',
  'subnets.c',
  'tamper.c',
  'tickets.c',
  'wire.c',
  'work.c',
)

fuzz_dep = declare_dependency(dependencies: lib_deps,
  include_directories: [internal_include, include_directories('../../app', '../../lib/ulp')])

# Coverage of the harness would lead nowhere, but the parser's target has inline code to test.
harness = [
  static_library('harness', fuzz_sources, c_args: '-fno-sanitize=all', dependencies: fuzz_dep,
    build_by_default: false),
  static_library('harness-checked', 'parser.c', dependencies: fuzz_dep, build_by_default: false),
]

# Only fuzz.py's build, with clang, makes the program. The others list the sources for lint.
if '-fsanitize=fuzzer-no-link' not in get_option('c_args')
  subdir_done()
endif

# DPDK ports are left out, but for their parsers. They are slow to compile, and none is opened.
fuzzed = files('../../app/cli/flags.c', '../../app/cli/parse.c', '../../app/perf/options.c',
  '../../drivers/ethdev/devargs.c', '../../drivers/ethdev/eal_args.c')
foreach source : lib_sources + driver_sources
  fuzzed += '@0@'.format(source).contains('ethdev') ? [] : source
endforeach
protocols = files('../../lib/ulp/common/allow.c', '../../lib/ulp/common/base.c',
  '../../lib/ulp/common/pump.c')
foreach source : disk_sources + net_sources
  protocols += '@0@'.format(source).contains('ethdev') ? [] : source
endforeach

# The library has a function of the same name.
harness += static_library('protocols', protocols, c_args: '-Dthread_start=ulp_thread_start',
  dependencies: fuzz_dep)

fuzz_link_args = ['-fsanitize=fuzzer', '-no-pie']
foreach name : [
  'arc4random', 'arc4random_buf', 'calloc', 'clock_now', 'free', 'pages_alloc', 'pages_free',
  'host_open',
  'dpv_create_cq', 'pthread_cond_wait', 'pump_start', 'pump_stop', 'random_id', 'time_now',
  'fdatasync', 'image_try_read', 'io_engine_start', 'io_engine_submit', 'loss_mark',
  'loss_mark_change',
  'eal_folder_make', 'ethdev_open', 'failure_set', 'getaddrinfo', 'getpwnam_r', 'pci_sysfs_folder',
]
  fuzz_link_args += '-Wl,--wrap=' + name
endforeach

executable('fuzz', fuzzed,
  link_whole: harness,
  link_args: fuzz_link_args,
  dependencies: [fuzz_dep, dependency('liburing')])
