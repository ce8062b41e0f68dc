sim_disk = declare_dependency(
  include_directories: include_directories('.'),
  dependencies: journal,
  link_with: static_library('sim_disk', 'sim_disk.cpp', dependencies: journal))
