journal = declare_dependency(dependencies: [model, os])
