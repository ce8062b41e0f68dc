# A project of its own, so that tuowei2's build needs none of these. scripts/compare builds it.
project('tuowei2-peers', 'cpp',
  default_options: ['cpp_std=c++20', 'optimization=3', 'debug=false', 'warning_level=2', 'werror=true'])

harness = static_library('harness', 'harness.cpp', 'work.cpp')

# A peer whose library is missing is left out.
foreach peer, libraries : {'floor': ['liburing', 'libisal'], 'nats': ['libnats'], 'redis': ['hiredis'], 'socket': [],
                           'zeromq': ['libzmq']}
  found = []
  foreach library : libraries
    found += dependency(library, required: false, disabler: true, include_type: 'system')
  endforeach
  executable(peer, peer + '.cpp', dependencies: found, link_with: harness)
endforeach
