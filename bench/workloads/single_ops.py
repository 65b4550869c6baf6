"""Common ops, each as a model of its own, on a small and a large image of odd size."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import TensorProto

from bench.workloads.onnx_builder import Builder

SIZES = {"small": (1, 12, 5, 33), "large": (1, 60, 57, 129)}

#: Builds the op on "x", which is positive and has the given shape.
Op = Callable[[Builder, tuple[int, ...]], str]


def alone(op: str, *operands: object, **attributes: object) -> Op:
    return lambda b, _: b(op, "x", *(b.constant(np.asarray(value)) for value in operands), **attributes)


def against(op: str, *axes: int) -> Op:
    """With an operand that varies along `axes` and broadcasts along the others."""
    return lambda b, shape: b(
        op, "x", b.constant(abs(b.noise(*(n if i in axes else 1 for i, n in enumerate(shape)))) + 1)
    )


def scaled(op: str, axis: int) -> Op:
    return lambda b, shape: b(op, "x", b.weight(shape[axis], scale=1), b.weight(shape[axis], scale=1))


def as_float(inner: Op) -> Op:
    return lambda b, shape: b("Cast", inner(b, shape), to=TensorProto.FLOAT)


def integer_arithmetic(b: Builder, shape: tuple[int, ...]) -> str:
    whole = b("Cast", "x", to=TensorProto.INT64)
    return b("Add", b("Mul", whole, whole), b.constant(np.arange(shape[-1])))


UNARY = "Relu LeakyRelu Elu HardSwish Sigmoid Tanh Softplus Erf Exp Log Sqrt Sin Abs Floor"
OPS: dict[str, Op] = {op.lower(): alone(op) for op in UNARY.split()} | {
    "add": against("Add", 1, 2, 3),
    "add_scalar": against("Add"),
    "add_channels": against("Add", 1),
    "multiply_columns": against("Mul", 3),
    "divide_rows": against("Div", 1, 2),
    "maximum": against("Max", 1, 2, 3),
    "prelu": against("PRelu", 1),
    "power": alone("Pow", 0.3),
    "clip": alone("Clip", 0.5, 1.5),
    "where": lambda b, shape: b("Where", against("Less", 3)(b, shape), "x", b.constant(0.0)),
    "integers": as_float(integer_arithmetic),
    "half": as_float(alone("Cast", to=TensorProto.FLOAT16)),
    "sum_rows": alone("ReduceSum", [3]),
    "sum_channels": alone("ReduceSum", [1]),
    "mean_planes": alone("ReduceMean", axes=[2, 3]),
    "max_rows": alone("ReduceMax", axes=[3]),
    "norm_rows": alone("ReduceL2", axes=[3]),
    "argmax_rows": as_float(alone("ArgMax", axis=3)),
    "argmax_channels": as_float(alone("ArgMax", axis=1)),
    "running_sum": alone("CumSum", 3),
    "softmax_rows": alone("Softmax", axis=3),
    "softmax_channels": alone("Softmax", axis=1),
    "log_softmax": alone("LogSoftmax", axis=3),
    "layer_norm": scaled("LayerNormalization", 3),
    "instance_norm": scaled("InstanceNormalization", 1),
}


def generate(folder: Path, op: str, size: str) -> None:
    b = Builder()
    shape = SIZES[size]
    b.input("x", shape)
    b.output("y", OPS[op](b, shape), [f"axis_{axis}" for axis in range(len(shape))])
    b.record(folder, [{"x": abs(b.noise(*shape)) + 0.1}])
