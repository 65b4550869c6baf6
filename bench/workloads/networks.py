"""Well-known architectures in ONNX, with the ops that PyTorch's exporter uses for them."""

import math
from pathlib import Path

import numpy as np
from onnx import TensorProto

from bench.workloads.cases import Arrays
from bench.workloads.onnx_builder import Builder


def convolution(
    b: Builder,
    x: str,
    inputs: int,
    outputs: int,
    size: int,
    stride: int = 1,
    groups: int = 1,
    gain: float = 2,
) -> str:
    """With its batch normalisation folded in."""
    fan_in = inputs // groups * size * size
    kernel = b.weight(outputs, inputs // groups, size, size, scale=math.sqrt(gain / fan_in))
    geometry = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
    return b("Conv", x, kernel, b.weight(outputs, scale=0.05), group=groups, **geometry)


def record_classifier(b: Builder, x: str, channels: int, folder: Path) -> None:
    pooled = b("Flatten", b("GlobalAveragePool", x))
    weights = b.weight(1000, channels, scale=channels**-0.5)
    b.output("logits", b("Gemm", pooled, weights, b.weight(1000, scale=0.05), transB=1), [1, 1000])
    b.record(folder, [{"image": b.noise(1, 3, 224, 224)}])


def mobilenet_v2(folder: Path) -> None:
    b = Builder()

    def relu6(x: str) -> str:
        return b("Clip", x, b.constant(0.0), b.constant(6.0))

    x = relu6(convolution(b, b.input("image", [1, 3, 224, 224]), 3, 32, 3, stride=2))
    channels = 32
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for outputs, blocks, first_stride in stages:
        for stride in [first_stride] + [1] * (blocks - 1):
            wide = channels if outputs == 16 else 6 * channels
            y = x if wide == channels else relu6(convolution(b, x, channels, wide, 1))
            y = relu6(convolution(b, y, wide, wide, 3, stride, groups=wide))
            y = convolution(b, y, wide, outputs, 1, gain=1)
            x = b("Add", x, y) if channels == outputs else y
            channels = outputs
    record_classifier(b, relu6(convolution(b, x, channels, 1280, 1)), 1280, folder)


def resnet_50(folder: Path) -> None:
    b = Builder()
    x = b("Relu", convolution(b, b.input("image", [1, 3, 224, 224]), 3, 64, 7, stride=2))
    x = b("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = 64
    for narrow, blocks, first_stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for stride in [first_stride] + [1] * (blocks - 1):
            y = b("Relu", convolution(b, x, channels, narrow, 1))
            y = b("Relu", convolution(b, y, narrow, narrow, 3, stride))
            y = convolution(b, y, narrow, 4 * narrow, 1, gain=0.1)
            if channels != 4 * narrow:
                x = convolution(b, x, channels, 4 * narrow, 1, stride, gain=1)
            x = b("Relu", b("Add", y, x))
            channels = 4 * narrow
    record_classifier(b, x, channels, folder)


class Transformer:
    """The parts that the encoder and the decoder share."""

    def __init__(self, width: int, heads: int) -> None:
        self.b = Builder()
        self.width = width
        self.heads = heads

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        b = self.b
        return b(
            "Add",
            b.weight(outputs, scale=0.05),
            b("MatMul", x, b.weight(inputs, outputs, scale=inputs**-0.5)),
        )

    def normalize(self, x: str) -> str:
        b = self.b
        scale, bias = b.constant(1 + 0.1 * b.noise(self.width)), b.weight(self.width, scale=0.05)
        return b("LayerNormalization", x, scale, bias, axis=-1, epsilon=1e-5)

    def project_to_heads(self, x: str) -> str:
        b = self.b
        shape = b.constant([1, -1, self.heads, self.width // self.heads])
        return b("Transpose", b("Reshape", self.dense(x, self.width, self.width), shape), perm=[0, 2, 1, 3])

    def attend(self, x: str, keys: str, values: str, mask: str | None = None) -> str:
        b = self.b
        scores = b("MatMul", self.project_to_heads(x), b("Transpose", keys, perm=[0, 1, 3, 2]))
        scores = b("Div", scores, b.constant(math.sqrt(self.width // self.heads)))
        weights = b("Softmax", b("Add", scores, mask) if mask else scores, axis=-1)
        mixed = b("Transpose", b("MatMul", weights, values), perm=[0, 2, 1, 3])
        return self.dense(b("Reshape", mixed, b.constant([1, -1, self.width])), self.width, self.width)

    def feed_forward(self, x: str) -> str:
        b = self.b
        x = self.dense(x, self.width, 4 * self.width)
        gate = b("Add", b("Erf", b("Div", x, b.constant(math.sqrt(2)))), b.constant(1.0))
        return self.dense(b("Mul", b("Mul", x, gate), b.constant(0.5)), 4 * self.width, self.width)


def record_encoder(folder: Path, t: Transformer, layers: int, vocabulary: int, lengths: list[int]) -> None:
    b = t.b
    tokens = b.input("tokens", [1, "length"], TensorProto.INT64)
    kept = b("Cast", b.input("mask", [1, "length"], TensorProto.INT64), to=TensorProto.FLOAT)
    mask = b("Mul", b("Sub", b.constant(1.0), b("Unsqueeze", kept, b.constant([1, 2]))), b.constant(-1e4))
    positions = b("Slice", b.weight(512, t.width, scale=1), b.constant([0]), b("Shape", tokens, start=1))
    x = t.normalize(b("Add", b("Gather", b.weight(vocabulary, t.width, scale=1), tokens), positions))
    for _ in range(layers):
        x = t.normalize(b("Add", t.attend(x, t.project_to_heads(x), t.project_to_heads(x), mask), x))
        x = t.normalize(b("Add", t.feed_forward(x), x))
    b.output("hidden", x, [1, "length", t.width])
    steps = [
        {"tokens": b.random.integers(0, vocabulary, (1, n)), "mask": np.ones((1, n), int)} for n in lengths
    ]
    b.record(folder, steps)


def encoder(folder: Path) -> None:
    """The size of MiniLM-L6, on 128 tokens."""
    record_encoder(folder, Transformer(384, 12), layers=6, vocabulary=30522, lengths=[128])


def shuffled_lengths() -> list[int]:
    return [int(length) for length in np.random.default_rng(0).permutation(np.arange(4, 132))]


def encoder_of_varying_length(folder: Path) -> None:
    record_encoder(folder, Transformer(128, 4), layers=2, vocabulary=1000, lengths=shuffled_lengths())


def decoder(folder: Path) -> None:
    """Generates 256 tokens, one a step, with a cache that starts empty."""
    t = Transformer(256, 8)
    b = t.b
    vocabulary = 4096
    first: Arrays = {}
    state = {}

    def cached(name: str, new: str) -> str:
        past = b.input(f"past_{name}", [1, t.heads, "past", t.width // t.heads])
        present = b("Concat", past, new, axis=2)
        b.output(f"present_{name}", present, [1, t.heads, "present", t.width // t.heads])
        first[past] = np.zeros((1, t.heads, 0, t.width // t.heads), np.float32)
        state[past] = f"present_{name}"
        return present

    x = b("Gather", b.weight(vocabulary, t.width, scale=1), b.input("token", [1, 1], TensorProto.INT64))
    x = b(
        "Add", x, b("Gather", b.weight(512, t.width, scale=1), b.input("position", [1, 1], TensorProto.INT64))
    )
    for layer in range(4):
        y = t.normalize(x)
        keys, values = (cached(f"{part}_{layer}", t.project_to_heads(y)) for part in ("keys", "values"))
        x = b("Add", x, t.attend(y, keys, values))
        x = b("Add", x, t.feed_forward(t.normalize(x)))
    b.output("logits", t.dense(t.normalize(x), t.width, vocabulary), [1, 1, vocabulary])
    steps = [
        {"token": b.random.integers(0, vocabulary, (1, 1)), "position": np.array([[i]])} for i in range(256)
    ]
    b.record(folder, [steps[0] | first, *steps[1:]], state)


def recurrent_weights(b: Builder, gates: int, features: int, units: int) -> list[str]:
    scale = units**-0.5
    rows = gates * units
    return [b.weight(1, rows, n, scale=scale) for n in (features, units)] + [
        b.weight(1, 2 * rows, scale=scale)
    ]


def sample_lstm(folder: Path) -> None:
    """As guitar amplifier models are: one sample in, one out."""
    b = Builder()
    shape = [1, 1, 16]
    inputs = [
        b.input("x", [1, 1, 1]),
        *recurrent_weights(b, 4, 1, 16),
        "",
        b.input("h", shape),
        b.input("c", shape),
    ]
    _, h, c = b.node("LSTM", inputs, 3, hidden_size=16)
    b.output("y", b("Add", b("MatMul", h, b.weight(16, 1, scale=0.25)), b.weight(1, scale=0.1)), [1, 1, 1])
    b.output("next_h", h, shape)
    b.output("next_c", c, shape)
    steps: list[Arrays] = [{"x": b.noise(1, 1, 1)} for _ in range(200)]
    steps[0] |= {"h": np.zeros(shape, np.float32), "c": np.zeros(shape, np.float32)}
    b.record(folder, steps, {"h": "next_h", "c": "next_c"})


def gru_of_varying_length(folder: Path) -> None:
    b = Builder()
    x = b.input("features", [1, 40, "frames"])
    x = b("Relu", b("Conv", x, b.weight(64, 40, 5, scale=0.1), b.weight(64, scale=0.1), pads=[2, 2]))
    x = b("Transpose", x, perm=[2, 0, 1])
    x = b("GRU", x, *recurrent_weights(b, 3, 64, 128), hidden_size=128, linear_before_reset=1)
    x = b("MatMul", b("Squeeze", x, b.constant([1])), b.weight(128, 32, scale=0.1))
    b.output("scores", b("LogSoftmax", x, axis=-1), ["frames", 1, 32])
    b.record(folder, [{"features": b.noise(1, 40, frames)} for frames in shuffled_lengths()])
