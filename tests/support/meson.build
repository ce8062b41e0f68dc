# Also used by the benchmark, so it needs no test framework.
support_includes = include_directories('..')
support = declare_dependency(
  include_directories: support_includes,
  dependencies: control,
  link_with: static_library('support', 'child.cpp', 'files.cpp', 'http.cpp', 'supervisor.cpp', 'usage.cpp',
    include_directories: support_includes, dependencies: control))
