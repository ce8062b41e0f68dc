cli_test = executable('cli_test',
  'admin_test.cpp', 'consume_test.cpp', 'examples_test.cpp', 'journal_test.cpp', 'options_test.cpp',
  'send_test.cpp', 'usage_test.cpp',
  cpp_args: ['-DTUOWEI2_SOURCE_FOLDER="@0@"'.format(meson.project_source_root()),
             '-DTUOWEI2_BUILD_FOLDER="@0@"'.format(meson.project_build_root())],
  dependencies: [support, gtest, sqlite, dependency('nlohmann_json', include_type: 'system')],
  override_options: quick_build)
test('cli', cli_test, depends: [tuowei2d, tuowei2_cli, examples], timeout: 300)
