test('os', executable('os_test', 'calls_test.cpp', dependencies: [support, gtest], override_options: quick_build))
