# The product's folders are left off the include path, so that the judge can share no code with it.
checker_includes = include_directories('..')
checker = declare_dependency(
  include_directories: checker_includes,
  dependencies: fmt,
  link_with: static_library('checker', 'checker.cpp', 'handling.cpp', 'limits.cpp', 'runs.cpp', 'sends.cpp',
    'text.cpp',
    include_directories: checker_includes, dependencies: [fmt, boost]))

test('checker', executable('checker_test', 'checker_test.cpp', dependencies: [checker, gtest],
  override_options: quick_build))
