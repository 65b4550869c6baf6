"""Runs one ONNX node in Weir and in ONNX Runtime."""

from dataclasses import dataclass

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper
from onnx_values import assert_same_values

import weir

_random = np.random.default_rng(0)


def real(*shape, dtype=np.float32):
    return _random.normal(size=shape).astype(dtype)


def positive(*shape):
    return _random.uniform(0.1, 2, shape).astype(np.float32)


def integers(low, high, *shape, dtype=np.int64):
    return _random.integers(low, high, shape).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


@dataclass
class Case:
    op: str
    opset: int
    #: None for one that is left out.
    inputs: tuple
    outputs: int
    attributes: dict

    def __str__(self):
        return f"{self.op}-{self.opset}"


def case(op, opset, *inputs, outputs=1, **attributes):
    return Case(op, opset, inputs, outputs, attributes)


def build(case, mode):
    """The model and its inputs.

    In the mode "weights" all inputs but the first are initializers, and in "fed" none is. "hidden"
    feeds them too, but their shapes come from floats, so no dimension is known before the step.
    """
    nodes, initializers, feeds, names = [], [], {}, []
    for index, value in enumerate(case.inputs):
        name = "" if value is None else f"in{index}"
        names.append(name)
        if value is None:
            continue
        value = np.asarray(value)
        if mode == "weights" and index > 0:
            initializers.append(numpy_helper.from_array(value, name))
        elif mode == "hidden" and value.ndim > 0 and value.size > 0:
            feeds |= {f"{name}_flat": value.ravel(), f"{name}_sizes": floats(*value.shape)}
            nodes.append(helper.make_node("Cast", [f"{name}_sizes"], [f"{name}_shape"], to=7))
            nodes.append(helper.make_node("Reshape", [f"{name}_flat", f"{name}_shape"], [name]))
        else:
            feeds[name] = value
    results = [f"out{index}" for index in range(case.outputs)]
    nodes.append(helper.make_node(case.op, names, results, **case.attributes))
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for name, value in feeds.items()
    ]
    graph = helper.make_graph(
        nodes, "case", inputs, map(helper.make_empty_tensor_value_info, results), initializers
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", case.opset)], ir_version=10), feeds


def compare(case, mode, folder):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    model, feeds = build(case, "weights")
    wanted = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)

    model, feeds = build(case, mode)
    path = folder / "case.onnx"
    path.write_bytes(model.SerializeToString())
    for got, want in zip(weir.load(path).stream().step(feeds).values(), wanted, strict=True):
        assert_matches(got, want)


def assert_matches(got, want):
    assert_same_values(got, want, assert_numbers_match)


def assert_numbers_match(got, want):
    if want.dtype.kind == "f":
        tolerance = 2e-3 if want.dtype == np.float16 else 2e-5
        np.testing.assert_allclose(got, want, rtol=5 * tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(got, want)
