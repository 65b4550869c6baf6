"""Each function opens a file in its format's own runtime, and returns a function that takes one step."""

import numpy as np
import onnx
import onnxruntime
import openvino


def onnx_runtime(path, pairs):
    onnx.checker.check_model(path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(path, options)
    names = [output.name for output in session.get_outputs()]
    state = {}
    for declared in onnx.load(path).graph.input:
        if declared.name in pairs:
            tensor = declared.type.tensor_type
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            state[declared.name] = np.zeros([dim.dim_value for dim in tensor.shape.dim], dtype)

    def step(inputs):
        outputs = dict(zip(names, session.run(None, inputs | state), strict=True))
        state.update({name: outputs[output] for name, output in pairs.items()})
        return outputs

    return step


def openvino_runtime(path, pairs):
    assert not pairs
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    model = openvino.Core().compile_model(path, "CPU", settings)
    request = model.create_infer_request()

    def step(inputs):
        results = request.infer(inputs)
        return {name: results[output] for output in model.outputs for name in output.get_names()}

    return step
