project('tuowei2', 'cpp', 'c',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'c_std=c11', 'optimization=2', 'debug=false', 'warning_level=2',
                    'werror=true', 'b_ndebug=if-release', 'pkgconfig.relocatable=true'])

cpp = meson.get_compiler('cpp')
# Designated initialisers that leave the rest at its default are the API's own style.
add_project_arguments('-Wno-missing-field-initializers', '-fvisibility=hidden', '-fvisibility-inlines-hidden',
  '-DTUOWEI2_VERSION="@0@"'.format(meson.project_version()), language: 'cpp')
if host_machine.cpu_family() == 'x86_64'
  add_project_arguments('-mprfchw', '-mpopcnt', language: 'cpp')
endif

if get_option('b_sanitize') == 'thread'
  # g++ says that TSan cannot model a fence. Ours order one process with another, which it cannot see anyway.
  add_project_arguments('-Wno-error=tsan', language: 'cpp')
endif

public_includes = include_directories('include', '.')
includes = [public_includes, include_directories('src')]

threads = dependency('threads')
fmt = dependency('fmt', include_type: 'system')
boost = dependency('boost', version: '>=1.81', include_type: 'system')
xxhash = dependency('libxxhash', include_type: 'system').partial_dependency(includes: true)

# For programs only: a library must not choose its host's allocator, and a sanitizer brings its own.
mimalloc = declare_dependency()
if get_option('b_sanitize') == 'none'
  cpp.find_library('mimalloc')
  mimalloc = declare_dependency(link_args: ['-Wl,--push-state,--no-as-needed,-lmimalloc,--pop-state'])
endif

as_one_file = ['unity=on', 'unity_size=1000']

# For the targets that every message passes through. As one file, each is inlined as a whole.
hot_path = get_option('optimization') == '0' ? [] : ['optimization=3'] + as_one_file

# For tests, which take longer to compile than to run.
quick_build = ['optimization=0'] + as_one_file

# g++ would pair neighbouring fields into wide loads, each of which waits for the narrow stores before it.
hot_path_args = ['-fno-tree-slp-vectorize']

subdir('src/model')
subdir('src/os')
subdir('src/config')
subdir('src/control')
subdir('src/core')
subdir('src/journal')
subdir('src/client')
subdir('src/supervisor')
subdir('tools')

# Declared here, so that the programs land at the top of the build folder.
tuowei2d = executable('tuowei2d', tuowei2d_sources, dependencies: [command_line, supervisor, mimalloc],
  install: true)
tuowei2_cli = executable('tuowei2-cli', cli_sources,
  dependencies: [command_line, control, journal, libtuowei2, simdjson, ncurses, mimalloc], install: true)
shm_dump = executable('shm-dump', shm_dump_sources, dependencies: [command_line, control], install: true)
tuowei2_bridge = executable('tuowei2-bridge', bridge_sources,
  dependencies: [command_line, libtuowei2, nats, simdjson, threads, mimalloc], install: true)
programs = [tuowei2d, tuowei2_cli, shm_dump, tuowei2_bridge]

if not get_option('wheel')
  subdir('examples')
endif
if get_option('benchmarks') or get_option('tests')
  subdir('tests/support')
endif
if get_option('benchmarks')
  subdir('bench')
  tuowei2_bench = executable('tuowei2-bench', bench_sources,
    dependencies: [command_line, libtuowei2, support, mimalloc], install: true)
  programs += tuowei2_bench
endif
subdir('bindings')
if not get_option('wheel')
  subdir('packaging')
endif
if get_option('tests')
  subdir('tests')
endif
