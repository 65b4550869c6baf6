find_package(absl REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

weir_layer(ops USES graph kernels LIBRARIES Eigen3::Eigen absl::strings)

# Static, so that they cannot clash with a host's copies. TensorFlow exports its own RE2, hence PCRE2.
find_library(FARMHASH_LIBRARY libfarmhash.a REQUIRED)
find_library(PCRE2_LIBRARY libpcre2-8.a REQUIRED)
find_package(fmt REQUIRED)
target_link_libraries(weir_ops PRIVATE ${FARMHASH_LIBRARY} ${PCRE2_LIBRARY} fmt::fmt-header-only)

# Eigen's decompositions are large and rarely hot: this halves their build time.
set_source_files_properties(linalg_orthogonal.cpp linalg_triangular.cpp PROPERTIES
  COMPILE_DEFINITIONS "EIGEN_MPL2_ONLY;EIGEN_DONT_VECTORIZE" COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
