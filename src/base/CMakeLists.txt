find_package(fmt REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

weir_layer(base LIBRARIES fmt::fmt-header-only Eigen3::Eigen)
