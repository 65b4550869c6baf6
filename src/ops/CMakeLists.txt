find_package(absl REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

weir_layer(ops USES graph kernels LIBRARIES Eigen3::Eigen absl::strings)
