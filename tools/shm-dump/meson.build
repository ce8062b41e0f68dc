shm_dump_sources = files('direct_rings.cpp', 'dump.cpp', 'frames.cpp', 'main.cpp', 'managed_rings.cpp', 'report.cpp',
  'rings.cpp', 'sources.cpp')
