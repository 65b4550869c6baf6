"""Each op agrees with NumPy, eagerly and in a graph, and the three lists of ops agree with one another."""

import ast
import re

import numpy as np
import pytest

import weir
from weir import _native

RANDOM = np.random.default_rng(1)
X, Y = RANDOM.uniform(0.1, 0.9, (2, 3, 4)).astype(np.float32)
N = RANDOM.integers(1, 6, (3, 4))
SQUARE = X @ X.T + np.eye(3, dtype=np.float32)
Z = (X + 1j * Y).astype(np.complex64)
IMAGE = RANDOM.normal(size=(1, 6, 4)).astype(np.float32)
KERNEL = RANDOM.normal(size=(3, 4, 2)).astype(np.float32)


def both_modes(function, *arrays):
    """The results as lists: eager, then from a model whose inputs' sizes are left open."""
    eager = function(*map(weir.asarray, arrays))
    inputs = {f"x{i}": array for i, array in enumerate(arrays)}
    graph = weir.trace(function, {name: (array.dtype, array.shape) for name, array in inputs.items()})
    traced = list(weir.load(graph).stream().step(inputs).values())
    for value, result in zip(graph.outputs.values(), traced):
        assert value.dtype == result.dtype
        assert all(size in (None, actual) for size, actual in zip(value.shape, result.shape, strict=True))
    return [value.numpy() for value in (eager if isinstance(eager, list | tuple) else [eager])], traced


def check(function, expected, *arrays):
    expected = list(expected) if isinstance(expected, list | tuple) else [expected]
    for results in both_modes(function, *arrays):
        for result, wanted in zip(results, expected, strict=True):
            np.testing.assert_allclose(result, np.asarray(wanted), rtol=2e-5, atol=2e-6, strict=True)


def each(names, *arrays, **attributes):
    return [pytest.param(name, arrays, attributes, id=name) for name in names.split()]


@pytest.mark.parametrize(
    "name, arrays, attributes",
    [
        *each(
            "negative abs sign square sqrt reciprocal exp expm1 log log1p floor ceil trunc rint sin cos tan",
            X,
        ),
        *each("arcsin arccos arctan sinh cosh tanh arcsinh arctanh isnan isinf isfinite logical_not", X),
        *each("zeros_like ones_like ravel transpose matrix_transpose flip sort argsort shape size", X),
        *each("sum prod max min mean var any all argmax argmin cumsum cumprod", X),
        *each("sum prod max min mean var any all", X, axis=(0,), keepdims=True),
        *each("argmax argmin cumsum cumprod expand_dims flip sort", X, axis=1),
        *each("arccosh", X + 1),
        *each("invert unique mean", N),
        *each("sum argwhere", X > 0.5),
        *each("real imag conj angle abs", Z),
        *each(
            "add subtract multiply divide floor_divide remainder fmod power maximum minimum arctan2", X, Y[0]
        ),
        *each(
            "equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor",
            N,
            N[0],
        ),
        *each("bitwise_and bitwise_or bitwise_xor left_shift right_shift divide", N, N[0]),
        *each("where", X > 0.5, X, Y),
        *each("clip", X, Y / 2, Y),
        *each("matmul", X, Y.T),
        *each("squeeze", X[None, :, None]),
        *each("roll", X, shift=1, axis=1),
        *each("moveaxis", IMAGE, source=0, destination=-1),
        *each("take take_along_axis", X, N % 3, axis=0),
        *each("searchsorted", np.sort(X[0]), Y, side="right"),
        *each("fft ifft irfft", Z),
        *each("rfft fft", X, n=6),
        *each("cholesky det inv slogdet", SQUARE),
        *each("solve", SQUARE, X),
    ],
)
def test_as_in_numpy(name, arrays, attributes):
    reference = next(getattr(module, name) for module in (np.fft, np, np.linalg) if hasattr(module, name))
    expected = reference(*arrays, **attributes)
    check(
        lambda *xs: getattr(weir, name)(*xs, **attributes),
        np.array(expected) if name == "shape" else expected,
        *arrays,
    )


@pytest.mark.parametrize(
    "function",
    [
        lambda m, x: m.reshape(x, [2, -1]),
        lambda m, x: m.reshape(x, [m.shape(x)[1], 3]),
        lambda m, x: m.broadcast_to(x, [2, 3, 4]),
        lambda m, x: m.tile(x, [2, 1]),
        lambda m, x: m.concatenate([x, x * 2], axis=1),
        lambda m, x: m.stack([x, -x], 2),
        lambda m, x: m.split(x, 2, axis=1),
        lambda m, x: m.unstack(x),
        lambda m, x: m.pad(x, [[1, 0], [2, 1]], mode="reflect"),
        lambda m, x: m.pad(x, 1),
        lambda m, x: m.astype(x * 9, np.int16),
        lambda m, x: m.arange(2, 11, 3),
        lambda m, x: (
            m.eye(3, dtype="float32") + m.ones([3], "float32") + m.zeros(3, "float32") + m.full([3], x[0, 0])
        ),
        lambda m, x: (1 - x) / 2 + 3 * x**2 - 2**x // 0.25 % 3 + abs(-x),
        lambda m, x: (x > 0.3) & ~(x >= 0.7) | (x == x[0]) ^ (x != 0),
        lambda m, x: m.astype(x, np.complex64) * 1j + 2,
        lambda m, x: Y + x @ x.T @ x,
        lambda m, x: [x[1], x[-1, 2], x[1:], x[:2, ::-1], x[..., None, 1:3], x[None], x[-1:0:-1, -3:], x[()]],
        lambda m, x: [x[[2, 0]], x[1:, N[:2] % 4], x[..., [1]], x[x > 0.5], x[m.argmax(x[:, 0])]],
    ],
)
def test_expressions(function):
    check(lambda x: function(weir, x), function(np, X), X)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def test_layers():
    check(weir.dense, X @ Y.T + X[:, 0], X, Y.T, X[:, 0])
    check(weir.softmax, softmax(X), X)
    check(weir.silu, X * sigmoid(X), X)
    check(weir.layer_norm, (X - X.mean(1)[:, None]) / np.sqrt(X.var(1) + 1e-5)[:, None] * Y[0], X, Y[0])
    check(weir.attention, softmax(X @ Y.T / 2) @ X, X, Y, X)
    check(lambda *xs: weir.einsum(xs, "ij,kj->ki"), Y @ X.T, X, Y)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(IMAGE, [(0, 0), (1, 1), (0, 0)]), 3, axis=1)
    check(
        lambda x, w: weir.conv(x, w, padding="same"),
        np.einsum("btck,kco->bto", windows, KERNEL),
        IMAGE,
        KERNEL,
    )
    check(lambda x: weir.max_pool(x, 2), IMAGE.reshape(1, 3, 2, 4).max(2), IMAGE)
    check(lambda x: weir.average_pool(x, 2), IMAGE.reshape(1, 3, 2, 4).mean(2), IMAGE)
    check(lambda x: weir.matmul(weir.svd(x, False)[0] * weir.svd(x)[1], weir.svd(x, False)[2]), X, X)


def test_lstm():
    weights, recurrent = RANDOM.normal(size=(2, 4, 16)).astype(np.float32)
    h = c = np.zeros((1, 4), np.float32)
    outputs = []
    for x in X:
        i, f, g, o = np.split(x @ weights + h @ recurrent, 4, axis=1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        outputs.append(h := sigmoid(o) * np.tanh(c))
    check(weir.lstm, [np.stack(outputs), h, c], X[:, None], weights, recurrent)


def test_random_numbers_move_on_and_follow_their_seed():
    def draws(seed):
        stream = weir.load(weir.trace(lambda: weir.random_normal([500], seed=seed), {})).stream()
        return np.stack([stream.step()["output"] for _ in range(2)])

    first = draws(0)
    assert np.array_equal(first, draws(0)) and not np.array_equal(first, draws(1))
    assert not np.array_equal(*first) and abs(first.std() - 1) < 0.1
    assert not np.array_equal(weir.random_uniform([9]), weir.random_uniform([9]))
    kept = weir.dropout(weir.ones([1000]), 0.75, seed=1).numpy()
    assert set(kept) == {0, 4} and abs(kept.mean() - 1) < 0.2


@pytest.mark.parametrize("order", "CF")
def test_create(order):
    graph = weir.Graph()
    graph.output("y", weir.create(graph.input("shape", "int32", [3]), "int16", order, True))
    for array in weir.create([2, 3, 4], "int16", order, True).numpy(), graph.run({"shape": [2, 3, 4]})["y"]:
        assert array.strides == np.zeros((2, 3, 4), np.int16, order).strides and not array.any()
    assert (weir.create([2]).dtype, graph.outputs["y"].shape) == ("float32", (None, None, None))
    with pytest.raises(weir.Error, match="order cannot be 'K'"):
        weir.create([2], order="K")


def test_any_layout_is_an_input_and_no_result_shares_it():
    for array in np.asfortranarray(X), X[::-1, ::2], np.broadcast_to(X[0], (3, 4)):
        np.testing.assert_array_equal(weir.add(array, array), array + array)
    array = X.copy()
    held = [weir.identity(array), weir.asarray(array), weir.Variable(array), weir.list_unstack(array)]
    array[:] = 0
    for value in [*held[:3], weir.list_stack(held[3])]:
        np.testing.assert_array_equal(value, X)


def test_changing_shapes_and_values():
    for size in range(1, 40):
        assert weir.reshape(weir.arange(2 * size) + 1, [size, 2]).numpy()[-1].tolist() == [
            2 * size - 1,
            2 * size,
        ]


def test_ops_of_the_formats():
    check(lambda x: weir.apply("onnx.Softmax", [x], {"axis": 0}), softmax(X.T).T, X)
    check(
        lambda x: weir.apply("onnx.Softmax", [x], version=11),
        softmax(IMAGE.ravel()).reshape(IMAGE.shape),
        IMAGE,
    )
    check(lambda x: weir.apply("tf.Split", [1, x], {"num_split": 2}), np.split(X, 2, 1), X)
    check(lambda x: weir.apply("tf.ConcatV2", [x, x, 0]), np.concatenate([X, X]), X)
    check(lambda x: weir.apply("openvino.Clamp", [x], {"min": 0, "max": 0.5}), np.minimum(X, 0.5), X)
    check(lambda: weir.apply("tf.Empty", [[2]], {"dtype": np.int8, "init": True}), np.zeros(2, np.int8))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: weir.add(X, N), "float32.*int64"),
        (lambda: weir.add(X, X.T), r"\[3,4\].*\[4,3\]"),
        (lambda: weir.add(N, 0.5), "a float cannot stand for int64"),
        (lambda: weir.add(N.astype(np.int8), 300), "does not fit int8"),
        (lambda: weir.add(X), "input 'b' is missing"),
        (lambda: weir.asarray(X)[3], "range"),
        (lambda: weir.asarray(X)[0, [1]], "array in an index"),
        (lambda: weir.apply("frobnicate"), "there is no op 'frobnicate'"),
        (lambda: weir.apply("exp", [X], {"base": 2}), "no attribute 'base'"),
        (lambda: weir.softmax(X, "last"), "attribute 'axis'.*string"),
        (lambda: weir.assert_that(X > 0.5, "too small"), "too small"),
        (lambda: bool(weir.Graph().input("x", bool)), "symbolic"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(weir.Error, match=message):
        call()


def test_the_stubs_and_the_headers_list_the_table(root):
    table = {
        text.partition("(")[0]: re.findall(r"[({,] ?(\w+)", re.sub(r"-> \(.*?\)|list\(int\)", "", text))
        for text in _native.op_signatures()
    }
    stubs = ast.parse((root / "python/weir/ops.pyi").read_text()).body
    assert {f.name: [a.arg for a in f.args.args] for f in stubs if isinstance(f, ast.FunctionDef)} == table
    headers = "".join((root / "include/weir" / name).read_text() for name in ("ops.h", "layers.h"))
    calls = re.findall(
        r'inline \w+ (\w+)\((.*?)\) \{\s+(?:return )?apply\w*\(\s*"\1"',
        re.sub(r".*operator.*", "", headers),
        re.S,
    )
    assert {name: re.findall(r"(\w+)(?: = [^,]+)?(?:,|$)", listed) for name, listed in calls} == table
