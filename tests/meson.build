gtest = [dependency('gtest', main: true, include_type: 'system'), dependency('gmock', include_type: 'system')]
rapidcheck = cpp.find_library('rapidcheck')

test('folders', find_program('check_folders'))

subdir('checker')
subdir('model')
subdir('config')
subdir('journal')
subdir('client')
subdir('core')
subdir('sim')
subdir('fuzz')
subdir('process')
subdir('cli')
subdir('direct')
subdir('bridge')
subdir('soak')
subdir('observe')
