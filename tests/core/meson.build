test('core', executable('core_test', 'handling_test.cpp', 'rig.cpp', 'sharing_test.cpp', 'structures_test.cpp',
  include_directories: '..', dependencies: [core, gtest], override_options: ['optimization=0']))
