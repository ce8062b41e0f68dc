# What `meson install` adds to the library and the programs.
install_subdir('../include/tuowei2', install_dir: get_option('includedir'))
# The direct lane's inline fast path. Its includes find these beside the public headers.
install_headers('../shm_layout/direct.hpp', '../shm_layout/direct_ring.hpp', '../shm_layout/frame.hpp',
  subdir: 'tuowei2/shm_layout')

# The library is named by flags, or Meson would make its private dependencies those of every user.
import('pkgconfig').generate(name: 'tuowei2', description: 'A message kernel for the services of one Linux host',
  libraries: ['-L${libdir}', '-ltuowei2'])

up_to_prefix = []
foreach _ : get_option('libdir').split('/') + ['cmake', 'tuowei2']
  up_to_prefix += '..'
endforeach
foreach name : ['tuowei2-config.cmake', 'tuowei2-config-version.cmake']
  configure_file(input: name + '.in', output: name, install_dir: get_option('libdir') / 'cmake/tuowei2',
    configuration: {'version': meson.project_version(), 'up_to_prefix': '/'.join(up_to_prefix),
                    'includedir': get_option('includedir')})
endforeach

manuals = []
foreach program : programs
  manuals += custom_target(output: program.name() + '.1', command: [program, '--man-page'], capture: true,
    install: true, install_dir: get_option('mandir') / 'man1')
  manuals += custom_target(output: program.name(), command: [program, '--bash-completion'], capture: true,
    install: true, install_dir: get_option('datadir') / 'bash-completion/completions')
endforeach

# All that is installed, without the tests.
alias_target('installed', shared_client, programs, manuals)
