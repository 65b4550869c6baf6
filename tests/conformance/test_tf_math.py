"""Element-wise ops, reductions, products and Fourier transforms."""

import numpy as np
from tf_harness import (
    BOOL,
    COMPLEX,
    FLOATS,
    INTEGERS,
    NUMBERS,
    WIDE_FLOATS,
    Row,
    check_row,
    each,
    numpy_type,
    rows,
    tf,
)


def unary(name="x", low=-4, high=4, special=True, **attributes):
    return lambda draw: {name: draw.tensor(draw.shape(), None, low, high, special=special), **attributes}


def binary(first="x", second="y", low=-4, high=4, special=True, broadcasts=True, **attributes):
    def arguments(draw):
        shape = draw.shape()
        shapes = [draw.broadcastable(shape) if broadcasts else shape for _ in range(2)]
        x, y = (draw.tensor(shape, None, low, high, special=special) for shape in shapes)
        return {first: x, second: y, **attributes}

    return arguments


def division(draw):
    arguments = binary(low=-20, high=20)(draw)
    if draw.dtype in INTEGERS and draw.chance(0.9):
        arguments["y"][arguments["y"] == 0] = 3
    return arguments


def power(draw):
    arguments = binary(low=-3, high=3)(draw)
    if draw.dtype in INTEGERS:
        arguments["y"] = np.asarray(np.abs(arguments["y"]))
    return arguments


def equality(draw):
    if draw.chance(0.8):
        return binary(low=-1, high=1)(draw)
    return dict(x=draw.tensor(draw.shape()), y=draw.tensor(draw.shape()), incompatible_shape_error=False)


def terms(draw):
    shape = draw.shape()
    return dict(inputs=[draw.tensor(shape) for _ in range(draw.integer(1, 4))])


def accumulated_terms(draw):
    arguments = terms(draw)
    return dict(arguments, shape=arguments["inputs"][0].shape)


def clip(draw):
    shape = draw.shape()
    bound = lambda low, high: draw.tensor(draw.choice([shape, []]), None, low, high)
    return dict(t=draw.tensor(shape), clip_value_min=bound(-3, 1), clip_value_max=bound(1, 3))


def select(draw):
    shape = draw.shape()
    condition = draw.tensor(draw.choice([shape, shape[:1], []]), "bool")
    return dict(condition=condition, x=draw.tensor(shape), y=draw.tensor(shape))


def select_broadcast(draw):
    shape = draw.shape()
    operand = lambda dtype=None: draw.tensor(draw.broadcastable(shape), dtype)
    return dict(condition=operand("bool"), t=operand(), e=operand())


def cast(draw):
    target = draw.choice(FLOATS + INTEGERS + COMPLEX + BOOL)
    low = 0 if target.startswith("u") and draw.dtype not in INTEGERS else -100
    return dict(x=draw.tensor(draw.shape(), None, low, 100), DstT=tf.as_dtype(target))


def truncating_cast(draw):
    return dict(x=draw.tensor(draw.shape()), DstT=tf.as_dtype(draw.choice(FLOATS)), Truncate=True)


def bitcast(draw):
    target = draw.choice(INTEGERS)
    ratio = numpy_type(target).itemsize // numpy_type(draw.dtype).itemsize
    return dict(input=draw.tensor(draw.shape() + [ratio] * (ratio > 1)), type=tf.as_dtype(target))


def to_real(name):
    return lambda draw: {name: draw.tensor(draw.shape()), "Tout": tf.as_dtype(draw.dtype).real_dtype}


def to_complex(draw):
    return dict(binary("real", "imag")(draw), Tout=tf.complex64 if draw.dtype == "float32" else tf.complex128)


def polygamma(draw):
    shape = draw.shape()
    return dict(a=draw.tensor(shape, None, 0, 4).round(), x=draw.tensor(shape, None, 0.2, 8))


def betainc(draw):
    shape = draw.shape()
    operand = lambda low, high: draw.tensor(draw.choice([shape, shape, []]), None, low, high)
    return dict(a=operand(0.2, 6), b=operand(0.2, 6), x=operand(0, 1))


def reduction(low=-4, high=4, special=True):
    def arguments(draw):
        # TensorFlow's mean of no numbers is NaN, but of no complex numbers zero.
        shape = draw.shape(0, 3, empty=draw.dtype not in COMPLEX)
        x = draw.tensor(shape, None, low, high, special=special and draw.chance(0.3))
        axes = draw.axis(x.ndim) if x.ndim and draw.chance(0.3) else draw.axes(x.ndim)
        return dict(input=x, axis=draw.index(axes), keep_dims=draw.chance())

    return arguments


def find_extreme(draw):
    x = draw.tensor(draw.shape(1))
    return dict(
        input=x, dimension=draw.index(draw.axis(x.ndim)), output_type=draw.choice([tf.int32, tf.int64])
    )


def running(bound):
    def arguments(draw):
        x = draw.tensor(draw.shape(1, 3), None, -bound, bound)
        return dict(x=x, axis=draw.index(draw.axis(x.ndim)), exclusive=draw.chance(), reverse=draw.chance())

    return arguments


def cross_entropy(draw):
    shape = draw.shape(2, 2)
    return dict(
        features=draw.tensor(shape), labels=draw.tensor(draw.choice([shape, [1, shape[1]]]), None, 0, 1)
    )


def sparse_cross_entropy(draw):
    batch, classes = draw.shape(2, 2)
    return dict(features=draw.tensor([batch, classes]), labels=draw.indices([batch], classes))


def product(first, second, flag, batch_shapes):
    def arguments(draw):
        rows, inner, columns = draw.shape(3, 3)
        result = {}
        for name, batch, sides in zip([first, second], batch_shapes(draw), [[rows, inner], [inner, columns]]):
            result[flag + name] = flipped = draw.chance()
            result[name] = draw.tensor(batch + (sides[::-1] if flipped else sides), None, -2, 2)
        return result

    return arguments


def broadcast_batches(draw):
    batch = draw.integers(draw.integer(0, 3), 1, 3)
    return [draw.broadcastable(batch), draw.broadcastable(batch)]


matrices = product("a", "b", "transpose_", lambda draw: [[], []])
batches = product("x", "y", "adj_", broadcast_batches)

EQUATIONS = [
    "ij,jk->ik",
    "bij,bjk->bik",
    "...ij,...jk->...ik",
    "abc,cde->abde",
    "aecd,abcd->acbe",
    "ij->ji",
    "ii->i",
    "ii->",
    "i->ii ij->jiji",
    "ij->j",
    "i,j->ij",
    "i,i->",
    "...i->...",
    "iij,jk->ki",
    "ab,cd->ca",
    "a...b,b->...a",
]


def einsum(draw):
    equation = draw.choice(EQUATIONS)
    sizes = {label: [draw.integer(1, 4)] for label in "abcdeijk"} | {"*": draw.shape(0, 2)}
    operands = equation.split("->")[0].replace("...", "*").split(",")
    shapes = [[size for label in labels for size in sizes[label]] for labels in operands]
    return dict(inputs=[draw.tensor(shape, None, -2, 2) for shape in shapes], equation=equation)


def fourier(axes):
    return lambda draw: dict(input=draw.tensor(draw.shape(axes, 4), None, -1, 1))


def real_fourier(axes):
    def arguments(draw):
        x = draw.tensor(draw.shape(axes, 4, empty=False), None, -1, 1)
        lengths = [draw.choice([size, draw.integer(1, size)]) for size in x.shape[-axes:]]
        return dict(input=x, fft_length=lengths, Tcomplex=tf.complex64 if x.itemsize == 4 else tf.complex128)

    return arguments


def inverse_real_fourier(axes):
    def arguments(draw):
        signal = draw.tensor(draw.shape(axes, 4, empty=False), "float64", -1, 1)
        spectrum = np.fft.rfftn(signal, axes=range(-axes, 0)).astype(draw.dtype)
        return dict(input=spectrum, fft_length=signal.shape[-axes:], Treal=tf.as_dtype(draw.dtype).real_dtype)

    return arguments


ROWS = [
    *rows("Add AddV2 Sub Mul Maximum Minimum SquaredDifference", binary()),
    *rows("MulNoNan DivNoNan Xdivy Xlogy Xlog1py Atan2", binary()),
    *rows("Less LessEqual Greater GreaterEqual", binary()),
    *rows("Div RealDiv FloorDiv TruncateDiv FloorMod Mod TruncateMod", division),
    *rows("Equal NotEqual", equality),
    *rows("LogicalAnd LogicalOr", binary(), types=BOOL),
    *rows("BitwiseAnd BitwiseOr BitwiseXor", binary(low=-120, high=120)),
    *rows("LeftShift RightShift", binary(low=-10, high=70)),
    *rows("Invert PopulationCount", unary(low=-120, high=120)),
    Row("LogicalNot", unary(), BOOL),
    Row("Pow", power),
    Row("NextAfter", binary("x1", "x2"), slack=0),
    Row("ApproximateEqual", binary(broadcasts=False, special=False, tolerance=2.0)),
    Row("AddN", terms, NUMBERS, slack=2),
    Row("AccumulateNV2", accumulated_terms, WIDE_FLOATS + ("int32",)),
    Row("ClipByValue", clip),
    Row("Select", select),
    Row("SelectV2", select_broadcast),
    Row("Cast", cast, NUMBERS + BOOL),
    Row("Cast", truncating_cast, FLOATS, slack=0, label="truncate"),
    Row("Bitcast", bitcast, NUMBERS),
    Row("Complex", to_complex),
    Row("ComplexAbs", to_real("x")),
    *rows("Real Imag Angle", to_real("input")),
    Row("Conj", unary("input"), COMPLEX),
    *rows("Abs Neg Sign Square Sqrt Rsqrt Reciprocal Inv Exp Expm1 Log Log1p Floor Ceil Rint", unary()),
    Row("Round", unary(), FLOATS),  # TensorFlow's kernel rounds every integer to zero.
    *rows("Sin Cos Tan Atan Sinh Cosh Tanh Asinh Acosh IsNan IsInf IsFinite Erf Erfc Sigmoid", unary()),
    *rows("Asin Acos Atanh Erfinv Ndtri", unary(low=-1.1, high=1.1)),
    *rows("Lgamma Digamma", unary(low=-2, high=9), slack=10),
    Row("Polygamma", polygamma),
    Row("Zeta", binary("x", "q", 1.1, 6, special=False)),
    *rows("Igamma Igammac", binary("a", "x", 0.1, 8, special=False)),
    Row("Betainc", betainc),
    *rows("Relu Relu6 Elu Selu Softplus Softsign", unary("features", -8, 8)),
    *(Row("LeakyRelu", unary("features", alpha=alpha), label=str(alpha)) for alpha in (0.2, -1.5, 3.0)),
    *rows(
        "ReciprocalGrad InvGrad SqrtGrad RsqrtGrad SigmoidGrad TanhGrad",
        binary("y", "dy", special=False, broadcasts=False),
    ),
    *rows(
        "ReluGrad Relu6Grad LeakyReluGrad SoftplusGrad SoftsignGrad",
        binary("gradients", "features", -8, 8, special=False, broadcasts=False),
    ),
    *rows("EluGrad SeluGrad", binary("gradients", "outputs", special=False, broadcasts=False)),
    *rows("Sum Mean", reduction(), slack=4),
    *rows("Max Min", reduction()),
    Row("Prod", reduction(-1.5, 1.5), slack=4),
    Row("EuclideanNorm", reduction(-1, 1), slack=4),
    *rows("Any All", reduction(), types=BOOL),
    *rows("ArgMax ArgMin", find_extreme),
    Row("Cumsum", running(2), slack=4),
    Row("Cumprod", running(1.5), slack=4),
    Row("CumulativeLogsumexp", running(100)),
    *rows("Softmax LogSoftmax", lambda draw: dict(logits=draw.tensor(draw.shape(1))), slack=2),
    Row("L2Loss", lambda draw: dict(t=draw.tensor(draw.shape(0, 2))), slack=4),
    Row("SoftmaxCrossEntropyWithLogits", cross_entropy, slack=4),
    Row("SparseSoftmaxCrossEntropyWithLogits", sparse_cross_entropy, slack=4),
    Row("MatMul", matrices, slack=4),
    Row("SparseMatMul", matrices, ("float32",)),
    Row("BatchMatMul", product("x", "y", "adj_", lambda draw: [draw.shape(0, 2)] * 2), slack=4),
    Row("BatchMatMulV2", batches, slack=4),
    Row("BatchMatMulV3", lambda draw: dict(batches(draw), Tout=draw.dtype), type_attribute="Tout", slack=4),
    Row("Einsum", einsum, slack=4),
    *(
        row
        for axes, suffix in enumerate(["", "2D", "3D"], 1)
        for row in [
            *rows(f"FFT{suffix} IFFT{suffix}", fourier(axes), types=COMPLEX, slack=4),
            Row(f"RFFT{suffix}", real_fourier(axes), WIDE_FLOATS, slack=4),
            Row(f"IRFFT{suffix}", inverse_real_fourier(axes), COMPLEX),
        ]
    ),
]


@each(ROWS)
def test_op(row):
    check_row(row)
