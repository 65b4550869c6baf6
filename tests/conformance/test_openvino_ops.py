"""Runs one layer in Weir and in OpenVINO, in the first opset of each of its versions."""

import itertools

import numpy as np
import openvino as ov
import pytest
from ir_files import TYPE_NAMES, Net
from onnx_harness import Case, integers, positive, real

import weir

CORE = ov.Core()
CASES = []


def add(op, opsets, *inputs, outputs=1, **attributes):
    """The first input is fed, and the rest are constants. An attribute given as a set stands for a case
    with each of its members."""
    choices = [sorted(value) if isinstance(value, set) else [value] for value in attributes.values()]
    for opset, *values in itertools.product(np.atleast_1d(opsets).tolist(), *choices):
        CASES.append(Case(op, opset, inputs, outputs, dict(zip(attributes, values))))


def whole(*shape, low=-9):
    return integers(low, 10, *shape, dtype=np.int32)


BOTH = {False, True}
X, IMAGE = real(2, 3, 4), real(2, 4, 7, 6)
HALVES = np.float32([-2.5, -1.5, -0.5, 0, 0.4, 0.5, 1.5, 2.5])
SPECIAL = np.float32([np.inf, -np.inf, np.nan, 1])

for opset, names in {
    1: "Abs Atan Ceiling Cos Cosh Erf Exp Floor Negative ReLU Sigmoid Sign Sin Sinh Tan Tanh",
    2: "Gelu",
    4: "Asinh HSwish Mish SoftPlus Swish",
    5: "HSigmoid",
    9: "SoftSign",
    16: "Identity",
}.items():
    for name in names.split():
        add(name, opset, X)
for name in ("Acos", "Asin", "Atanh", "Log", "Sqrt"):
    add(name, 4, positive(5) / 2.1)
add("Acosh", 4, positive(5) + 1)
add("IsFinite", 10, SPECIAL)
add("IsNaN", 10, SPECIAL)
add("IsInf", 10, SPECIAL, detect_negative=BOTH, detect_positive=BOTH)
add("Gelu", 7, X, approximation_mode={"ERF", "TANH"})
add("Round", 5, HALVES, mode={"half_to_even", "half_away_from_zero"})
add("Clamp", 1, X, min=-0.5, max=0.25)
add("Clamp", 1, whole(9), min=-2.5, max={3.5, 1e9})
add("Elu", 1, X, alpha=0.3)
add("Selu", 1, X, [1.6], [1.05])
add("HardSigmoid", 1, X, 0.3, 0.4)
add("Swish", 4, X, 0.5)
for slope in (real(1), real(3), real(4), real(3, 1)):
    add("PReLU", 1, X, slope)
add("PReLU", 1, real(2, 3, 3), real(3))
add("Convert", 1, X * 5, destination_type={"i32", "i64", "boolean"})
add("ConvertLike", 1, X * 5, whole(1))
add("ConvertPromoteTypes", 14, whole(3), real(3), outputs=2, promote_unsafe=True)
add("ConvertPromoteTypes", 14, np.uint8([200]), whole(3), outputs=2, promote_unsafe=True)
add("FakeQuantize", 1, IMAGE, -1.0, 1.1, -positive(1, 4, 1, 1), positive(1, 4, 1, 1), levels={2, 256})

COMPARISONS = "Equal NotEqual Greater GreaterEqual Less LessEqual"
for (
    name
) in f"Add Subtract Multiply Divide FloorMod Mod Maximum Minimum SquaredDifference {COMPARISONS}".split():
    add(name, 1, X, real(3, 1))
    add(name, 1, whole(2, 3), np.int32([2, -3, 4]))
add("Divide", 1, whole(9), np.int32(-2), m_pythondiv=BOTH)
add("Power", 1, positive(3), real(3), auto_broadcast="none")
for name in ("LogicalAnd", "LogicalOr", "LogicalXor", "Xor"):
    add(name, 1, X > 0, real(4) > 0)
for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseLeftShift", "BitwiseRightShift"):
    add(name, 15, whole(6), whole(6, low=0))
add("LogicalNot", 1, X > 0)
add("BitwiseNot", 13, whole(4))
add("Select", 1, X > 0, real(4), real(3, 1))

for name in ("Sum", "Prod", "Mean", "Max", "Min", "L1", "L2"):
    add(f"Reduce{name}", 4, X, [0, -1], keep_dims=BOTH)
add("ReduceLogicalAnd", 1, X > -1, 1, keep_dims=BOTH)
add("ReduceLogicalOr", 1, X > 1, [2], keep_dims=BOTH)
add("CumSum", 3, X, -2, exclusive=BOTH, reverse=BOTH)

for a, b in ((real(2, 3, 3), real(3, 3)), (real(3), real(2, 3, 3)), (real(3, 3), real(3))):
    add("MatMul", 1, a, b, transpose_a=BOTH, transpose_b=BOTH)
add("Einsum", 7, X, real(4, 5), equation="...ij,jk->...ki")
add("Inverse", 14, real(2, 3, 3), adjoint=BOTH)
for name in ("DFT", "IDFT", "IRDFT"):
    add(name, 9, real(3, 6, 5, 2), [-1])
    add(name, 9, real(3, 6, 5, 2), [2, 0], [4, 2])
add("RDFT", 9, X, [-1])
add("RDFT", 9, X, [2, 1], [3, 2])
add("STFT", 15, real(2, 40), positive(5), 8, 3, transpose_frames=BOTH)

add("ShapeOf", 1, X)
add("ShapeOf", 3, X, output_type={"i32", "i64"})
add("Reshape", 1, X, [0, -1, 2], special_zero=True)
add("Reshape", 1, X, [4, -1], special_zero=False)
add("Squeeze", 1, real(1, 3, 1))
add("Squeeze", 1, real(1, 3, 1), [-1])
add("Squeeze", 15, real(1, 3, 1), [0, 1], allow_axis_skip=BOTH)
add("Unsqueeze", 1, X, [-1, 1])
add("Transpose", 1, X, [2, 0, 1])

add("Broadcast", [1, 3], real(3, 1), [2, 3, 4], mode="numpy")
add("Broadcast", [1, 3], real(3), [2, 3, 4], [1], mode="explicit")
add("Broadcast", 3, real(3, 1), [2, 1, 4], mode="bidirectional")
add("Tile", 1, X, [2])
add("Tile", 1, X, [2, 1, 3, 1])
add("Concat", 1, X, real(2, 1, 4), axis=-2)
add("Split", 1, X, -1, outputs=2, num_splits=2)
add("VariadicSplit", 1, X, 2, [1, -1, 1], outputs=3)
add("StridedSlice", 1, X, [0, 2, -1], [1, 0, 0], [1, -1, -2], begin_mask="0,1,0", end_mask={"1,0,0", "0,0,1"})
MASKS = {"begin_mask": "0,0,0", "end_mask": "0,0,0", "new_axis_mask": "1,0,0", "shrink_axis_mask": "0,0,1"}
add("StridedSlice", 1, X, [0, 0, -2], [0, 1, 0], [1, 1, 1], ellipsis_mask="0,1,0", **MASKS)
add("Slice", 8, X, [1, -1], [99, -99], [1, -2])
add("Slice", 8, X, [1], [3], [1], [-1])
add("SliceScatter", 15, X, real(2, 3, 2), [3], [0], [-2], [2])
add("Pad", [1, 12], X, [0, 1, 2], [1, 0, 3], pad_mode={"constant", "edge", "reflect", "symmetric"})
add("Pad", [1, 12], X, [0, -1, 2], [1, 0, -1], 1.5, pad_mode="constant")
add("Reverse", 1, X, [0, 2], mode="index")
add("Reverse", 1, X, [False, True, True], mode="mask")
add("Roll", 7, X, [5, -1], [2, 1])

add("ShuffleChannels", 1, IMAGE, axis={1, -1}, group=2)
add("DepthToSpace", 1, real(1, 8, 2, 3), block_size=2, mode={"blocks_first", "depth_first"})
add("SpaceToDepth", 1, real(1, 2, 4, 6), block_size=2, mode={"blocks_first", "depth_first"})
add("SpaceToBatch", 2, IMAGE, [1, 2, 4, 3], [0, 0, 1, 2], [0, 0, 0, 1])
add("BatchToSpace", 2, real(12, 2, 3, 2), [1, 1, 2, 3], [0, 0, 1, 2], [0, 0, 0, 1])

add("Gather", [1, 7, 8], X, [[2, -1], [0, 5]], 2)
add("Gather", [7, 8], X, [[2, 1], [0, 1]], -1, batch_dims={1, -1})
add("GatherElements", 6, X, integers(-3, 3, 2, 5, 4), axis=1)
add("GatherND", [5, 8], X, integers(0, 2, 2, 3, 1), batch_dims={0, 1, 2})
add("ScatterUpdate", 3, X, [[3], [0]], real(2, 3, 2, 1), -1)
add("ScatterNDUpdate", 4, X, [[1, 2], [0, -3]], real(2, 4))
add("ScatterNDUpdate", 15, X, [[1, 2], [1, 2]], real(2, 4), reduction={"sum", "sub", "prod", "min", "max"})
add("ScatterElementsUpdate", 3, X, [[[2, 0]]], real(1, 1, 2), 1)
REDUCTIONS = {"sum", "prod", "min", "max", "mean"}
add(
    "ScatterElementsUpdate",
    12,
    X,
    integers(-4, 4, 2, 2, 6),
    real(2, 2, 6),
    2,
    reduction=REDUCTIONS,
    use_init_val=BOTH,
)
add("OneHot", 1, np.int32([[0, 2, 7]]), 3, 2.0, -1.0, axis={0, -1})
add(
    "OneHot",
    16,
    np.int32([0, -1, 7]),
    3,
    2.0,
    -1.0,
    axis=1,
    negative_indices_mode={"ignore_negative", "normalize"},
)
add("Range", 1, np.float32(0.5), 5.0, 1.5)
add("Range", 4, np.int32(7), -1.0, -2, output_type={"f32", "i64"})
add("Eye", 9, np.int32(3), np.int32(4), np.int32(-1), np.int32([2]), output_type="f32")
add("TopK", [1, 3, 11], X, 2, outputs=2, axis={1, -1}, mode={"max", "min"}, sort={"value", "index"})
add(
    "TopK",
    11,
    whole(30),
    9,
    outputs=2,
    axis=0,
    mode="max",
    sort="value",
    stable=True,
    index_element_type="i64",
)
add("NonZero", 3, X > 0, output_type={"i32", "i64"})
add("Unique", 10, whole(4, 5), outputs=4, sorted=BOTH)
add("Unique", 10, np.int32([[3, 1], [0, 2], [3, 1]]), 0, outputs=4, sorted=BOTH)
add("Bucketize", 3, HALVES, [-1.5, 0.0, 2.0], with_right_bound=BOTH, output_type="i32")
add("SearchSorted", 15, HALVES, [[-1.5, 0.1, 9.0]], right_mode=BOTH)
add("ReverseSequence", 1, X, [3, 2], batch_axis=0, seq_axis=-1)

PADDINGS = {"explicit", "valid", "same_upper", "same_lower"}
WINDOW = {"strides": [2, 3], "pads_begin": [1, 0], "pads_end": [0, 1], "auto_pad": PADDINGS}
add("Convolution", 1, IMAGE, real(5, 4, 2, 3), dilations=[3, 1], **WINDOW)
add("GroupConvolution", 1, IMAGE, real(2, 3, 2, 2, 3), dilations=[1, 2], **WINDOW)
add("Convolution", 1, X, real(2, 3, 2), dilations=1, strides=1, pads_begin=1, pads_end=0)
for sizes in ((), ([13, 17],), ([15, 19],)):
    for name, weights in (("Convolution", real(4, 3, 3, 3)), ("GroupConvolution", real(2, 2, 3, 3, 3))):
        add(
            f"{name}BackpropData",
            1,
            IMAGE,
            weights,
            *sizes,
            dilations=[1, 1],
            output_padding={"0,0", "1,2"},
            **WINDOW,
        )
POOL = {"kernel": [3, 2], **WINDOW}
add("MaxPool", 1, IMAGE, rounding_type="floor", **POOL)
add("MaxPool", 1, IMAGE, rounding_type="ceil", **{**POOL, "auto_pad": {"explicit", "valid"}})
add("MaxPool", 8, IMAGE, outputs=2, dilations=[1, 2], axis={0, 1, 2}, **POOL)
add("MaxPool", 14, IMAGE, outputs=2, dilations=[1, 1], rounding_type="ceil_torch", **POOL)
add("AvgPool", 1, IMAGE, rounding_type="floor", **{"exclude-pad": BOTH}, **POOL)
add(
    "AvgPool",
    1,
    IMAGE,
    rounding_type="ceil",
    **{"exclude-pad": BOTH},
    **{**POOL, "strides": [2, 2], "kernel": [3, 3]},
)
add("AvgPool", 14, IMAGE, rounding_type="ceil_torch", **{"exclude-pad": BOTH}, **POOL)
add("AvgPool", 16, IMAGE, dilations=[2, 1], **{"exclude-pad": BOTH}, **POOL)
add("AdaptiveAvgPool", 8, IMAGE, [3, 4])
add("AdaptiveAvgPool", 8, X, [1])

add("BatchNormInference", 1, real(4), real(4), IMAGE, real(4), positive(4), epsilon=0.01)
add("BatchNormInference", 5, IMAGE, real(4), real(4), real(4), positive(4), epsilon=0.01)
add("MVN", 2, IMAGE, across_channels=BOTH, normalize_variance=BOTH, eps=0.1)
add("MVN", 6, IMAGE, [-1, 2], normalize_variance=BOTH, eps=0.1, eps_mode={"INSIDE_SQRT", "OUTSIDE_SQRT"})
add("GroupNormalization", 12, IMAGE, real(4), real(4), num_groups=2, epsilon=0.01)
add("NormalizeL2", 1, IMAGE, [1], eps=2, eps_mode={"add", "max"})
add("LRN", 1, IMAGE, [1], alpha=0.5, beta=0.75, bias=2, size=3)
add("LRN", 1, IMAGE, [2, 3], alpha=0.5, beta=0.75, bias=2, size=3)
add("GRN", 1, IMAGE, bias=0.1)
add("SoftMax", 1, X, axis=1)
add("SoftMax", 8, X, axis=-3)
add("LogSoftmax", 5, X, axis=-2)
for extra in ((), (real(3, 5),), (real(3, 5) > -1, 0.3)):
    add(
        "ScaledDotProductAttention",
        13,
        real(1, 2, 3, 4),
        real(1, 2, 5, 4),
        real(1, 2, 5, 4),
        *extra,
        causal=BOTH,
    )

RESIZE = {"pads_begin": [0, 0, 0, 0], "pads_end": [0, 0, 0, 0], "shape_calculation_mode": "sizes"}
COORDINATES = {"half_pixel", "pytorch_half_pixel", "asymmetric", "tf_half_pixel_for_nn", "align_corners"}
NEAREST = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"}
MODES = {"nearest", "linear", "linear_onnx", "cubic"}
add("Interpolate", 1, IMAGE, [10, 4], axes=[2, 3], mode={"nearest", "linear", "cubic"}, align_corners=BOTH)
add(
    "Interpolate",
    4,
    IMAGE,
    [10, 4],
    [1.0, 1.0],
    [2, 3],
    mode=MODES,
    coordinate_transformation_mode=COORDINATES,
    **RESIZE,
)
add("Interpolate", 11, IMAGE, [14, 3], [2, 3], mode="nearest", nearest_mode=NEAREST, **RESIZE)
add(
    "Interpolate",
    11,
    IMAGE,
    [10, 4],
    [2, 3],
    mode={"bilinear_pillow", "bicubic_pillow"},
    cube_coeff=-0.5,
    **RESIZE,
)
OUTSIDE = {"zeros", "border", "reflection"}
add(
    "GridSample",
    9,
    IMAGE,
    real(2, 3, 5, 2),
    mode={"nearest", "bilinear", "bicubic"},
    padding_mode=OUTSIDE,
    align_corners=BOTH,
)
BY_SCALES = {**RESIZE, "shape_calculation_mode": "scales", "pads_end": [0, 0, 1, 0]}
add("Interpolate", 4, IMAGE, [0, 0], [1.7, 1 / 3], [2, 3], mode=MODES, **BY_SCALES)
add("Interpolate", 11, IMAGE, [1.0, 1.0, 1.7, 0.6], mode=MODES, **BY_SCALES)
BOXES = (positive(2, 12, 4), positive(2, 3, 12), 4, 0.3, 0.5)
add("NonMaxSuppression", [1, 3, 4], *BOXES)
add(
    "NonMaxSuppression",
    [5, 9],
    *BOXES,
    outputs=3,
    box_encoding={"corner", "center"},
    sort_result_descending=BOTH,
)
add("NonMaxSuppression", [5, 9], *BOXES, 0.5, outputs=3, output_type="i32")


def cell_weights(gates, *directions, biases=None):
    return (
        real(*directions, gates * 4, 3),
        real(*directions, gates * 4, 4),
        real(*directions, (biases or gates) * 4),
    )


CELL = {"hidden_size": 4, "clip": {0, 0.6}, "activations_alpha": "", "activations_beta": ""}
FRAME, H = real(2, 3), real(2, 4)
add("RNNCell", 1, FRAME, H, *cell_weights(1), activations={"tanh", "relu"}, **CELL)
add("GRUCell", 3, FRAME, H, *cell_weights(3), activations="sigmoid,tanh", linear_before_reset=False, **CELL)
add(
    "GRUCell",
    3,
    FRAME,
    H,
    *cell_weights(3, biases=4),
    activations="sigmoid,tanh",
    linear_before_reset=True,
    **CELL,
)
add(
    "LSTMCell",
    4,
    FRAME,
    H,
    H / 2,
    *cell_weights(4),
    outputs=2,
    activations={"sigmoid,tanh,tanh", "tanh,relu,sigmoid"},
    **CELL,
)
add(
    "LSTMCell",
    1,
    FRAME,
    H,
    H / 2,
    *cell_weights(4),
    np.zeros(12, np.float32),
    outputs=2,
    weights_format="fico",
    **CELL,
)
for (direction, count), lengths in itertools.product(
    {"forward": 1, "reverse": 1, "bidirectional": 2}.items(), ([5, 5], [5, 2])
):
    frames, h, sequence = real(2, 5, 3), real(2, count, 4), {**CELL, "direction": direction}
    add(
        "RNNSequence",
        5,
        frames,
        h,
        lengths,
        *cell_weights(1, count),
        outputs=2,
        activations="tanh",
        **sequence,
    )
    weights = cell_weights(3, count, biases=4)
    add(
        "GRUSequence",
        5,
        frames,
        h,
        lengths,
        *weights,
        outputs=2,
        activations="sigmoid,tanh",
        linear_before_reset=True,
        **sequence,
    )
    add(
        "LSTMSequence",
        5,
        frames,
        h,
        h / 2,
        lengths,
        *cell_weights(4, count),
        outputs=3,
        activations="sigmoid,tanh,tanh",
        **sequence,
    )


@pytest.mark.parametrize("case", CASES, ids=str)
def test_layer(tmp_path, case):
    net = Net()
    x = case.inputs[0]
    fed = net.parameter("x", x.shape, TYPE_NAMES[x.dtype.name])
    ports = net.add(case.op, fed, *case.inputs[1:], opset=case.opset, outputs=case.outputs, **case.attributes)
    for index, port in enumerate(ports if case.outputs > 1 else [ports]):
        net.result(port, f"y{index}")
    path = net.save(tmp_path)

    expected = CORE.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})({"x": x})
    for name, got in weir.load(path).stream().step({"x": x}).items():
        np.testing.assert_allclose(got, expected[name], 1e-4, 1e-5, err_msg=str(case.attributes), strict=True)


def test_every_op_has_a_case_or_a_test_of_its_own():
    elsewhere = {"Parameter", "Const", "Result", "ReadValue", "Assign", "TensorIterator", "Loop", "If"}
    assert {case.op for case in CASES} | elsewhere == set(weir.supported_ops()["OpenVINO"])
