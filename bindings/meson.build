# A module exports only its own entry points, and stays loaded for the library's threads and fork handlers.
embedding_link_args = ['-Wl,--exclude-libs,ALL', '-Wl,-z,nodelete']

if get_option('wheel')
  subdir('python')
endif
if get_option('java')
  subdir('java')
endif
