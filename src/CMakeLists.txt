# Each layer includes only those before it.
add_subdirectory(base)
add_subdirectory(kernels)
