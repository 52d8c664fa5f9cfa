# Only the headers of rdma-core are needed. Its libraries are the program's to link.
rdma_headers = []
foreach name : ['libibverbs', 'librdmacm']
  rdma_library = dependency(name, include_type: 'system',
    required: get_option('compat').disable_auto_if(meson.is_subproject()))
  has_compat = rdma_library.found()
  if not has_compat
    subdir_done()
  endif
  rdma_headers += rdma_library.partial_dependency(compile_args: true)
endforeach

compat_sources = files(
  'cm/addrinfo.c',
  'cm/address.c',
  'cm/connect.c',
  'cm/endpoint.c',
  'cm/events.c',
  'cm/id.c',
  'cm/multicast.c',
  'cm/qp.c',
  'event_queue.c',
  'object.c',
  'process.c',
  'verbs/ah.c',
  'verbs/async.c',
  'verbs/context.c',
  'verbs/cq.c',
  'verbs/domains.c',
  'verbs/flow.c',
  'verbs/mr.c',
  'verbs/multicast.c',
  'verbs/poll.c',
  'verbs/post.c',
  'verbs/qp.c',
  'verbs/qp_attr.c',
  'verbs/query.c',
  'verbs/srq.c',
  'verbs/unsupported.c',
  'verbs/wr.c',
)

compat_dir = get_option('libdir') / 'dpverbs'
compat_map = meson.current_source_dir() / 'compat.map'
libcompat = shared_module('dpverbs-compat', compat_sources,
  c_args: ['-fno-plt', '-fno-semantic-interposition'],
  dependencies: [ulp_dep, rdma_headers],
  # Its calls to its own exports must not come back through the preloaded library.
  link_args: ['-Wl,--version-script=' + compat_map, '-Wl,-Bsymbolic'],
  link_depends: compat_map,
  install: true,
  install_dir: compat_dir,
  install_rpath: '$ORIGIN/..')

libpreload = shared_library('dpverbs-preload',
  'preload/disguise.c', 'preload/libraries.c', 'preload/route.c',
  gnu_symbol_visibility: 'hidden',
  dependencies: [rdma_headers, dependency('dl')],
  install: true,
  install_dir: compat_dir)

programs += [libcompat, libpreload]
