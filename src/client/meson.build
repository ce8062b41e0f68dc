# The engines make no system call, so the simulator drives them too.
client_engine = declare_dependency(
  dependencies: model,
  link_with: static_library('client_engine', 'inbox.cpp', 'inbox_results.cpp', 'outbox.cpp', 'receipts.cpp',
    dependencies: model))

client_sources = files('api_client.cpp', 'api_delivery.cpp', 'api_send.cpp', 'api_subscribe.cpp', 'context.cpp',
  'dispatcher.cpp', 'dispatcher_life.cpp', 'gate.cpp', 'host.cpp', 'link.cpp', 'registration.cpp', 'sender.cpp',
  'sender_callbacks.cpp', 'subscription.cpp', 'tether.cpp', 'workers.cpp')
client_sources += files('direct/api.cpp', 'direct/peers.cpp', 'direct/publisher.cpp', 'direct/sleeper.cpp',
  'direct/stream.cpp', 'direct/subscriber.cpp')

# nodelete: its fork handlers and threads must not outlive its code.
libtuowei2 = declare_dependency(
  include_directories: public_includes,
  link_with: shared_library('tuowei2', client_sources,
    dependencies: [client_engine, config, control],
    cpp_args: ['-fno-plt', '-fno-semantic-interposition'],
    link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map', '-Wl,-z,nodelete'],
    link_depends: 'exports.map',
    version: meson.project_version(),
    install: true))

install_subdir(meson.project_source_root() / 'include/tuowei2', install_dir: get_option('includedir'))
# The direct lane's inline fast path. Its includes find these beside the public headers.
install_headers('../../shm_layout/direct.hpp', '../../shm_layout/direct_ring.hpp', '../../shm_layout/frame.hpp',
  subdir: 'tuowei2/shm_layout')
