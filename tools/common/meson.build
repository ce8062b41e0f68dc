cli11 = dependency('CLI11', include_type: 'system')
tools_includes = include_directories('..')

# Parsing a command line is never hot, and CLI11 compiles in half the time unoptimised.
command_line = declare_dependency(
  include_directories: tools_includes,
  dependencies: config,
  link_with: static_library('command_line', 'command.cpp', 'manual.cpp', 'output.cpp',
    include_directories: tools_includes, dependencies: [config, cli11], override_options: ['optimization=0']))
