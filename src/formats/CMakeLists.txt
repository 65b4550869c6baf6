# No format includes another.
add_subdirectory(onnx)
add_subdirectory(openvino)
add_subdirectory(tensorflow)
