bridge_test = executable('bridge_test', 'access_test.cpp', 'carrying_test.cpp', 'outage_test.cpp', 'position_test.cpp',
  cpp_args: '-DTUOWEI2_SOURCE_FOLDER="@0@"'.format(meson.project_source_root()),
  dependencies: [nats_support, scene, gtest],
  override_options: quick_build)

# The cluster mostly waits for elections, so it runs beside the rest.
foreach name, filter : {'bridge': '-*cluster*', 'bridge-cluster': '*cluster*'}
  test(name, bridge_test, args: '--gtest_filter=' + filter, depends: [tuowei2d, tuowei2_bridge], timeout: 300)
endforeach

# Only to see that it runs and that its own checks pass.
if get_option('benchmarks')
  test('bridge-bench', bridge_bench, depends: [tuowei2d, tuowei2_bridge], args: ['--count', '200', '--rounds', '1'],
    timeout: 120)
endif
