httplib = dependency('cpp-httplib', include_type: 'system')
prometheus = dependency('prometheus-cpp-core', include_type: 'system')

configure_file(input: 'status_html.hpp.in', output: 'status_html.hpp',
  configuration: {'STATUS_HTML': import('fs').read('status.html')})

http = declare_dependency(
  link_with: static_library('http', 'listener.cpp', 'metrics.cpp', 'server.cpp', 'site.cpp', 'snapshot_desk.cpp',
    dependencies: [control, httplib, prometheus, threads]))
