direct_test = executable('direct_test', 'fault_test.cpp', 'limit_test.cpp', 'stream_test.cpp', 'tool_test.cpp',
  'waiting_test.cpp',
  cpp_args: ['-DTUOWEI2_SOURCE_FOLDER="@0@"'.format(meson.project_source_root()),
             '-DTUOWEI2_BUILD_FOLDER="@0@"'.format(meson.project_build_root())],
  dependencies: [support, libtuowei2, gtest],
  override_options: quick_build)
test('direct', direct_test, depends: [tuowei2d, tuowei2_cli, examples], timeout: 300)

test('direct-wake-model', find_program('check_wake_model'), timeout: 120)

if get_option('benchmarks')
  test('direct-bench', tuowei2_bench, depends: tuowei2d, timeout: 120,
    args: ['direct-fanout', 'direct-latency-default', '--count', '200', '--groups', '1'])
endif
