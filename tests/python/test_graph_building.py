"""Scopes, variables, control flow, tracing, and ops of the user's own."""

import re
import runpy

import numpy as np
import pytest

import weir

SCALAR = ("float32", [])


def steps(graph, count, **inputs):
    stream = weir.load(graph).stream()
    return [[value.tolist() for value in stream.step(inputs).values()] for _ in range(count)]


def test_names_and_scopes():
    graph = weir.Graph()
    x = graph.input("x", "float32", [None, 3])
    with graph.name_scope("block"), graph.device("/cpu:1"):
        first, second = weir.exp(x), weir.exp(x)
        with graph.name_scope("inner"), graph.control_dependencies([first.node]):
            third = weir.exp(x)
    with graph.name_scope("block"):
        fourth = weir.exp(x)
    assert [v.name for v in (first, second, third, fourth)] == [
        "block/exp:0",
        "block/exp_1:0",
        "block/inner/exp:0",
        "block_1/exp:0",
    ]
    assert (third.node.device, fourth.node.device) == ("/cpu:1", "")
    assert (third.node.control_inputs, fourth.node.control_inputs) == ([first.node], [])
    assert weir.reshape(x, [weir.shape(x)[0], 1, 3]).shape == (None, 1, 3)
    assert weir.recording_graph() is None
    with pytest.raises(weir.Error, match="another graph"):
        x + weir.Graph().input("x", "float32")


def test_an_invalid_node_leaves_nothing():
    graph = weir.Graph()
    x = graph.input("x", "float32", [2])
    with pytest.raises(weir.Error, match="node 'add'"):
        x + [1, 2, 3]
    assert graph.nodes == [x.node] and (x + 1).name == "add:0"


def test_eager_variables():
    first, second = weir.Variable([1.0, 2.0]), weir.Variable(dtype="int32", shape=[None], aggregation="sum")
    assert re.fullmatch(r"Variable-\d+", first.id) and first.id != second.id and first.name == second.name
    assert (first.trainable, second.trainable, second.aggregation, second.shape) == (
        True,
        False,
        "sum",
        (None,),
    )
    assert not second.is_initialized() and second.numpy() is None
    with pytest.raises(weir.Error, match=f"'{second.id}' is read before it is initialized"):
        second.read()
    second.assign([1, 2, 3])
    before = second.read()
    assert second.assign_sub(1).numpy().tolist() == [0, 1, 2] and before.numpy().tolist() == [1, 2, 3]
    assert second.assign([5]).shape == (1,)
    with pytest.raises(weir.Error, match="cannot take"):
        first.assign([1.0])
    assert (first * 2).numpy().tolist() == [2, 4]


def test_variables_in_a_graph():
    graph = weir.Graph()
    with graph.name_scope("layer"), graph.device("/cpu:1"):
        weights = graph.variable([1.0, 2.0], name="w", caching_device="/cpu:0")
        twin = graph.variable(weir.ones_like(weights), name="w")
    count = graph.variable(dtype="int64", shape=[])
    assert [v.id for v in graph.variables] == ["layer/w", "layer/w_1", "Variable"]
    assert (weights.handle.node.name, weights.handle.node.attr("shared_name")) == ("layer/w", "layer/w")
    assert (weights.read().node.name, weights.read().node.device, weights.caching_device) == (
        "layer/w/read",
        "/cpu:1",
        "/cpu:0",
    )
    assert [node.variable for node in graph.collection("variables")] == [weights, twin, count]
    assert [node.variable for node in graph.collection("trainable_variables")] == [weights, twin]

    with graph.record(), weir.init_scope():
        start = count.assign(10)
    graph.output("before", count.read())
    graph.output("after", count.assign_add(1))
    with pytest.raises(weir.Error, match="'Variable' is read before it is initialized"):
        graph.run()
    assert weir.load(graph, init=start.node.name).stream().step() == {"before": 10, "after": 11}
    graph.evaluate([], targets=[start.node])
    assert [graph.run()["before"] for _ in range(2)] == [10, 11] and count.numpy() == 12
    assert steps(graph, 2) == [[12, 13], [13, 14]] and count.numpy() == 12


def test_a_traced_function_shares_variables_and_keeps_their_order():
    outer = weir.Variable(1.0)
    made = []

    def function(x):
        with weir.init_scope():
            made.append(weir.Variable(weir.exp(0.0) * 3))
        outer.assign(outer * x)
        middle = outer.read()
        outer.assign_add(made[0])
        return {"middle": middle, "end": outer}

    graph = weir.trace(function, {"x": 2.0})
    assert outer.numpy() == 1 and not made[0].read().is_symbolic
    assert steps(graph, 2, x=2.0) == [[2, 5], [10, 13]]
    assert graph.run({"x": 2.0}) == {"middle": 2, "end": 5} and outer.numpy() == 5


def test_handles_carry_their_types_through_loops():
    graph = weir.Graph()
    weights = graph.variable(dtype="float32", shape=[None, 3])
    items = graph.variable(dtype="list", shape=[], element_type=("int32", [2]))
    assert items.handle.handle_data == [("list", ()), ("int32", (2,))]
    count = graph.input("count", "int64", [])
    _, *handles = weir.while_loop(
        lambda i, *_: i < count, lambda i, *rest: (i + 1, *rest), (0, weights.handle, items.handle)
    )
    assert [handle.handle_data for handle in handles] == [[("float32", (None, 3))], items.handle.handle_data]
    assert weir.apply("tf.ReadVariableOp", [handles[0]], {"dtype": "float32"})[0].shape == (None, 3)
    assert weir.list_get(weir.apply("read_variable", [handles[1]])[0], 0).shape == (2,)


def collatz(n):
    def step(n, path):
        following = weir.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1)
        return following, weir.concatenate([path, following[None]])

    return weir.while_loop(lambda n, _: n > 1, step, (n, n[None]))[1]


def running_sums(xs):
    return weir.scan(lambda total, x: (total + x, total * xs[0]), 0.0, xs)


def test_control_flow_in_both_modes():
    graph = weir.trace(collatz, {"n": 1})
    assert graph.outputs["output"].shape == (None,)
    assert (
        collatz(weir.asarray(6)).numpy().tolist()
        == steps(graph, 1, n=6)[0][0]
        == [6, 3, 10, 5, 16, 8, 4, 2, 1]
    )
    xs = np.arange(2, 8, dtype=np.float32)
    eager = [value.numpy().tolist() for value in running_sums(weir.asarray(xs))]
    assert (
        eager
        == steps(weir.trace(running_sums, {"xs": ("float32", [None])}), 1, xs=xs)[0]
        == [27, [0, 4, 10, 18, 28, 40]]
    )


def test_variables_in_loops_and_branches():
    def function(n):
        def body(i):
            with weir.init_scope():
                odd = weir.Variable(0, name="odd")
            weir.cond(i % 2 == 1, lambda: odd.assign_add(i), lambda: odd.read())
            made.append(odd)
            return i + 1

        weir.while_loop(lambda i: i < n, body, 0)
        return made[-1]

    made = []
    graph = weir.Graph()
    with graph.record():
        graph.output("odd", function(graph.input("n", "int64", [])))
    assert [v.id for v in graph.variables] == ["odd"] and steps(graph, 2, n=8) == [[16], [32]]


def test_a_value_cannot_leave_its_body():
    graph = weir.Graph()
    x, leaked = graph.input("x", *SCALAR), []
    weir.cond(x > 0, lambda: leaked.append(-x), lambda: None)
    with pytest.raises(weir.Error, match="outside the loop or branch"):
        leaked[0] + 1
    with pytest.raises(weir.Error, match="one branch gives 1 values and the other 2"):
        weir.cond(x > 0, lambda: x, lambda: (x, x))
    with pytest.raises(ZeroDivisionError):
        weir.cond(x > 0, lambda: 1 / 0, lambda: x)
    assert weir.recording_graph() is None


@pytest.mark.parametrize("version", [3, 6])
def test_read_value_and_assign(version):
    graph = weir.Graph()
    x = graph.input("x", *SCALAR)
    read = graph.add_node("openvino.ReadValue", [10.0], version=version)
    with pytest.raises(weir.Error, match="bound to no variable"):
        _ = read.variable_id
    read.variable_id = "total"
    total = read.output() + x
    assign = graph.add_node("openvino.Assign", [total], {"variable_id": "total"}, version=version)
    graph.output("y", total)
    assert assign.variable == read.variable and total.shape == () and steps(graph, 2, x=1.0) == [[11], [12]]
    read.variable_id = "renamed"
    assign.variable = read.variable
    assert assign.attr("variable_id") == "renamed" and [port.name for port in weir.load(graph).state] == [
        "renamed"
    ]


def test_the_rules_of_read_value():
    graph = weir.Graph("openvino")
    declared = {"variable_id": "v", "variable_type": "float32", "variable_shape": "2"}
    with pytest.raises(weir.Error, match="before opset6 it needs an input"):
        graph.add_node("ReadValue", [], declared, version=3)
    with pytest.raises(weir.Error, match="does not relax"):
        graph.add_node("ReadValue", [graph.input("x", "float32", [None])], declared)
    assert graph.add_node("ReadValue", [], declared).output().shape == (2,)
    with pytest.raises(weir.Error, match="downstream"):
        graph.add_node("Assign", [[1.0, 2.0]], {"variable_id": "v"}, version=3)


def test_an_op_of_the_users_own(model_file):
    def kernel(x, limit):
        if np.isnan(x).any():
            raise ValueError("not a number")
        return np.minimum(x, np.float32(limit))

    cap = weir.register_op("custom.Cap(x: T) -> (y: T) {limit: float = 1}", lambda x, limit: x, kernel)
    x = np.float32([0.5, 3])
    assert cap(x).numpy().tolist() == [0.5, 1]
    graph = weir.trace(lambda x: cap(x, limit=2) + 1, {"x": x})
    assert graph.outputs["output"].shape == (2,) and steps(graph, 1, x=x) == [[[1.5, 3]]]
    with pytest.raises(weir.Error, match="ValueError: not a number"):
        steps(graph, 1, x=x * np.nan)
    with pytest.raises(weir.Error, match="already is an op"):
        weir.register_op("custom.Cap(x) -> (y)", lambda x: x, lambda x: x)
    liar = weir.register_op("liar(x) -> (y)", lambda x: x, lambda x: x[:1])
    with pytest.raises(weir.Error, match=r"gave float32\[1\], but the shape rule promised float32\[2\]"):
        liar(x)


def test_a_long_chain_needs_no_recursion():
    graph = weir.Graph()
    values = [graph.input("x", "int64", [2])]
    for _ in range(20_000):
        values.append(values[-1] + values[0])
    graph.output("y", values[-1])
    for value in values[1::2]:
        graph.insert(value, weir.identity)
    graph.replace_all_uses(values[0], graph.input("wider", "int64", [3]))
    assert values[-1].shape == (3,)
    assert weir.load(graph.copy(), inputs="wider").stream().step({"wider": [1, 2, 3]})["y"].tolist() == [
        20_001,
        40_002,
        60_003,
    ]


@pytest.mark.parametrize(
    "name, ending",
    [("building", "eager: [1.0, 0.5, 0.25]\nmodel: [1.0, 0.5, 0.25]\n"), ("editing", "True True\n")],
)
def test_the_examples(root, capsys, name, ending):
    runpy.run_path(str(root / f"examples/graphs/{name}.py"))
    assert capsys.readouterr().out.endswith(ending)
