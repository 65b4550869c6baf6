"""The structure of ONNX files: scopes, functions, the ways to store a tensor, and damage."""

import contextlib

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import helper, numpy_helper
from onnx_models import floats, load, parse, run, save

import weir

SCALE = "m (float[2] x) => (float[2] y) <float[2] w = {2, 3}> { y = Mul(x, w) }"
NESTED = """m (float[2] x, float n) => (y, steps) <float[2] w = {2, 3}, float limit = {20}> {
    trips = Cast<to = 7>(n)
    y, steps = Loop(trips, "", x) <body = body (i, go, v) => (go, next, i) {
        total = ReduceSum<keepdims = 0>(v)
        is_small = Less(total, limit)
        next = If(is_small) <then_branch = a () => (grown) { grown = local.Scaled<by = 1.0>(v, w) },
                             else_branch = b () => (x) {}> }> }
    <domain: "local", opset_import: ["": 18]>
    Scaled <by> (a, b) => (c) { k = Constant<value_float: float = @by>()  p = Mul(a, b)  c = Mul(p, k) }"""


def with_initializer(tensor):
    model = parse("m () => (y) { y = Identity(w) }")
    tensor.name = "w"
    model.graph.initializer.append(tensor)
    return model


def with_external_data(**entries):
    tensor = onnx.TensorProto(
        dims=[2], data_type=onnx.TensorProto.FLOAT, data_location=onnx.TensorProto.EXTERNAL
    )
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return with_initializer(tensor)


def test_subgraphs_see_every_outer_scope(tmp_path):
    stream = load(NESTED, tmp_path).stream()
    for trips, want in [(1, [2, 3]), (3, [8, 27]), (4, [1, 1]), (5, [2, 3])]:
        outputs = stream.step({"x": floats([1, 1]), "n": trips})
        assert_array_equal(outputs["y"], want)
        assert_array_equal(outputs["steps"], range(trips))


def test_functions_take_attributes_defaults_and_optional_inputs(tmp_path):
    text = """m (float[2] x) => (a, b, c) <float top = {1}> {
            a = local.Outer(x)  b = local.Outer<slope = 0.25>(x, top)  c = local.Inner(x) }
        <domain: "local", opset_import: ["": 18, "local": 1]>
        Outer <slope: float = 0.5> (x, high) => (y, spare) {
            leaky = local.Inner<alpha: float = @slope>(x)  y = Clip(leaky, "", high)  spare = Neg(x) }
        <domain: "local", opset_import: ["": 18]>
        Inner <alpha> (x) => (y) { y = LeakyRelu<alpha: float = @alpha>(x) }"""
    outputs = run(text, tmp_path, x=floats([-100, 4]))
    assert {name: list(value) for name, value in outputs.items()} == {
        "a": [-50, 4],
        "b": [-25, 1],
        "c": [-1, 4],
    }


def test_a_call_chooses_among_overloads(tmp_path):
    text = """m (float[1] x) => (y, z) { y = local.F:first(x)  z = local.F:second(x) }
        <domain: "local", overload: "first", opset_import: ["": 18]> F (x) => (y) { y = Neg(x) }
        <domain: "local", overload: "second", opset_import: ["": 18]> F (x) => (y) { y = Sqrt(x) }"""
    assert run(text, tmp_path, x=floats([4])) == {"y": -4, "z": 2}


def test_nodes_may_come_in_any_order(tmp_path):
    text = "m (float[1] x) => (z) { z = Mul(y, y)  y = Add(x, x) }"
    assert run(text, tmp_path, x=floats([3]))["z"] == 36


def test_an_initializer_among_the_inputs_is_a_default(tmp_path):
    text = SCALE.replace("float[2] x", "float[2] x, float[2] w")
    assert_array_equal(run(text, tmp_path, x=floats([1, 1]))["y"], [2, 3])
    stream = load(text, tmp_path, inputs=["x", "w"]).stream()
    assert_array_equal(stream.step({"x": floats([1, 1]), "w": floats([5, 6])})["y"], [5, 6])


def test_inner_values_can_be_fed_and_fetched(tmp_path):
    text = "m (float[1] x) => (z) <float[1] a> { a = Unheard(x)  b = Neg(a)  z = Unheard(b) }"
    assert load(text, tmp_path, inputs=["a"], outputs=["b"]).stream().step({"a": floats([2])})["b"] == -2


@pytest.mark.parametrize("dtype", "?bhilBHILefdFD")
def test_tensors_may_be_listed_or_raw_at_any_alignment(tmp_path, dtype):
    want = np.arange(-3, 297).astype(dtype).reshape(3, 100)
    listed = helper.make_tensor("", helper.np_dtype_to_tensor_dtype(want.dtype), want.shape, want.ravel())
    assert_array_equal(run(with_initializer(listed), tmp_path)["y"], want, strict=True)
    model = with_initializer(numpy_helper.from_array(want))
    for shift in range(8):
        model.producer_name = "p" * shift
        assert_array_equal(run(model, tmp_path)["y"], want, strict=True)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializers(tmp_path, indices):
    model = parse("m () => (y) { y = Identity(w) }")
    values = numpy_helper.from_array(floats([7, 8]), "w")
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [2, 3])
    )
    assert_array_equal(run(model, tmp_path)["y"], [[0, 7, 0], [0, 0, 8]])
    model.graph.sparse_initializer[0].dims[1] = 2
    with pytest.raises(weir.Error, match="'w'.*outside"):
        load(model, tmp_path)


def test_external_data(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/weights").write_bytes(b"abc" + floats([4, 5, 6]).tobytes())
    assert_array_equal(
        run(with_external_data(location="data/weights", offset=3, length=8), tmp_path)["y"], [4, 5]
    )
    assert_array_equal(run(with_external_data(location="data/weights", offset=7), tmp_path)["y"], [5, 6])


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../beside"}, "outside the model's folder"),
        ({"location": "link"}, "outside the model's folder"),
        ({"location": "{parent}/beside"}, "outside the model's folder"),
        ({"location": "missing"}, "missing"),
        ({"location": "weights", "offset": 1}, "too few"),
        ({"location": "weights", "offset": -4}, "not a count"),
        ({"location": "weights", "offset": 2**63 - 1}, "overflows"),
        ({"location": "weights", "length": 4}, "bytes"),
        ({}, "no location"),
    ],
)
def test_bad_external_data_is_refused(tmp_path, entries, message):
    folder = tmp_path / "model"
    folder.mkdir()
    for path in (tmp_path / "beside", folder / "weights"):
        path.write_bytes(bytes(8))
    (folder / "link").symlink_to(tmp_path / "beside")
    entries = {key: str(value).format(parent=tmp_path) for key, value in entries.items()}
    with pytest.raises(weir.Error, match=f"tensor 'w'.*{message}"):
        load(with_external_data(**entries), folder)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Neg(nowhere)", "nothing defines the value 'nowhere'"),
        ("y = Neg(x)  y = Abs(x)", "'y' is defined twice"),
        ("y = Add(x, z)  z = Neg(y)", "depends on its own result"),
        ("a = Unheard(x)  y = local.Unseen(a)", "(?s)(?=.*Unheard)(?=.*local.Unseen)"),
        ("y = Neg<sideways = 1>(x)", "sideways"),
        ('y = Gelu<approximate = "roughly">(x)', "approximate 'roughly'"),
        ("y = Add(x)", "Add"),
        ("y = Cast<to = 17>(x)", "float8e4m3fn"),
    ],
)
def test_bad_graphs_are_refused_with_the_reason(tmp_path, body, message):
    with pytest.raises(weir.Error, match=message):
        run(f"m (float[1] x) => (y) {{ {body} }}", tmp_path, x=floats([1]))


def test_a_newer_opset_is_refused(tmp_path):
    with pytest.raises(weir.Error, match="opset 28"):
        load(parse(SCALE, opset=28), tmp_path)


def test_a_function_that_calls_itself_is_refused(tmp_path):
    text = """m (float[1] x) => (y) { y = local.Again(x) }
        <domain: "local", opset_import: ["local": 1]> Again (x) => (y) { y = local.Again(x) }"""
    with pytest.raises(weir.Error, match="Again"):
        run(text, tmp_path, x=floats([1]))


def test_nesting_is_bounded(tmp_path):
    def field(number, payload):
        size = len(payload)
        return bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + payload

    graph = b""
    for _ in range(10_000):
        graph = field(1, field(5, field(6, graph)))  # A node with an attribute that holds the graph.
    header = onnx.ModelProto(opset_import=[helper.make_opsetid("", 18)]).SerializeToString()
    with pytest.raises(weir.Error, match="nested"):
        load(header + field(7, graph), tmp_path)


@pytest.mark.parametrize("dims", [[3], [-1], [2**40], [2**40, 2**40], [1] * 40])
def test_a_shape_must_fit_its_data(tmp_path, dims):
    tensor = onnx.TensorProto(dims=dims, data_type=onnx.TensorProto.FLOAT, raw_data=bytes(8))
    with pytest.raises(weir.Error, match="tensor 'w'"):
        load(with_initializer(tensor), tmp_path)


def test_a_file_cut_anywhere_is_refused_by_name(tmp_path):
    model = parse(SCALE)
    del model.opset_import[1]
    whole = model.SerializeToString()
    for size in range(len(whole)):
        path = save(whole[:size], tmp_path)
        with pytest.raises(weir.Error, match=path.name):
            weir.load(path)


def test_damage_gives_a_model_or_an_error(tmp_path):
    whole = np.frombuffer(parse(NESTED).SerializeToString(), np.uint8)
    random = np.random.default_rng(1)
    survivors = 0
    for _ in range(1000):
        damaged = whole.copy()
        damaged[random.integers(len(whole))] = random.integers(256)
        with contextlib.suppress(weir.Error):
            run(damaged.tobytes(), tmp_path, x=floats([1, 1]), n=2)
            survivors += 1
    assert 0 < survivors < 1000
