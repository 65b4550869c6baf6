find_package(absl REQUIRED)

weir_layer(tensorflow COLD USES transform wire LIBRARIES absl::strings)
