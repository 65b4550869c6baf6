"""Weir runs TensorFlow, ONNX and OpenVINO models that hold state.

model = weir.load("silero_vad.onnx", state={"state": "stateN"})
stream = model.stream()
outputs = stream.step({"input": frame, "sr": 16000})
"""

from weir import train
from weir._error import Error, ErrorCode
from weir._inspect import Signature, Summary, inspect
from weir._model import Model, Stacked, State, Stream, load
from weir._native import __version__, rewrite_names, supported_ops
from weir._options import Port

__all__ = [
    "Error",
    "ErrorCode",
    "Model",
    "Port",
    "Signature",
    "Stacked",
    "State",
    "Stream",
    "Summary",
    "__version__",
    "inspect",
    "load",
    "rewrite_names",
    "supported_ops",
    "train",
]
