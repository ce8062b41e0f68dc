control = declare_dependency(
  dependencies: os,
  link_with: static_library('control', 'connection.cpp', 'direct.cpp', 'json_writer.cpp', 'protocol.cpp', 'snapshot_json.cpp', dependencies: os))
