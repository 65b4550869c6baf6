"""Times Weir beside TensorFlow, ONNX Runtime and OpenVINO. `./dev bench` runs it."""
