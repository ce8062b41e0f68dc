subdir('tuowei2d')
subdir('cli')
