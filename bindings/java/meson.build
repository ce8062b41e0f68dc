# Maven puts this into tuowei2-core's jar.
add_languages('java', native: false)
shared_module('tuowei2_jni', 'native/client.cpp', 'native/endpoint.cpp', 'native/jvm.cpp',
  dependencies: [dependency('jni', version: '>=17', include_type: 'system'), embedded_client],
  cpp_args: ['-fno-plt', hot_path_args],
  link_args: embedding_link_args)
