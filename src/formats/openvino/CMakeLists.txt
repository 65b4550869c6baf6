find_package(absl REQUIRED)
find_package(pugixml REQUIRED)

weir_layer(openvino COLD USES transform LIBRARIES absl::strings pugixml::static)
