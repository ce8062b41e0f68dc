simulated = [checker, client_engine, kernel, sim_disk]
simulator = declare_dependency(
  dependencies: simulated,
  link_with: static_library('simulator', 'client.cpp', 'instance.cpp', 'operator.cpp', 'plan.cpp', 'sender.cpp',
    'simulation.cpp', 'supervisor.cpp', 'supervisor_faults.cpp', 'world.cpp',
    dependencies: simulated, override_options: ['optimization=1'] + as_one_file))

test('sim', executable('tuowei2-sim', 'main.cpp', dependencies: [command_line, simulator, mimalloc]),
  args: ['--seeds', get_option('b_sanitize') == 'none' ? '4000' : '300'],
  env: {'ASAN_OPTIONS': 'abort_on_error=1'}, timeout: 300)
test('sim-planted', executable('planted_test', 'planted_test.cpp', dependencies: [simulator, gtest],
  override_options: quick_build), timeout: 120)
test('kernel', executable('kernel_test', 'kernel_test.cpp', dependencies: [simulated, gtest],
  override_options: quick_build), timeout: 120)
