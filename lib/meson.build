subdir('link')

lib_sources = files(
  'util/clock.c',
  'util/counters.c',
  'util/entropy.c',
  'util/error.c',
  'util/id_pool.c',
  'util/log.c',
  'util/map.c',
  'util/thread.c',
  'util/timers.c',
  'wire/build.c',
  'wire/icrc.c',
  'wire/mad.c',
  'wire/opcode.c',
  'wire/parse.c',
  'memory/keys.c',
  'memory/pages.c',
  'memory/window.c',
  'queue/completion_queue.c',
  'queue/mailbox.c',
  'queue/notifier.c',
  'queue/shared_queue.c',
  'queue/trigger.c',
  'queue/work_queue.c',
  'queue/wqe.c',
  'transport/completer.c',
  'transport/datagram.c',
  'transport/execute.c',
  'transport/qp.c',
  'transport/receives.c',
  'transport/requester.c',
  'transport/responder.c',
  'transport/response.c',
  'transport/retry.c',
  'transport/unreliable.c',
  'ip/address.c',
  'ip/arp.c',
  'ip/discovery.c',
  'ip/group.c',
  'ip/host.c',
  'ip/icmp.c',
  'ip/message.c',
  'ip/neighbour.c',
  'ip/route.c',
  'ip/solicit.c',
  'cm/event.c',
  'cm/id.c',
  'cm/port.c',
  'cm/receive.c',
  'cm/send.c',
  'cm/state.c',
  'worker/agents.c',
  'worker/cpus.c',
  'worker/crew.c',
  'worker/handover.c',
  'worker/multicast.c',
  'worker/outbox.c',
  'worker/qp.c',
  'worker/receive.c',
  'worker/role.c',
  'worker/schedule.c',
  'worker/sleep.c',
  'worker/step.c',
  'worker/thread.c',
  'worker/wait.c',
  'worker/worker.c',
  'verbs/ah.c',
  'verbs/args.c',
  'verbs/callbacks.c',
  'verbs/cm_addr.c',
  'verbs/cm_connect.c',
  'verbs/cm_events.c',
  'verbs/cm_id.c',
  'verbs/cm_qp.c',
  'verbs/config.c',
  'verbs/cq.c',
  'verbs/device.c',
  'verbs/events.c',
  'verbs/links.c',
  'verbs/mr.c',
  'verbs/multicast.c',
  'verbs/mw.c',
  'verbs/pd.c',
  'verbs/placement.c',
  'verbs/post.c',
  'verbs/post_recv.c',
  'verbs/qp.c',
  'verbs/qp_modify.c',
  'verbs/qp_rules.c',
  'verbs/query.c',
  'verbs/srq.c',
)
if host_machine.cpu_family() == 'x86_64'
  lib_sources += files('wire/icrc_avx2.c', 'wire/icrc_avx512.c')
endif

internal_include = [public_include, include_directories('.', '../drivers')]
lib_deps = [dpdk, threads, dependency('numa'), dependency('libisal')]

core = static_library('dpverbs-core', lib_sources, link_sources, driver_sources,
  c_args: ['-fno-plt', '-fno-semantic-interposition'],
  include_directories: internal_include,
  dependencies: lib_deps,
  pic: true)

# For tests that reach below the public API.
core_dep = declare_dependency(link_with: core, include_directories: internal_include,
  dependencies: lib_deps)

version_script = meson.current_source_dir() / 'dpverbs.map'
libdpverbs = shared_library('dpverbs',
  link_whole: core,
  # This also reaches the pkg-config file for use from the build folder.
  include_directories: public_include,
  dependencies: lib_deps,
  # EAL's threads outlive any device, so the library must never be unloaded.
  link_args: ['-Wl,--version-script=' + version_script, '-Wl,-z,nodelete'],
  link_depends: version_script,
  version: meson.project_version(),
  install: true)

dpverbs_dep = declare_dependency(link_with: libdpverbs, include_directories: public_include)

install_headers('../include/dpverbs/cm.h', '../include/dpverbs/verbs.h', subdir: 'dpverbs')
import('pkgconfig').generate(name: 'dpverbs',
  description: 'RDMA verbs over DPDK, with RoCEv2 on the wire',
  libraries: libdpverbs)
