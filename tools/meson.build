subdir('common')
subdir('tuowei2d')
subdir('cli')
