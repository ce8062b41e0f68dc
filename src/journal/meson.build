journal_needs = [model, os, dependency('liburing', include_type: 'system'), dependency('libisal', include_type: 'system')]
journal_sources = files(
  'batching.cpp', 'blocks.cpp', 'buffer_pool.cpp', 'cache.cpp', 'catalog.cpp', 'checkpoint.cpp', 'compaction.cpp',
  'disk.cpp', 'flusher.cpp', 'format.cpp', 'journal.cpp', 'loaded_extent.cpp', 'maintainer.cpp',
  'packer.cpp', 'posix_folder.cpp', 'real_disk.cpp', 'recovery.cpp', 'repair.cpp', 'scanner.cpp', 'spares.cpp',
  'survey.cpp', 'tail.cpp', 'walk.cpp', 'workers.cpp')
journal = declare_dependency(
  dependencies: [model, os],
  link_with: static_library('journal', journal_sources, dependencies: journal_needs))
