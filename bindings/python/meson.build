python = import('python').find_installation(pure: false)

# Not extension_module, which cannot name the stable ABI before Meson 1.3.
shared_module('_native', 'native/callbacks.c', 'native/client.c', 'native/direct.c', 'native/handle.c',
  'native/subscribe.c', 'native/values.c',
  name_prefix: '', name_suffix: 'abi3.so',
  gnu_symbol_visibility: 'hidden',
  c_args: '-DPy_LIMITED_API=0x030b0000',
  dependencies: [python.dependency().as_system(), embedded_client],
  link_args: embedding_link_args,
  install: true, install_dir: python.get_install_dir() / 'tuowei2')

python.install_sources('tuowei2/__init__.py', 'tuowei2/_client.py', 'tuowei2/_delivery.py', 'tuowei2/_direct.py',
  'tuowei2/_errors.py', 'tuowei2/_messages.py', 'tuowei2/_native.pyi', 'tuowei2/_options.py',
  'tuowei2/_subscription.py', 'tuowei2/_waiting.py', 'tuowei2/aio.py', 'tuowei2/py.typed', subdir: 'tuowei2')
