find_package(Threads REQUIRED)

weir_layer(runtime USES transform LIBRARIES Threads::Threads)
