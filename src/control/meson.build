control = declare_dependency(
  dependencies: os,
  link_with: static_library('control', 'protocol.cpp', dependencies: os))
