sim_disk = declare_dependency(
  include_directories: include_directories('.'),
  dependencies: journal,
  link_with: static_library('sim_disk', 'sim_disk.cpp', dependencies: journal))

test('journal', executable('journal_test', 'rig.cpp', 'crash_test.cpp',
  dependencies: [sim_disk, gtest], override_options: ['optimization=1']), timeout: 300)
