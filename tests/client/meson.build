test('client-engines', executable('client_engines_test', 'inbox_test.cpp', 'outbox_test.cpp',
  'log_limit_test.cpp', 'staging_test.cpp',
  dependencies: [client_engine, os, gtest], override_options: quick_build))

# Needs no tuowei2d, so that the TSan build stays small.
test('client-threads',
  executable('client_threads_test', 'biased_lock_test.cpp', 'binding_calls_test.cpp', 'herald_test.cpp',
    'ring_stress_test.cpp', 'sending_test.cpp', 'subscribing_test.cpp', biased_lock_source,
    include_directories: support_includes, dependencies: [client_engine, control, libtuowei2, gtest],
    override_options: quick_build),
  suite: 'tsan', timeout: 120)

test('client-c', executable('client_c_test', 'c_api_test.c', dependencies: libtuowei2))
