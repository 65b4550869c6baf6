find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

add_library(weir_wire STATIC wire.cpp wire_writer.cpp)
target_include_directories(weir_wire SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(weir_wire PUBLIC weir_base)

# No format includes another.
add_subdirectory(onnx)
add_subdirectory(openvino)
add_subdirectory(tensorflow)
