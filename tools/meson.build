subdir('common')
subdir('tuowei2d')
subdir('cli')
subdir('shm-dump')
