weir_layer(onnx COLD USES transform wire)
