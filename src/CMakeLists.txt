# Each layer includes only those before it.
add_subdirectory(base)
