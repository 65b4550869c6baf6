"""Inspecting and editing graphs, built and read."""

import json
import xml.etree.ElementTree as ElementTree

import numpy as np
import onnx
import pytest

import weir


@pytest.fixture
def graph():
    """y = exp(x) @ w"""
    graph = weir.Graph()
    x = graph.input("x", "float32", [None, 2])
    graph.output("y", weir.exp(x) @ graph.constant([[1.0], [2.0]], "w"))
    return graph


def result(graph):
    return graph.run({"x": [[0, 0]]})["y"].tolist()


def described(graph):
    return [
        (n.name, [v.name for v in n.inputs], [v.shape for v in n.outputs], repr(n.attrs)) for n in graph.nodes
    ]


def test_attributes(graph):
    node = graph.add_node(
        "tf.Conv2D", [np.zeros((1, 1, 1, 1), np.float32)] * 2, {"strides": [1] * 4, "padding": "SAME"}
    )
    assert [node.attr(name) for name in ("T", "padding", "dilations")] == ["float32", "SAME", [1, 1, 1, 1]]
    for value in 3, 0.5, True, "é", b"\xff", weir.FunctionName("f", {"n": 1}):
        node.set_attrs({"_one": value, "_many": [value, value]})
        assert (node.attr("_one"), node.attrs["_many"]) == (value, [value, value])
    assert graph.add_node(node.op, node.inputs, node.attrs).attrs == node.attrs
    assert graph.node("x").attr("shape") == (None, 2) and graph.node("w").attr("value").tolist() == [[1], [2]]
    assert weir.sum(node.output()).node.attr("axis") is None
    with pytest.raises(weir.Error, match="no attribute 'stride'.*padding, strides"):
        node.attr("stride")


def test_a_body_is_an_attribute_that_can_be_edited(graph):
    x = graph.inputs["x"]
    graph.output("y", weir.cond(weir.sum(x) == 0, lambda: x + 1, lambda: x))
    node = graph.outputs["y"].node
    body = node.attr("then")
    body.insert(body.outputs["output_0"], lambda y: y * 5)
    assert result(graph) == [[1, 1]]
    node.set_attr("then", body)
    assert result(graph) == [[5, 5]]


def test_an_edit_reaches_the_next_run_but_no_earlier_model(graph):
    model = weir.load(graph)
    assert result(graph) == [[3]]
    graph.update_edge(graph.node("matmul"), 1, [[1, 0, 2], [1, 0, 2]])
    assert graph.outputs["y"].shape == (None, 3) and result(graph) == [[2, 0, 4]]
    graph.insert(graph.value("exp"), lambda value: value * value + 1)
    assert result(graph) == [[4, 0, 8]] and weir.load(graph).outputs[0].shape == (None, 3)
    assert model.stream().step({"x": [[0, 0]]})["y"].tolist() == [[3]]


@pytest.mark.parametrize(
    "edit, message",
    [
        (lambda g: g.update_edge(g.node("exp"), 0, np.zeros((1, 5), np.float32)), "node 'matmul'"),
        (lambda g: g.update_edge(g.node("exp"), 0, g.outputs["y"]), "cycle"),
        (lambda g: g.update_edge(g.node("exp"), -1, g.inputs["x"]), "none with index -1"),
        (lambda g: g.add_control_edge(g.node("matmul"), g.node("exp")), "cycle"),
        (lambda g: g.insert(g.value("exp"), lambda v: weir.astype(v * 2, "int32")), "int32"),
        (lambda g: g.node("w").set_attr("value", np.zeros((3, 3), np.float32)), "node 'matmul'"),
        (lambda g: g.node("x").set_attr("shape", [1, 7]), "node 'matmul'"),
        (lambda g: g.remove(g.node("exp")), "still used by node 'matmul'"),
        (lambda g: g.remove(g.node("matmul")), "gives the output 'y'"),
        (lambda g: g.clone(g.node("matmul"), [1.0]), "has 2 inputs"),
        (lambda g: setattr(g.node("exp"), "name", "x"), "already is a node 'x'"),
    ],
)
def test_a_refused_edit_changes_nothing(graph, edit, message):
    before = described(graph)
    with pytest.raises(weir.Error, match=message):
        edit(graph)
    assert described(graph) == before and result(graph) == [[3]]


def test_replace_clone_and_remove(graph):
    old = graph.node("exp")
    twice = graph.clone(old, [graph.inputs["x"] + np.float32(np.log(2))])
    graph.replace_all_uses(old.output(), twice.output())
    graph.remove(old)
    np.testing.assert_allclose(result(graph), [[6]], rtol=1e-6)
    assert twice.output().uses == [(graph.node("matmul"), 0)]
    with pytest.raises(weir.Error, match="removed"):
        _ = old.op


@pytest.mark.parametrize("format, prefix", [("", "tf."), ("tf", "")])
def test_a_back_edge_closes_a_loop(format, prefix):
    graph = weir.Graph(format)

    def add(op, *inputs, **attributes):
        return graph.add_node(prefix + op, inputs, attributes)

    entered = add("Enter", graph.input("x", "float32", [1]), frame_name="loop").output()
    merge = add("Merge", entered, entered)
    go_on = add("LoopCond", weir.size(merge.output()) < 5).output()
    done, current = add("Switch", merge.output(), go_on).outputs
    graph.output("y", add("Exit", done).output())
    assert graph.outputs["y"].shape == (1,)
    graph.update_edge(merge, 1, add("NextIteration", weir.concatenate([current, current])).output())
    assert graph.outputs["y"].shape == (None,) and graph.run({"x": [3]})["y"].tolist() == [3] * 8


def counter():
    graph = weir.Graph()
    total, gain = graph.variable(0.0, name="total"), graph.variable(2.0, name="gain")
    scaled = graph.input("x", "float32", []) * gain
    total.assign_add(scaled)
    graph.output("y", total.read())
    return graph, scaled


def test_copies_have_their_own_variables():
    graph, scaled = counter()
    copy, part = graph.copy(), graph.extract({"z": scaled}, ["y"])
    assert [graph.run({"x": 1})["y"] for _ in range(2)] == [2, 4]
    assert copy.run({"x": 1})["y"] == 2 and copy.collection("variables")[0].variable == copy.variables[0]
    assert list(part.inputs) == ["z"] and [v.id for v in part.variables] == ["total"]
    assert [part.run({"z": 5})["y"] for _ in range(2)] == [5, 10]
    joined = copy.join(copy, {"y": "x"})
    assert [port.name for port in weir.load(joined).state] == ["total", "next/total"]
    assert [joined.run({"x": 1})["y"] for _ in range(2)] == [10, 22]


def test_freeze_and_unfreeze():
    graph, scaled = counter()
    with pytest.raises(weir.Error, match="'total' cannot be frozen"):
        graph.freeze(graph.variables)
    graph.freeze()
    constant = scaled.node.inputs[1]
    assert [v.id for v in graph.variables] == ["total"] and constant.node.op == "constant"
    assert graph.run({"x": 1})["y"] == 2
    graph.unfreeze(constant).set_value(10)
    assert graph.run({"x": 1})["y"] == 12


def test_a_file_is_edited_in_its_own_ops(accumulator):
    graph = weir.read(accumulator)
    assert [node.op for node in graph.nodes] == ["Input", "Input", "Add", "Identity"]
    assert graph.value("next").shape == (1, 2)
    negated = graph.insert(graph.inputs["x"], lambda x: weir.apply("onnx.Neg", [x])[0])
    assert (negated.node.op, negated.node.version) == ("Neg", graph.node("next").version)
    stream = weir.load(graph, state={"total": "next"}).stream()
    assert [stream.step({"x": [[1, 2]]})["y"].tolist() for _ in range(2)] == [[[-1, -2]], [[-2, -4]]]


def test_a_registered_op_runs_a_file_that_weir_cannot(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17, "acme" : 1]>
        g (float[2] x) => (float[2] y) { y = acme.Scale<by: int = 3>(x) }""")
    onnx.save(model, path := tmp_path / "model.onnx")
    with pytest.raises(weir.Error, match="acme.Scale"):
        weir.load(weir.read(path))
    weir.register_op("acme.Scale(x) -> (y) {by: int}", lambda x, by: x, lambda x, by: x * by)
    assert weir.load(weir.read(path)).stream().step({"x": [1, 2]})["y"].tolist() == [3, 6]


def test_low_latency_keeps_what_a_layer_carries():
    frames = np.random.default_rng(0).normal(size=(6, 1, 2)).astype(np.float32)
    weights = np.full((2, 2), 0.5, np.float32)
    graph = weir.trace(lambda x: weir.rnn(x, weights, weights)[0], {"x": frames})
    whole = graph.run({"x": frames})["output"]
    graph.low_latency()
    stream = weir.load(graph).stream()
    chunks = [stream.step({"x": chunk})["output"] for chunk in np.split(frames, 3)]
    np.testing.assert_allclose(np.concatenate(chunks), whole, atol=1e-6)


def test_a_saved_model_is_frozen_and_joined_to_another_format(root, model_file):
    path = root / "examples/denoiser/saved_model"
    [port], [output] = weir.load(path).inputs, weir.load(path).outputs
    frames = np.random.default_rng(0).normal(size=(3, *port.shape)).astype(np.float32)
    expected = weir.load(path).stream().run({port.name: -frames})[output.name]
    graph = weir.read(path)
    graph.freeze()
    assert {v.id for v in graph.variables} == {state.name for state in weir.load(path).state}
    sizes = ",".join(map(str, port.shape))
    negate = weir.read(model_file(f"g (float[{sizes}] x) => (float[{sizes}] y) {{ y = Neg(x) }}"))
    joined = negate.join(graph, {"y": port.name})
    np.testing.assert_allclose(
        weir.load(joined).stream().run({"x": frames})[output.name], expected, atol=1e-6
    )


def test_published_models_give_their_results_as_graphs(corpus):
    for path in sorted(corpus.glob("models/*/case.json")):
        case = json.loads(path.read_text())
        graph = weir.read(path.parent / case["model"], case["signature"])
        data = np.load(path.parent / "data.npz")
        dtypes = [value.dtype for node in graph.nodes for value in node.outputs]
        assert dtypes.count("unknown") <= len(dtypes) / 2, path
        model = weir.load(graph.copy(), inputs=case["inputs"], outputs=case["outputs"], init=case.get("init"))
        for name, actual in (
            model.stream().step({n: data[f"0/{key}"] for n, key in case["inputs"].items()}).items()
        ):
            expected = data[f"0/{case['outputs'][name]}"]
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, case["rtol"], case["atol"], err_msg=str(path))


def labels(svg):
    return [text.text for text in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_pictures_fold_scopes_and_keep_text_as_text():
    graph, scaled = counter()
    name = '<b>"&amp;\\N'
    with graph.name_scope(name):
        for _ in range(100):
            scaled = weir.tanh(scaled)
    graph.output("z", scaled)
    svg = graph._repr_svg_()
    assert {name, "100 ops", "total", "multiply"} <= set(labels(svg)) and "stroke-dasharray" in svg
    assert labels(graph.to_svg(max_boxes=200)).count("tanh") == 100


def test_a_graph_with_no_scopes_is_drawn_in_runs(graph):
    for _ in range(398):
        graph.output("y", weir.tanh(graph.outputs["y"]))
    assert labels(graph.to_svg(max_boxes=4)).count("100 ops") == 4


def test_the_command_draws(command, accumulator, tmp_path):
    command("inspect", accumulator, "--state", "total=next", "--svg", "picture.svg")
    svg = (tmp_path / "picture.svg").read_text()
    assert {"x", "total", "Add", "y"} <= set(labels(svg)) and svg.count("stroke-dasharray") == 2
