"""Small ONNX models that between them reach each export rule. The conformance tests share them."""

import numpy as np
import onnx_models

import weir

#: Name → the inputs, and nodes that compute `y`. A free dimension has size 3.
CASES = {
    "unary": (
        "float[2,3] x",
        "a = Sin(x) b = Exp(a) c = Sqrt(b) d = Log(c) e = Erf(d) f = Softplus(e) y = Reciprocal(f)",
    ),
    "pass_through": ("float[2] x", "y = Identity(x)"),
    "rounding": ("float[9] x", "a = Round(x) b = Floor(x) c = Ceil(x) d = Sign(x) y = Sum(a, b, c, d)"),
    "activations": (
        "float[9] x",
        "a = Elu(x) b = LeakyRelu(x) c = HardSigmoid(x) d = Relu(x) y = Sum(a, b, c, d)",
    ),
    "casts": (
        "float[9] x",
        "a = Cast<to = 6>(x) b = Cast<to = 9>(x) c = Cast<to = 6>(b) d = Add(a, c) y = Cast<to = 1>(d)",
    ),
    "integer_division": (
        "int32[9] x",
        "k = Constant<value = int32 {-2}>() a = Div(x, k) b = Mod(x, k) c = Mod<fmod = 1>(x, k) y = "
        "Concat<axis = 0>(a, b, c)",
    ),
    "logic": ("bool[9] x, bool[9] z", "a = Xor(x, z) b = Not(z) c = Where(a, b, x) y = Or(c, z)"),
    "reductions": (
        "float[n,4] x",
        "k = Constant<value_ints = [1]>() a = ReduceMax(x, k) b = ReduceMean(x, k) c = ReduceProd(x, k) "
        "y = Sum(a, b, c)",
    ),
    "argmax": (
        "int32[4,9] x",
        "a = ArgMax<axis = 1, select_last_index = 1>(x) b = ArgMin<axis = 1>(x) y = Concat<axis = 1>(a, b)",
    ),
    "cumsum": ("float[2,5] x", "k = Constant<value_int = 1>() y = CumSum<exclusive = 1, reverse = 1>(x, k)"),
    "top_k": ("float[5,2] x", "k = Constant<value_ints = [3]>() v, y = TopK<axis = 0>(x, k)"),
    "nonzero": ("bool[3,4] x", "y = NonZero(x)"),
    "slice": (
        "float[n,7] x",
        "b = Constant<value_ints = [-1, 1]>() e = Constant<value_ints = [-9, 6]>() a = "
        "Constant<value_ints = [0, 1]>() s = Constant<value_ints = [-1, 2]>() y = Slice(x, b, e, a, s)",
    ),
    **{
        f"pad_{mode}": (
            "float[n,5] x",
            f'p = Constant<value_ints = [0, 2, 1, 3]>() y = Pad<mode = "{mode}">(x, p)',
        )
        for mode in ["constant", "reflect", "edge"]
    },
    "gather": ("float[4,5] x, int64[6] i", "y = Gather<axis = 1>(x, i)"),
    "gather_elements": ("float[4,5] x, int64[4,2] i", "y = GatherElements<axis = 1>(x, i)"),
    "scatter": ("float[5,2] x, int64[4,1] i, float[4,2] u", 'y = ScatterND<reduction = "add">(x, i, u)'),
    "range": (
        "float[n,2] x",
        "s = Shape(x) z = Constant<value_int = 0>() o = Constant<value_int = 1>() c = Gather(s, z) y = "
        "Range(z, c, o)",
    ),
    "softmax": ("float[2,3,4] x", "a = Softmax<axis = 1>(x) y = LogSoftmax(a)"),
    "layer_norm": ("float[n,6] x, float[6] s", "y = LayerNormalization(x, s)"),
    "conv": (
        "float[n,4,7,6] x, float[6,2,3,2] w",
        "y = Conv<group = 2, strides = [2, 1], dilations = [1, 2], pads = [1, 0, 2, 1]>(x, w)",
    ),
    "conv_same": ("float[1,2,n] x, float[3,2,2] w", 'y = Conv<auto_pad = "SAME_LOWER", strides = [2]>(x, w)'),
    "conv_transpose": (
        "float[1,4,3,3] x, float[4,3,2,3] w",
        "y = ConvTranspose<group = 2, strides = [2, 2], pads = [0, 1, 0, 1], output_padding = [1, 1]>(x, w)",
    ),
    "max_pool": (
        "float[1,2,7,6] x",
        "y = MaxPool<kernel_shape = [2, 3], strides = [2, 2], ceil_mode = 1>(x)",
    ),
    "average_pool": ("float[1,2,7] x", "y = AveragePool<kernel_shape = [3], pads = [1, 1]>(x)"),
    "resize": (
        "float[1,1,3,4] x",
        's = Constant<value_floats = [1.0, 1.0, 2.0, 1.5]>() y = Resize<mode = "linear">(x, "", s)',
    ),
    "lstm": (
        "float[n,2,3] x, float[2,8,3] w, float[2,8,2] r, float[2,16] b",
        'y = LSTM<hidden_size = 2, direction = "bidirectional">(x, w, r, b)',
    ),
    "lstm_clipped": (
        "float[5,n,3] x, float[1,8,3] w, float[1,8,2] r",
        "y = LSTM<hidden_size = 2, clip = 0.5>(x, w, r)",
    ),
    "gru": (
        "float[4,2,3] x, float[1,6,3] w, float[1,6,2] r, float[1,12] b",
        "y = GRU<hidden_size = 2, linear_before_reset = 1>(x, w, r, b)",
    ),
    "rnn": ("float[4,2,3] x, float[1,2,3] w, float[1,2,2] r", "y = RNN<hidden_size = 2>(x, w, r)"),
    "rfft": ("float[n,8,1] x", "y = DFT<onesided = 1>(x)"),
    "ifft": ("float[2,6,2] x", "y = DFT<inverse = 1>(x)"),
    "branch": (
        "float[2] x, float[2] z, bool c",
        "y = If(c) <then_branch = t () => (float[2] a) { a = Neg(x) }, else_branch = e () => (float[2] "
        "b) { b = Identity(z) }>",
    ),
    "scan": (
        "float[2] s, float[n,2] x",
        "last, y = Scan<num_scan_inputs = 1, body = b (float[2] t, float[2] r) => (float[2] u, float[2] "
        "v) { u = Add(t, r) v = Mul(u, s) }>(s, x)",
    ),
    "while": (
        "float x",
        'k = Constant<value_float = 20.0>() go = Less(x, k) last, y = Loop("", go, x) <body = b (int64 '
        "i, bool c, float t) => (bool d, float u, float v) { a = Abs(t) u = Add(a, a) d = Less(u, k) v ="
        " Neg(u) }>",
    ),
}


def check(name, target, open_file):
    """Exports a case to `target`, and compares `open_file(target)`, a step, with the original."""
    declared, nodes = CASES[name]
    model = onnx_models.load(f"g ({declared}) => (y) {{ {nodes} }}", target.parent)
    # Naming a shape makes even an ONNX file go through the export rules.
    assert model.save(target, shapes={model.inputs[0].name: model.inputs[0].shape}) == {}
    step = open_file(target)
    random = np.random.default_rng(0)
    for _ in range(4):
        inputs = {}
        for port in model.inputs:
            values = random.uniform(-3, 3, [size or 3 for size in port.shape])
            inputs[port.name] = np.asarray(values > 0 if port.dtype == "bool" else values, port.dtype)
        got, want = step(inputs)["y"], model.stream().step(inputs)["y"]
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=2e-5)


def open_in_weir(path):
    return weir.load(path).stream().step
