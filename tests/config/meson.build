test('config', executable('config_test', 'config_test.cpp', 'values_test.cpp', dependencies: [config, gtest],
  override_options: quick_build))
