control = declare_dependency(
  dependencies: os,
  link_with: static_library('control', 'connection.cpp', 'protocol.cpp', dependencies: os))
