sim_disk = declare_dependency(
  include_directories: include_directories('.'),
  dependencies: journal,
  link_with: static_library('sim_disk', 'sim_disk.cpp', dependencies: journal))

journal_test = executable('journal_test',
  'cache_test.cpp', 'crash_test.cpp', 'format_test.cpp', 'reading_test.cpp', 'real_disk_test.cpp', 'recovery_test.cpp', 'rig.cpp',
  'storage_test.cpp', 'trouble_test.cpp',
  dependencies: [sim_disk, support, gtest], override_options: quick_build)
test('journal', journal_test, timeout: 300)
