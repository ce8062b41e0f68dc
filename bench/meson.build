bench_sources = files('costs.cpp', 'direct.cpp', 'main.cpp', 'paced.cpp', 'rows.cpp', 'stage.cpp', 'sweep.cpp',
  'throughput.cpp', 'traffic.cpp')

executable('tuowei2-micro-bench', 'micro/journal_bench.cpp', 'micro/ring_bench.cpp', 'micro/router_bench.cpp',
  dependencies: [core, journal, support, mimalloc,
    dependency('benchmark', include_type: 'system'), cpp.find_library('benchmark_main')])

bridge_bench = executable('tuowei2-bridge-bench', 'bridge.cpp',
  dependencies: [command_line, libtuowei2, nats_support, mimalloc])
