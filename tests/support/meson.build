# Also used by the benchmark, so it needs no test framework.
support_includes = include_directories('..')
support = declare_dependency(
  include_directories: support_includes,
  dependencies: control,
  link_with: static_library('support', 'child.cpp', 'files.cpp', 'http.cpp', 'supervisor.cpp', 'usage.cpp',
    include_directories: support_includes, dependencies: control))

nats_support = declare_dependency(
  include_directories: tools_includes,
  dependencies: [support, nats],
  link_with: static_library('nats_support', 'nats_server.cpp',
    cpp_args: '-DTUOWEI2_SOURCE_FOLDER="@0@"'.format(meson.project_source_root()),
    include_directories: tools_includes, dependencies: [support, nats], override_options: quick_build))
