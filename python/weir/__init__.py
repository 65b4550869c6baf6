"""Weir runs TensorFlow, ONNX and OpenVINO models that hold state.

model = weir.load("silero_vad.onnx", state={"state": "stateN"})
stream = model.stream()
outputs = stream.step({"input": frame, "sr": 16000})
"""

from weir import train
from weir._error import Error, ErrorCode
from weir._gradients import custom_gradient, grad, stop_gradient, value_and_grad
from weir._graphs import FunctionName, Type, apply, asarray, cond, read, register_op, scan, trace, while_loop
from weir._inspect import Signature, Summary, inspect
from weir._model import Model, Stacked, State, Stream, load
from weir._native import (
    Graph,
    Node,
    Value,
    Variable,
    __version__,
    device,
    init_scope,
    name_scope,
    recording_graph,
    rewrite_names,
    supported_ops,
)
from weir._options import Port
from weir._saving import convert
from weir.ops import *  # noqa: F403

# The ops are left out, since some have the names of Python's own functions.
__all__ = [
    "Error",
    "ErrorCode",
    "FunctionName",
    "Graph",
    "Model",
    "Node",
    "Port",
    "Signature",
    "Stacked",
    "State",
    "Stream",
    "Summary",
    "Type",
    "Value",
    "Variable",
    "__version__",
    "apply",
    "asarray",
    "cond",
    "custom_gradient",
    "device",
    "grad",
    "init_scope",
    "convert",
    "inspect",
    "load",
    "name_scope",
    "read",
    "recording_graph",
    "register_op",
    "rewrite_names",
    "scan",
    "stop_gradient",
    "supported_ops",
    "train",
    "trace",
    "value_and_grad",
    "while_loop",
]
