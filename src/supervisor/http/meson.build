httplib = dependency('cpp-httplib', include_type: 'system')

http = declare_dependency(
  link_with: static_library('http', 'listener.cpp', 'server.cpp', 'site.cpp', 'snapshot_desk.cpp',
    dependencies: [control, httplib, threads]))
