simdjson = dependency('simdjson', include_type: 'system')

cli_sources = files('direct_report.cpp', 'direct_send.cpp', 'direct_tail.cpp')
cli_sources += files('consume.cpp', 'dead.cpp', 'exec.cpp', 'group.cpp', 'group_report.cpp', 'journal.cpp', 'main.cpp',
  'message_json.cpp', 'options.cpp', 'output.cpp', 'receipts.cpp', 'receiver.cpp', 'record_json.cpp',
  'send.cpp', 'send_lines.cpp', 'status.cpp', 'stop_signal.cpp')
