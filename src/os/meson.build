os = declare_dependency(
  dependencies: [model, threads],
  link_with: static_library('os', 'descriptor.cpp', 'foreign_descriptor.cpp', 'input.cpp', 'mapping.cpp', 'poller.cpp',
    'process.cpp', 'socket.cpp', 'timer.cpp', 'wait.cpp', dependencies: [model, threads]))
