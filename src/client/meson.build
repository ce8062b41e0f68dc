# The engines make no system call, so the simulator drives them too.
engine_sources = files('inbox.cpp', 'inbox_results.cpp', 'outbox.cpp', 'receipts.cpp')
client_engine = declare_dependency(
  dependencies: model,
  link_with: static_library('client_engine', engine_sources, dependencies: model))

biased_lock_source = files('biased_lock.cpp')
client_sources = engine_sources + biased_lock_source
client_sources += files('api_client.cpp', 'api_delivery.cpp', 'api_send.cpp', 'api_subscribe.cpp', 'context.cpp', 'dispatcher.cpp', 'dispatcher_life.cpp', 'gate.cpp', 'host.cpp', 'link.cpp', 'registration.cpp', 'sender.cpp',
  'sender_callbacks.cpp', 'subscription.cpp', 'tether.cpp', 'workers.cpp')
client_sources += files('direct/api.cpp', 'direct/peers.cpp', 'direct/publisher.cpp', 'direct/sleeper.cpp',
  'direct/stream.cpp', 'direct/subscriber.cpp')

# nodelete: its fork handlers and threads must not outlive its code.
shared_client = shared_library('tuowei2', client_sources,
  dependencies: [config, control],
  override_options: hot_path,
  cpp_args: ['-fno-plt', '-fno-semantic-interposition', hot_path_args],
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map', '-Wl,-z,nodelete'],
  link_depends: 'exports.map',
  version: meson.project_version(),
  install: not get_option('wheel'))
libtuowei2 = declare_dependency(include_directories: public_includes, link_with: shared_client)

# The same objects, for what is unpacked where no library path leads: the files of a wheel or a jar.
embedded_client = declare_dependency(
  include_directories: public_includes,
  link_with: static_library('embedded_client', objects: shared_client.extract_all_objects(recursive: false),
    dependencies: [config, control], build_by_default: false))
if get_option('wheel')
  libtuowei2 = embedded_client
endif
