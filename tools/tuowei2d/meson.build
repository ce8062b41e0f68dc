tuowei2d_sources = files('main.cpp')
