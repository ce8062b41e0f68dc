yaml_cpp = dependency('yaml-cpp', include_type: 'system')

config = declare_dependency(
  dependencies: os,
  link_with: static_library('config', 'address.cpp', 'config.cpp', 'group_keys.cpp', 'keys.cpp', 'log_line.cpp',
    'values.cpp', 'yaml.cpp', dependencies: [os, yaml_cpp]))
