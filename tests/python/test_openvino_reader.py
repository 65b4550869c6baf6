"""The file format, and the layers that have bodies."""

import random
import re

import numpy as np
import pytest
from ir_files import Net, attach, child, running_sum

import weir


def run(net, folder, **inputs):
    return {name: value.tolist() for name, value in net.load(folder).stream().step(inputs).items()}


def doubling(version=11, name="y"):
    net = Net(version)
    net.result(net.add("Multiply", net.parameter("x", "1..4"), [2.0], name="twice"), name)
    return net


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_line_ends_byte_order_marks_and_accents(tmp_path, encoding):
    path = doubling(name="größe & <é>").save(tmp_path, "modèle")
    text = path.read_text("utf-8").split("\n", 1)[1]
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert weir.load(path).stream().step({"x": [1]})["größe & <é>"] == [2]


def test_every_name_of_a_tensor_serves(tmp_path):
    net = Net()
    x = net.parameter("x", [1]).named("x,input:0")
    net.result(net.add("Negative", net.add("Abs", x).named("inner")), r"a\,b,alias")
    assert run(net, tmp_path, **{"input:0": [2]}) == {"a,b": [-2]}
    assert list(net.load(tmp_path, outputs=["alias", "inner"]).stream().step({"x": [2]})) == [
        "alias",
        "inner",
    ]


def test_layer_names_name_tensors_in_ir_10_only(tmp_path):
    assert doubling(10).load(tmp_path, outputs=["twice"]).outputs[0].name == "twice"
    with pytest.raises(weir.Error, match="no output 'twice'"):
        doubling(11).load(tmp_path, outputs=["twice"])


def test_a_result_may_supply_the_output_names(tmp_path):
    net = doubling()
    net.layers[-1].set("output_names", "answer")
    assert run(net, tmp_path, x=[1]) == {"answer": [2]}


def test_bounds_hold_and_stale_port_dimensions_do_not(tmp_path):
    net = doubling()
    for port in net.root.iter("port"):
        child(port, "dim").text = "9"
    model = net.load(tmp_path)
    assert model.outputs == (("y", "float32", (None,)),)
    assert model.stream().step({"x": [1, 2, 3, 4]})["y"].tolist() == [2, 4, 6, 8]
    with pytest.raises(weir.Error, match="from 1 to 4"):
        model.stream().step({"x": [1] * 5})


def test_compressed_packed_and_unaligned_constants(tmp_path):
    net = Net()
    nibbles = net.constant(np.uint8([0xF1, 0x08, 0x00]))
    nibbles.layer.find("data").attrib.update(element_type="i4", shape="3")
    halves = net.constant(np.float16([0.5, 1.5, 2.5]))
    widened = [net.add("Convert", value, destination_type="f32") for value in (nibbles, halves)]
    net.result(net.add("ADD", *widened, auto_broadcast="NUMPY"), "y")
    assert run(net, tmp_path) == {"y": [1.5, 0.5, -5.5]}


def test_a_layer_that_no_result_reaches_is_never_built(tmp_path):
    net = doubling()
    net.add("Const", element_type="f32", shape="9", offset=1000, size=36)
    assert run(net, tmp_path, x=[1]) == {"y": [2]}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('version="11"', 'version="7"', "IR version 7"),
        ('type="Multiply"', 'type="Frobnicate"', "Frobnicate"),
        ('type="Multiply"', 'type="Swish"', "Swish in opset 1"),
        ('"Multiply" version="opset1"', '"Multiply" version="opset17"', "Multiply in opset 17"),
        ("<data />", '<data rounding="up" />', "attribute 'rounding'"),
        ('offset="0"', 'offset="1"', "outside"),
        ('offset="0"', 'offset="-4"', "outside"),
        ('size="4"', 'size="3"', "needs 4 bytes"),
        ('shape="1..4"', 'shape="4..1"', "not a dimension"),
        ('"f32" shape="1"', '"nf4" shape="1"', "element type 'nf4'"),
        ('from-layer="0" from-port="0"', 'from-layer="2" from-port="2"', "depends on itself"),
        ('from-layer="0"', 'from-layer="77"', "no layer with the id 77"),
        ('layer id="1"', 'layer id="0"', "two layers"),
        ("</net>", "", "bad XML"),
    ],
)
def test_bad_files_are_refused_with_the_reason(tmp_path, old, new, message):
    path = doubling().save(tmp_path)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(weir.Error, match=f"(?s)model.xml.*{message}"):
        weir.load(path)


def test_a_missing_weights_file_is_named(tmp_path):
    path = doubling().save(tmp_path)
    path.with_suffix(".bin").unlink()
    with pytest.raises(weir.Error, match="model.bin"):
        weir.load(path)


def test_damaged_files_give_errors_or_results(tmp_path):
    path = running_sum().save(tmp_path)
    text = path.read_text()
    places = [match.span(1) for match in re.finditer(r'="([^"]*)"', text)][2:]
    values = [
        "",
        "-1",
        "0",
        "1",
        "2",
        "3",
        "x",
        str(2**63 - 1),
        str(-(2**63)),
        "Result",
        "Loop",
        "If",
        "Assign",
    ]
    generator = random.Random(0)
    refusals = 0
    for _ in range(1000):
        start, end = generator.choice(places)
        path.write_text(text[:start] + generator.choice(values) + text[end:])
        try:
            weir.load(path).stream().step({"x": [[1] * 6]})
        except weir.Error:
            refusals += 1
    assert 300 < refusals < 1000


@pytest.mark.parametrize(
    ("slicing", "expected"),
    [
        ({}, [1, 3, 6, 10, 15, 21]),
        ({"start": -1, "end": 0, "stride": -1}, [21, 20, 18, 15, 11, 6]),
        ({"start": 1, "end": 2}, [2, 5]),
        ({"start": -2, "end": 2, "stride": -1}, [12, 9, 5]),
        ({"part_size": 2, "stride": 2}, [1, 2, 4, 6, 9, 12]),
        ({"part_size": 3, "start": -1, "end": 0, "stride": -3}, [5, 7, 9, 4, 5, 6]),
    ],
)
def test_a_tensor_iterator_includes_both_ends(tmp_path, slicing, expected):
    assert run(running_sum(**slicing), tmp_path, x=[[1, 2, 3, 4, 5, 6]])["y"] == [expected]


def doubling_loop():
    """Doubles [[1, 2]] until iteration `last` is done. Its inputs are floats, so one plan serves all."""
    net = Net()
    body = net.body()
    number, value, last = (
        body.parameter("i", [], "i64"),
        body.parameter("v", [1, 2]),
        body.parameter("n", [], "i64"),
    )
    doubled = body.result(body.add("Add", value, value))
    goes_on = body.result(body.add("Less", number, last))
    trips, starts, limit = (
        net.add("Convert", net.parameter(name, []), destination_type=kind)
        for name, kind in (("trips", "i64"), ("starts", "boolean"), ("last", "i64"))
    )
    final, stacked = net.add("Loop", trips, starts, [[1.0, 2.0]], limit, opset=5, outputs=2)
    inputs = [(-1, number, {"purpose": "current_iteration"}), (2, value, {}), (3, last, {})]
    outputs = [(-1, goes_on, {"purpose": "execution_condition"}), (4, doubled, {}), (5, doubled, {"axis": 0})]
    attach(final, body, inputs, outputs, [(doubled, value)])
    net.result(final, "final")
    net.result(stacked, "stacked")
    return net


@pytest.mark.parametrize(
    ("trips", "starts", "last", "count"),
    [(0, 1, 9, 0), (5, 0, 9, 0), (5, 1, 9, 5), (-1, 1, 2, 3), (5, 1, 0, 1)],
)
def test_a_loop_ends_by_its_count_or_its_condition(tmp_path, trips, starts, last, count):
    outputs = doubling_loop().load(tmp_path).stream().step({"trips": trips, "starts": starts, "last": last})
    assert outputs["final"].tolist() == [[2**count, 2 * 2**count]]
    assert outputs["stacked"].shape == (count, 2)
    assert outputs["stacked"][:, 0].tolist() == [2 ** (trip + 1) for trip in range(count)]


def test_if_maps_each_branch_on_its_own(tmp_path):
    net = Net()
    y = net.add(
        "If", net.parameter("flag", [], "boolean"), net.parameter("a", [1]), net.parameter("b", [2]), opset=8
    )
    for prefix, port, op in (("then_", 1, "Negative"), ("else_", 2, "Abs")):
        body = net.body()
        value = body.parameter("value", "?")
        attach(y, body, [(port, value, {})], [(0, body.result(body.add(op, value)), {})], prefix=prefix)
    net.result(y, "y")
    assert run(net, tmp_path, flag=True, a=[1], b=[-2, 3]) == {"y": [-1]}
    assert run(net, tmp_path, flag=False, a=[1], b=[-2, 3]) == {"y": [2, 3]}


ROW = [10.0, 20.0, 30.0]
NO_PADS = {"pads_begin": 0, "pads_end": 0, "strides": 2, "kernel": 2}


@pytest.mark.parametrize(
    ("op", "opset", "inputs", "data", "expected"),
    [
        ("Gather", 1, (ROW, [-1, 1], 0), {}, [0, 20]),
        ("Gather", 8, (ROW, [-1, 3], 0), {}, [30, 0]),
        ("Range", 4, (0.5, 6.0, 1.5), {"output_type": "i32"}, [0, 1, 2, 3, 4, 5]),
        ("Pad", 12, (ROW, [-1], [1]), {"pad_mode": "symmetric"}, [20, 30, 30]),
        ("Broadcast", 3, ([[1.0], [2.0]], [2]), {"mode": "bidirectional"}, [[1, 1], [2, 2]]),
        ("CumSum", 3, (ROW,), {}, [10, 30, 60]),
        ("Roll", 7, ([[1, 2], [3, 4]], 1, [0, 1]), {}, [[4, 3], [2, 1]]),
        ("Transpose", 1, ([ROW], np.int64([])), {}, [[10], [20], [30]]),
        ("Divide", 1, ([-7], [2]), {}, [-4]),
        ("Divide", 1, ([-7], [2]), {"m_pythondiv": False}, [-3]),
        ("MaxPool", 1, ([[ROW]],), {**NO_PADS, "rounding_type": "ceil"}, [[[20, 30]]]),
        (
            "StridedSlice",
            1,
            ([ROW], [0, 0], [0, 1]),
            {"begin_mask": "1,0", "end_mask": "1,0", "shrink_axis_mask": "0,1"},
            [10],
        ),
        ("StridedSlice", 1, ([10.0], [1], [0]), {"begin_mask": 0, "end_mask": 1}, []),
    ],
)
def test_ops_follow_their_specification(tmp_path, op, opset, inputs, data, expected):
    net = Net()
    net.result(net.add(op, *inputs, opset=opset, **data), "y")
    assert run(net, tmp_path) == {"y": expected}
