gtest = [dependency('gtest', main: true, include_type: 'system'), dependency('gmock', include_type: 'system')]
rapidcheck = cpp.find_library('rapidcheck')

subdir('checker')
subdir('model')
subdir('config')
subdir('journal')
subdir('client')
subdir('core')
subdir('sim')
subdir('process')
subdir('cli')
subdir('direct')
subdir('soak')
