soak = executable('tuowei2-soak', 'soak.cpp', dependencies: [scene, command_line])
test('soak', soak, args: ['--kills', '60', '--seed', '1'], depends: scene_programs, timeout: 300)
