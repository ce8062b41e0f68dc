observe_test = executable('observe_test',
  'dump_test.cpp', 'http_test.cpp', 'log_test.cpp', 'metrics_test.cpp', 'monitoring_test.cpp', 'observe_fixture.cpp',
  'top_test.cpp', 'trace_test.cpp',
  cpp_args: ['-DTUOWEI2_SOURCE_FOLDER="@0@"'.format(meson.project_source_root()),
             '-DTUOWEI2_BUILD_FOLDER="@0@"'.format(meson.project_build_root())],
  dependencies: [support, gtest, libtuowei2, supervisor, dependency('nlohmann_json', include_type: 'system')],
  override_options: quick_build)
observed = [tuowei2d, tuowei2_cli, shm_dump, examples]

test('observe', observe_test, args: '--gtest_filter=-Monitoring*', depends: observed, timeout: 300)
# These wait on other people's programs, and would show a sanitizer nothing new.
if get_option('b_sanitize') == 'none'
  test('monitoring', observe_test, args: '--gtest_filter=Monitoring*', depends: observed, timeout: 300)
endif
