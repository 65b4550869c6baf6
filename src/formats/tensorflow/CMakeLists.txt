find_package(absl REQUIRED)
# Static, so that it cannot clash with a host's copy. Debian's position-independent build has the first name.
find_library(SNAPPY_LIBRARY NAMES libsnappy-shared.a libsnappy.a REQUIRED)

weir_layer(tensorflow COLD USES transform wire LIBRARIES absl::strings ${SNAPPY_LIBRARY})
