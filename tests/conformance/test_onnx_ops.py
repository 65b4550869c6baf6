"""Older opsets, attribute values that ONNX's own tests leave out, and shapes that are not known ahead."""

from itertools import product

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx_harness import case, compare, floats, integers, ints, positive, real

LAST = np.iinfo(np.int64).max


def strings(*values):
    return np.array(values, object)


def math_cases():
    yield case("Clip", 7, real(3, 4), min=-0.5)
    yield case("Clip", 11, real(3, 4), None, np.float32(0.2))
    yield case("Clip", 13, integers(-9, 9, 8), np.int64(3), np.int64(-3))
    yield case("Pow", 7, positive(3, 4), real(4))
    yield case("Pow", 15, integers(1, 9, 5, dtype=np.int32), floats(2))
    yield case("Mod", 10, integers(-9, 9, 12), ints(-4))
    yield case("Mod", 10, real(12), floats(-0.3), fmod=1)
    yield case("Div", 7, integers(-9, 9, 12), ints(4))
    yield case("Mean", 8, real(2, 1), real(3), real(1))
    yield case("Gemm", 7, real(4, 3), real(5, 4), real(5), transA=1, transB=1, alpha=0.5, beta=2.0)
    yield case("Gemm", 11, real(3, 4), real(4, 5))
    yield case("MatMul", 9, real(2, 1, 3, 4), real(5, 4, 2))
    yield case("MatMul", 9, integers(-9, 9, 4), integers(-9, 9, 2, 4, 3))
    yield case("Einsum", 12, real(2, 3, 4), real(2, 4, 5), equation="bij, bjk -> bki")
    yield case("PRelu", 9, real(2, 3, 4), real(3, 1))
    yield case("Shrink", 9, integers(-9, 9, 12, dtype=np.int32), bias=1.0, lambd=2.5)
    yield case("Celu", 12, real(9), alpha=0.3)
    yield case("Cast", 9, floats(1.5, -2e-9, np.nan, np.inf, -np.inf, 314.15926), to=8)
    yield case("Cast", 9, strings("1.5", "-2e3", "NaN", "-INF", "+INF"), to=1)
    yield case("Cast", 9, strings("12", "-9007199254740993"), to=7)
    yield case("Cast", 9, ints(12, -3), to=8)
    for op, opset, axis in product(["Softmax", "LogSoftmax", "Hardmax"], [7, 11, 13], [None, 0, 2]):
        yield case(op, opset, real(2, 3, 4), axis=axis)
    for op in ["Sum", "Prod", "Max", "Min", "Mean", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]:
        yield case(f"Reduce{op}", 7, positive(2, 3, 4))
        yield case(f"Reduce{op}", 11, positive(2, 3, 4), axes=[-1, 0], keepdims=0)
        yield case(f"Reduce{op}", 18, integers(1, 5, 2, 3, 4, dtype=np.int32), ints(1))
    yield case("ArgMax", 7, real(2, 3, 4), axis=1)
    yield case("ArgMin", 12, integers(0, 2, 4, 5, dtype=np.int32), axis=-1, select_last_index=1, keepdims=0)
    yield case("CumSum", 11, real(3, 4), np.int32(-1), exclusive=1, reverse=1)


def movement_cases():
    x = real(2, 3, 4)
    yield case("Reshape", 7, x, ints(0, -1, 2))
    yield case("Reshape", 14, real(0, 3), ints(3, 0), allowzero=1)
    yield case("Squeeze", 7, real(1, 3, 1))
    yield case("Squeeze", 11, real(1, 3, 1), axes=[-1])
    yield case("Unsqueeze", 11, x, axes=[-1, 0])
    yield case("Shape", 15, x, start=-2)
    yield case("Expand", 8, real(3, 1), ints(2, 1, 4))
    yield case("Tile", 7, x, ints(2, 1, 3))
    yield case("Transpose", 7, x)
    yield case("Concat", 11, x, real(2, 0, 4), x, axis=-2)
    yield case("Slice", 7, x, starts=[1, -3], ends=[9, -1], axes=[1, 2])
    yield case("Slice", 7, x, starts=[1], ends=[2])
    for start, end, step in [
        (-1, -LAST, -1),
        (1, LAST, 2),
        (9, 0, -2),
        (3, 1, 1),
        (-9, -9, -1),
    ]:
        yield case("Slice", 10, x, ints(start), ints(end), ints(2), ints(step))
    yield case("Split", 7, x, axis=2, split=[1, 3], outputs=2)
    yield case("Split", 11, x, axis=-1, outputs=2)
    yield case("Split", 13, x, ints(2, 0, 1), axis=1, outputs=3)
    yield case("Split", 18, real(7, 2), num_outputs=3, outputs=3)
    for axis in [0, 1, 3, -1]:
        yield case("Flatten", 11, x, axis=axis)
    yield case("Pad", 7, x, pads=[0, 1, 2, 1, 0, -1], value=1.5)
    for mode in ["constant", "reflect", "edge", "wrap"]:
        yield case("Pad", 19, x, ints(2, 1, 0, 3), None, ints(1, -1), mode=mode)
    yield case("Pad", 11, x, ints(0, -1, 1, 0, 1, 1), mode="edge")
    yield case("CenterCropPad", 18, x, ints(5, 1), axes=[0, -1])
    yield case("Trilu", 14, x, np.int64(-1), upper=0)
    yield case("EyeLike", 9, real(3, 4), k=1, dtype=7)
    yield case("DepthToSpace", 7, real(2, 8, 2, 3), blocksize=2)
    yield case("DepthToSpace", 11, real(2, 18, 2, 3), blocksize=3, mode="CRD")
    yield case("SpaceToDepth", 7, real(2, 3, 4, 6), blocksize=2)
    yield case("Gather", 11, x, integers(-3, 3, 2, 2), axis=1)
    yield case("GatherND", 12, x, integers(-3, 3, 2, 5, 1), batch_dims=1)
    yield case("GatherElements", 11, x, integers(-3, 3, 2, 5, 3), axis=1)
    yield case("Scatter", 9, real(3, 3), ints([1, 0, 2]), real(1, 3))
    yield case("ScatterND", 18, x, ints([1, -1], [1, 2]), real(2, 4), reduction="max")
    yield case("TensorScatter", 24, real(2, 3, 5, 4), real(2, 3, 2, 4), ints(4, 1), mode="circular")
    yield case("OneHot", 11, ints(-1, 7, 2, -9), np.int64(4), floats(2, 5), axis=0)
    yield case("TopK", 7, x, k=2, axis=1, outputs=2)
    yield case("TopK", 11, x, ints(3), largest=0, outputs=2)
    yield case("Compress", 11, x, np.array([False, True]), axis=-1)
    yield case("NonZero", 9, integers(0, 2, 3, 4))
    yield case("Unique", 11, integers(0, 2, 6, 2), axis=0, sorted=0, outputs=4)
    yield case("Dropout", 10, x, ratio=0.3)
    yield case("SplitToSequence", 11, x, np.int64(3), axis=-1)


def layer_cases():
    image = real(2, 4, 7, 6)
    pads = [
        {},
        {"pads": [1, 0, 2, 1]},
        *({"auto_pad": mode} for mode in ["VALID", "SAME_UPPER", "SAME_LOWER"]),
    ]
    for pad in pads:
        yield case("Conv", 7, image, real(6, 2, 3, 2), real(6), group=2, strides=[2, 1], **pad)
        yield case("ConvTranspose", 11, image, real(4, 3, 3, 4), real(6), group=2, strides=[2, 3], **pad)
        yield case("MaxPool", 8, image, kernel_shape=[3, 2], strides=[2, 1], outputs=2, **pad)
        for ceil_mode in (0, 1):
            window = {"kernel_shape": [3, 3], "strides": [3, 2], "ceil_mode": ceil_mode, **pad}
            yield case("MaxPool", 12, image, storage_order=1, outputs=2, **window)
            yield case("LpPool", 18, image, p=3, **window)
            yield case("AveragePool", 19, image, **window)
            yield case("AveragePool", 19, image, count_include_pad=1, **window)
    yield case("Conv", 11, real(1, 2, 4, 5, 6), real(3, 2, 2, 2, 2), dilations=[1, 2, 3])
    yield case("ConvTranspose", 11, image, real(4, 1, 3, 3), strides=[2, 2], output_shape=[14, 10])
    yield case(
        "ConvTranspose", 11, real(1, 2, 5), real(2, 3, 3), strides=[3], dilations=[2], output_padding=[2]
    )
    yield case("MaxPool", 12, integers(-99, 99, 1, 2, 9, dtype=np.int8), kernel_shape=[2], dilations=[3])
    for op in ["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"]:
        yield case(op, 7, image)
    yield case(
        "Col2Im",
        18,
        real(2, 12, 9),
        ints(5, 6),
        ints(2, 3),
        strides=[2, 1],
        pads=[1, 0, 0, 1],
        dilations=[1, 2],
    )
    yield case("BatchNormalization", 7, image, *(positive(4, 7, 6) for _ in range(4)), spatial=0)
    yield case("BatchNormalization", 9, real(3, 4), *(positive(4) for _ in range(4)))
    yield case("BatchNormalization", 15, image, *(positive(4) for _ in range(4)), training_mode=1, outputs=3)
    yield case("InstanceNormalization", 7, image, real(4), real(4))
    yield case("GroupNormalization", 21, image, real(4), real(4), num_groups=2)
    yield case("LayerNormalization", 17, image, real(7, 6), real(7, 6), axis=2, outputs=3)
    yield case("LayerNormalization", 17, real(3, 8, dtype=np.float16), real(8, dtype=np.float16))
    yield case("RMSNormalization", 23, image, real(6))
    yield case("LpNormalization", 7, image, p=1, axis=1)
    yield case("MeanVarianceNormalization", 9, image)
    yield case("LRN", 7, image, size=3, alpha=0.5)
    cache = [real(2, 2, 5, 8), real(2, 2, 5, 8)]
    yield case(
        "Attention",
        23,
        real(2, 3, 32),
        real(2, 3, 16),
        real(2, 3, 16),
        None,
        *cache,
        q_num_heads=4,
        kv_num_heads=2,
        is_causal=1,
        outputs=3,
    )
    yield case(
        "RotaryEmbedding",
        23,
        real(2, 3, 4, 8),
        real(9, 2),
        real(9, 2),
        integers(0, 9, 2, 4),
        interleaved=1,
        rotary_embedding_dim=4,
    )


def recurrent_cases():
    lengths = np.array([5, 2, 3], np.int32)
    for (op, gates), direction in product(
        [("RNN", 1), ("GRU", 3), ("LSTM", 4)], ["forward", "reverse", "bidirectional"]
    ):
        count = 2 if direction == "bidirectional" else 1
        weights = [
            real(5, 3, 2),
            real(count, gates * 4, 2),
            real(count, gates * 4, 4) / 2,
            real(count, gates * 8),
        ]
        state = [real(count, 3, 4) for _ in range(2 if op == "LSTM" else 1)]
        common = {"hidden_size": 4, "direction": direction, "outputs": 1 + len(state)}
        yield case(op, 7, *weights[:3], **common)
        yield case(op, 7, *weights, lengths, *state, **common)
        yield case(op, 14, *weights, np.array([0, 5, 1], np.int32), *state, **common)
        yield case(op, 14, *weights, clip=0.4, **common)
        names = ["HardSigmoid", "LeakyRelu", "Softsign"][: max(gates - 1, 1)]
        alphas = [0.3, 0.1][: len(names)] * count
        yield case(
            op,
            14,
            *weights,
            activations=names * count,
            activation_alpha=alphas,
            activation_beta=[0.4] * count,
            **common,
        )
        if op == "GRU":
            yield case(op, 7, *weights, lengths, *state, linear_before_reset=1, **common)
        if op == "LSTM":
            yield case(op, 7, *weights, None, *state, real(count, 12), **common)
            yield case(op, 7, *weights, input_forget=1, **common)


def control_cases():
    graph = onnx.parser.parse_graph
    summing = graph("body (float[2] s, float[2] x) => (float[2] t, float[2] y) { t = Add(s, x)  y = Neg(t) }")
    yield case(
        "Scan",
        8,
        ints(3, 1),
        real(2, 2),
        real(2, 3, 2),
        body=summing,
        num_scan_inputs=1,
        directions=[1],
        outputs=2,
    )
    yield case(
        "Scan", 9, real(2), real(40, 2), body=summing, num_scan_inputs=1, scan_input_directions=[1], outputs=2
    )
    yield case(
        "Scan",
        11,
        real(2),
        real(2, 5),
        body=summing,
        num_scan_inputs=1,
        scan_input_axes=[-1],
        scan_output_axes=[1],
        scan_output_directions=[1],
        outputs=2,
    )
    growing = graph("""body (int64 i, bool go, float[?] x) => (bool more, float[?] y, int64 size) {
        y = Concat<axis = 0>(x, x)  size = Size(y)
        limit = Constant<value_int = 50>()  more = Less(size, limit) }""")
    yield case("Loop", 13, np.int64(99), None, real(3), body=growing, outputs=2)
    for trips in (np.int64(2), np.int64(99), None):
        yield case("Loop", 13, trips, np.array(True), real(3), body=growing, outputs=2)


def image_cases():
    image = real(2, 3, 5, 6)
    for mode in ["nearest", "linear"]:
        yield case("Upsample", 7, image, scales=[1.0, 1.0, 2.0, 1.5], mode=mode)
        yield case("Upsample", 9, image, floats(1, 1, 3, 2), mode=mode)
        yield case("Resize", 10, image, floats(1, 1, 0.6, 1.5), mode=mode)
    transforms = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
    for mode, transform in product(["nearest", "linear", "cubic"], transforms):
        yield case(
            "Resize",
            11,
            image,
            floats(),
            floats(),
            ints(2, 3, 8, 4),
            mode=mode,
            coordinate_transformation_mode=transform,
        )
        yield case(
            "Resize",
            13,
            image,
            None,
            floats(1, 1, 2, 0.5),
            mode=mode,
            coordinate_transformation_mode=transform,
        )
    yield case(
        "Resize",
        11,
        image,
        floats(),
        floats(1, 1, 2, 2),
        coordinate_transformation_mode="tf_half_pixel_for_nn",
    )
    for mode, outside, aligned in product(
        ["nearest", "bilinear", "bicubic"], ["zeros", "border", "reflection"], [0, 1]
    ):
        yield case(
            "GridSample",
            16,
            image,
            real(2, 4, 7, 2) * 1.5,
            mode=mode,
            padding_mode=outside,
            align_corners=aligned,
        )
    yield case("AffineGrid", 20, real(2, 2, 3), ints(2, 1, 3, 4))
    boxes = floats([0, 0, 9, 7], [2.5, 1, 3, 1.5], [-4, 3, 15, 12], [3, 3, 3, 3])
    for opset, mode, ratio in product([10, 16], ["avg", "max"], [0, 2]):
        yield case(
            "RoiAlign",
            opset,
            image,
            boxes,
            ints(0, 1, 1, 0),
            mode=mode,
            sampling_ratio=ratio,
            output_height=2,
            output_width=3,
            spatial_scale=0.5,
        )
    yield case(
        "MaxRoiPool",
        7,
        image,
        np.hstack([floats([0], [1], [1], [0]), boxes]),
        pooled_shape=[2, 3],
        spatial_scale=0.5,
    )
    yield case(
        "DeformConv",
        19,
        real(2, 4, 5, 6),
        real(6, 2, 2, 3),
        real(2, 24, 3, 2),
        real(6),
        positive(2, 12, 3, 2),
        group=2,
        offset_group=2,
        strides=[2, 1],
        pads=[1, 0, 0, 0],
        dilations=[1, 2],
    )
    yield case("NonMaxSuppression", 10, positive(2, 9, 4), real(2, 3, 9), ints(4), floats(0.2))


def quantization_cases():
    unsigned = lambda *shape: integers(0, 256, *shape, dtype=np.uint8)
    signed = lambda *shape: integers(-60, 60, *shape, dtype=np.int8)
    scale = np.float32(0.02)
    yield case("QuantizeLinear", 10, real(3, 9) * 3, scale)
    yield case("QuantizeLinear", 13, real(3, 9), positive(3) / 99, signed(3), axis=0)
    yield case("QuantizeLinear", 21, real(3, 7), positive(3, 3) / 99, signed(3, 3), block_size=3)
    yield case("DequantizeLinear", 10, integers(-9999, 9999, 5, dtype=np.int32), scale)
    yield case("DequantizeLinear", 13, unsigned(2, 3, 4), positive(3), unsigned(3))
    yield case("DynamicQuantizeLinear", 11, real(4, 5), outputs=3)
    yield case("DynamicQuantizeLinear", 11, floats(0, 0), outputs=3)
    extremes = np.full((2, 999), 255, np.uint8)
    yield case("MatMulInteger", 10, extremes, extremes.T.copy())
    yield case("ConvInteger", 10, unsigned(1, 140, 4, 4), unsigned(4, 70, 3, 3), group=2)
    yield case("ConvInteger", 10, unsigned(1, 2, 310), unsigned(2, 2, 300))
    yield case("MatMulInteger", 10, unsigned(2, 3, 700), signed(700, 4), unsigned(), signed(4))
    yield case(
        "ConvInteger",
        10,
        unsigned(1, 4, 5, 5),
        unsigned(6, 2, 3, 3),
        unsigned(),
        unsigned(),
        group=2,
        pads=[1] * 4,
    )
    yield case(
        "QLinearMatMul",
        10,
        unsigned(3, 8),
        scale,
        unsigned(),
        signed(8, 4),
        positive(4) / 9,
        signed(4),
        np.float32(0.5),
        unsigned(),
    )
    yield case(
        "QLinearConv",
        10,
        unsigned(1, 2, 5, 5),
        scale,
        unsigned(),
        signed(3, 2, 3, 3),
        positive(3) / 9,
        np.zeros(3, np.int8),
        np.float32(0.9),
        unsigned(),
        integers(-999, 999, 3, dtype=np.int32),
        pads=[1] * 4,
    )


def signal_and_text_cases():
    yield case("DFT", 17, real(2, 6, 3, 1), np.int64(8), onesided=1)
    yield case("DFT", 17, real(2, 3, 7, 2), np.int64(5), axis=2, inverse=1)
    yield case("DFT", 20, real(2, 3, 10, 1))
    yield case("STFT", 17, real(2, 40, 1), np.int64(5), real(16))
    yield case("STFT", 17, real(2, 40, 1), np.int64(7), None, np.int64(12), onesided=0)
    yield case(
        "MelWeightMatrix", 17, np.int64(20), np.int64(256), np.int64(16000), np.float32(60), np.float32(7600)
    )
    yield case("StringSplit", 20, strings(" a  b c ", "", "d"), maxsplit=1, outputs=2)
    yield case("StringSplit", 20, strings(["a--b-", "--"], ["c", "x--y--z"]), delimiter="--", outputs=2)
    grams = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 1, "ngram_counts": [0, 2]}
    for mode in ["TF", "IDF", "TFIDF"]:
        words = strings(["a", "b", "a", "z", "b"], ["b", "b", "b", "a", "c"])
        yield case(
            "TfIdfVectorizer",
            9,
            words,
            mode=mode,
            pool_strings=list("ababbb"),
            ngram_indexes=[3, 0, 2, 1],
            weights=[0.5, 2.0, 3.0, 4.0],
            **grams,
        )


FAMILIES = [
    math_cases,
    movement_cases,
    layer_cases,
    recurrent_cases,
    control_cases,
    image_cases,
    quantization_cases,
    signal_and_text_cases,
]


@pytest.mark.parametrize("mode", ["weights", "fed", "hidden"])
@pytest.mark.parametrize("example", [example for family in FAMILIES for example in family()], ids=str)
def test_agrees_with_onnx_runtime(example, mode, tmp_path):
    compare(example, mode, tmp_path)
