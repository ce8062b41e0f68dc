test('model', executable('model_test', 'codec_test.cpp', 'id_set_test.cpp', 'names_test.cpp',
  dependencies: [model, gtest, rapidcheck], override_options: quick_build))
