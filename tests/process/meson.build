scene_dependencies = [checker, support, libtuowei2]
scene = declare_dependency(
  dependencies: scene_dependencies,
  link_with: static_library('scene', 'scene/record.cpp', 'scene/roles.cpp', 'scene/scene.cpp', 'scene/storm.cpp',
    dependencies: scene_dependencies, override_options: quick_build))

worker = executable('tuowei2-worker', 'scene/worker.cpp', dependencies: scene, override_options: quick_build)
scene_programs = [worker, tuowei2d, tuowei2_cli]

process_test = executable('process_test',
  'access_test.cpp', 'capacity_test.cpp', 'common.cpp', 'consuming_test.cpp', 'conveniences_test.cpp',
  'crash_test.cpp', 'damage_test.cpp', 'disk_test.cpp',
  'fixture_test.cpp', 'handling_test.cpp', 'misbehaving_test.cpp', 'order_test.cpp', 'routing_test.cpp',
  'sending_test.cpp', 'storage_test.cpp', 'surroundings_test.cpp', 'waiting_test.cpp',
  cpp_args: '-DFIXTURES_FOLDER="@0@"'.format(meson.project_source_root() / 'tests/fixtures'),
  dependencies: [scene, supervisor, gtest], override_options: quick_build)

# Shards, so that Meson runs them side by side and a new test can be left out of none.
shards = 6
foreach shard : range(shards)
  test('process-@0@'.format(shard), process_test, depends: scene_programs, timeout: 400,
    env: {'GTEST_TOTAL_SHARDS': shards.to_string(), 'GTEST_SHARD_INDEX': shard.to_string()})
endforeach

# One row for each driver, only to see that it runs and that its own checks pass.
if get_option('benchmarks')
  test('bench', tuowei2_bench, depends: tuowei2d, timeout: 200,
    args: ['managed', 'managed-threads', 'managed-catch-up', 'managed-latency-default', 'managed-isolation',
      'flash-sale', 'memory-backlog', 'memory-stuck-key', 'cpu-retrying', 'restart-full', '--count', '200',
      '--duration', '100ms', '--groups', '1'])
  test('bench-sweep', tuowei2_bench, depends: [tuowei2d, tuowei2_cli], timeout: 200,
    args: ['long-keys', 'threads-4', 'retries', 'plain-writes', 'wait-handled', 'across-compaction',
      'across-writeback', 'tools', '--count', '200', '--duration', '100ms'])
endif
