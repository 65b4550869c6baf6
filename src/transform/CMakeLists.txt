find_package(absl REQUIRED)

weir_layer(transform COLD USES ops LIBRARIES absl::strings)
