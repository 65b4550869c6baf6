"""How Python's values become tensors, and back."""

import array

import ml_dtypes
import numpy as np
import pytest

import weir

TYPES = {
    **{name: name for name in ("bool", "float16", "complex64", "complex128")},
    **{f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "float": np.float32,
    "double": np.float64,
    "bfloat16": ml_dtypes.bfloat16,
}


@pytest.fixture
def echo(model_file):
    def through_a_model(element, value, shape="[]"):
        kind = f"{element}{shape}"
        path = model_file(f"echo ({kind} x) => ({kind} y) {{ y = Identity(x) }}")
        return weir.load(path).stream().step({"x": value})["y"]

    return through_a_model


@pytest.mark.parametrize("element", TYPES)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3), (70, 90)])
def test_every_element_type_comes_back(echo, element, shape):
    value = np.asarray(np.random.default_rng(0).integers(0, 100, shape)).astype(TYPES[element])
    result = echo(element, value)
    np.testing.assert_array_equal(result, value, strict=True)
    assert result.flags.writeable and not np.shares_memory(result, value)


GRID = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
LAYOUTS = {
    "fortran": np.asfortranarray(GRID),
    "sliced": GRID[:, ::2, 1:],
    "reversed": GRID[::-1, :, ::-1],
    "broadcast": np.broadcast_to(GRID[:1, :1], (2, 3, 4)),
    "big-endian": GRID.astype(">f4"),
    "unaligned": np.frombuffer(b"\0" + GRID.tobytes(), np.float32, offset=1),
    "field": np.rec.fromarrays([GRID, GRID.astype(np.uint8)]).f0,
    "buffer": array.array("f", [1, 2, 3]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_read(model_file, layout):
    stream = weir.load(model_file("twice (float[] x) => (float[] y) { y = Add(x, x) }")).stream()
    np.testing.assert_array_equal(stream.step({"x": LAYOUTS[layout]})["y"], 2 * np.array(LAYOUTS[layout]))


@pytest.mark.parametrize(
    ("element", "value"),
    [
        ("int64", 16000),
        ("int32", np.int64(7)),
        ("uint64", 2**64 - 1),
        ("uint8", [[1, 255]]),
        ("int8", []),
        ("float", 3),
        ("float", (0.5, 2)),
        ("float16", [0.5]),
        ("bfloat16", 1.5),
        ("complex64", [1j, 2]),
        ("bool", [True, False]),
    ],
)
def test_python_values_take_the_type_of_the_input(echo, element, value):
    np.testing.assert_array_equal(echo(element, value), np.array(value, TYPES[element]), strict=True)


@pytest.mark.parametrize(
    ("element", "value"),
    [
        ("int64", 0.5),
        ("uint8", 256),
        ("uint8", [-1]),
        ("int8", np.int64(300)),
        ("bool", 2),
        ("float", 1j),
        ("float", np.zeros(2)),
        ("int64", np.zeros(2, np.int32)),
        ("float", np.zeros(2, "datetime64[s]")),
        ("string", [1]),
    ],
)
def test_a_value_is_never_silently_changed(echo, element, value):
    with pytest.raises(weir.Error, match="input 'x'"):
        echo(element, value)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (b"a\0b\0", b"a\0b\0"),
        ([["é", b"\xff"]], [["é".encode(), b"\xff"]]),
        (np.array([b"a", b"bcd"]), [b"a", b"bcd"]),
        (np.array(["é", ""]), ["é".encode(), b""]),
        (np.array(["x", "yz"], np.dtypes.StringDType()), [b"x", b"yz"]),
    ],
)
def test_strings_are_bytes(echo, value, expected):
    assert echo("string", value).tolist() == expected


@pytest.mark.parametrize("sizes", [[], [2, 0, 3000]])
def test_a_sequence_is_a_list_of_arrays(echo, sizes):
    items = [np.arange(size, dtype=np.float32) for size in sizes]
    result = echo("seq(float[N])", items, shape="")
    assert [item.tolist() for item in result] == [item.tolist() for item in items]
