if get_option('libfuzzer')
  fuzz_main = declare_dependency(link_args: '-fsanitize=fuzzer')
else
  fuzz_main = declare_dependency(
    link_with: static_library('fuzz_driver', 'driver.cpp', include_directories: '..', dependencies: model))
endif

kernel_rig = declare_dependency(
  dependencies: [kernel, sim_disk],
  link_with: static_library('kernel_rig', 'kernel_rig.cpp', include_directories: '..',
    dependencies: [kernel, sim_disk], override_options: ['optimization=1']))

foreach name, needs : {
  'control': [kernel_rig],
  'engine': [client_engine, journal],
  'name': [config, core],
  'ring': [kernel_rig],
  'segment': [sim_disk],
}
  target = executable(name + '_fuzz', name + '_fuzz.cpp', include_directories: '..',
    dependencies: [fuzz_main, needs], override_options: ['optimization=1'])
  if not get_option('libfuzzer')
    test('fuzz-' + name, target, args: get_option('b_sanitize') == 'none' ? '1000' : '100', timeout: 120)
  endif
endforeach
