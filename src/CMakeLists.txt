# Each layer includes only those before it.
add_subdirectory(base)
add_subdirectory(kernels)
add_subdirectory(graph)
add_subdirectory(ops)
add_subdirectory(transform)
add_subdirectory(runtime)
add_subdirectory(formats)
add_subdirectory(api)
