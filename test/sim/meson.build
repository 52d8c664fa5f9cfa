simulator = static_library('simulator',
  files(
    'app.c',
    'arena.c',
    'attach.c',
    'board.c',
    'dice.c',
    'mishap.c',
    'model.c',
    'network.c',
    'nic.c',
    'observer.c',
    'packet.c',
    'plan.c',
    'requester_rules.c',
    'responder_rules.c',
    'scenario.c',
    'sim.c',
    'tally.c',
    'trace.c',
    'verdict.c',
    'world.c',
  ),
  c_args: '-DSIM_PROGRAM="@0@"'.format(meson.current_build_dir() / 'sim'),
  dependencies: core_dep)

executable('sim', 'main.c', link_with: simulator, dependencies: core_dep)

test('sim',
  executable('test-sim', 'test_sim.c', link_with: simulator, dependencies: [core_dep, criterion]),
  timeout: 300)
