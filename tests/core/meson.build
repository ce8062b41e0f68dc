test('core', executable('core_test', 'dead_letter_test.cpp', 'handling_test.cpp', 'rig.cpp',
  'settings_test.cpp', 'sharing_test.cpp', 'structures_test.cpp',
  include_directories: '..', dependencies: [core, gtest], override_options: quick_build))
