sqlite = dependency('sqlite3', include_type: 'system')

examples = [
  executable('order_service', 'orders/order_service.cpp', dependencies: libtuowei2),
  executable('services', 'orders/services.cpp', dependencies: libtuowei2),
  executable('feed_demo', 'feed/feed.cpp', dependencies: libtuowei2),
  executable('idempotent_ledger', 'idempotent_ledger.cpp', dependencies: [libtuowei2, sqlite]),
  executable('c_managed', 'c/managed.c', dependencies: libtuowei2),
  executable('c_direct', 'c/direct.c', dependencies: libtuowei2),
]
