"""Frames, Switch and Merge, TensorArrays and functions."""

import itertools
import random

import pytest
from tf_files import FLOAT, INT, Graph, function, shape

import weir


def counted_loop(graph, name, limit, starts, invariants, body):
    """Runs `body(index, *variables, *invariants)` `limit` times."""
    first, one = graph.constant(f"{name}/first", 0), graph.constant(f"{name}/one", 1)
    condition = lambda index, *rest: graph.add(f"{name}/less", "Less", index, rest[-2])

    def step(index, *rest):
        return [graph.add(f"{name}/increment", "AddV2", index, rest[-1]), *body(index, *rest[:-2])]

    return graph.loop(name, [first, *starts], [*invariants, limit, one], condition, step)[1:]


def trip_count(graph):
    """Weir compiles anew for the value of an integer input, but never for that of a float."""
    return graph.add("count", "Cast", graph.placeholder("trips"), DstT=INT)


def scan(graph, count, start, step, **array_attributes):
    graph.add("array", "TensorArrayV3", count, dtype=FLOAT, **array_attributes)

    def body(index, value, flow, array):
        value = step(value)
        return value, graph.add("write", "TensorArrayWriteV3", array, index, value, flow)

    last, flow = counted_loop(graph, "scan", count, [start, "array:1"], ["array"], body)
    positions = graph.add("positions", "Range", graph.constant("from", 0), count, graph.constant("by", 1))
    return last, graph.add("stacked", "TensorArrayGatherV3", "array", positions, flow, dtype=FLOAT)


def test_running_sum(tmp_path):
    graph = Graph()
    term = graph.add("term", "Cast", "scan/increment", DstT=FLOAT)
    add_term = lambda total: graph.add("sum", "AddV2", total, term)
    _, stacked = scan(graph, graph.constant("six", 6), graph.constant("zero", 0.0), add_term)
    assert graph.load(tmp_path, outputs=[stacked]).stream().step()[stacked].tolist() == [1, 3, 6, 10, 15, 21]


def test_loop_that_never_runs_keeps_its_value_and_its_shape(tmp_path):
    graph = Graph()
    double = lambda value: graph.add("double", "AddV2", value, value)
    start = graph.constant("start", [1.0, 2.0])
    last, stacked = scan(graph, trip_count(graph), start, double, element_shape=shape(2))
    stream = graph.load(tmp_path, outputs=[last, stacked]).stream()
    outputs = stream.step({"trips": 0.0})
    assert outputs[last].tolist() == [1, 2]
    assert outputs[stacked].shape == (0, 2)
    assert stream.step({"trips": 2.0})[stacked].tolist() == [[2, 4], [4, 8]]


def test_nested_loops_write_a_variable(tmp_path):
    graph = Graph()

    def inner(position, limit, one, variable):
        graph.add("add", "AssignAddVariableOp", variable, graph.add("term", "Cast", position, DstT=FLOAT))
        return [graph.add("increment", "AddV2", position, one, "^add")]

    def outer(index, token, variable):
        zero, one = graph.constant("zero", 0, "^" + token), graph.constant("one", 1, "^" + token)
        condition = lambda position, limit, *_: graph.add("less", "Less", position, limit)
        (last,) = graph.loop("inner", [zero], [index, one, variable], condition, inner)
        return [graph.add("after_inner", "Identity", token, "^" + last)]

    start = graph.constant("start", 0.0)
    (done,) = counted_loop(graph, "outer", trip_count(graph), [start], [graph.resource("v", 0.0)], outer)
    graph.add("y", "ReadVariableOp", "v", "^" + done, dtype=FLOAT)
    stream = graph.load(tmp_path, outputs=["y"], init=["v/init"]).stream()
    once = sum(sum(range(index)) for index in range(6))
    assert [stream.step({"trips": 6.0})["y"] for _ in range(2)] == [once, 2 * once]


def test_condition_runs_once_a_trip_though_the_body_uses_its_values(tmp_path):
    graph = Graph()

    def condition(total, variable, one, limit):
        graph.add("count", "AssignAddVariableOp", variable, one, "^" + total, dtype=FLOAT)
        seen = graph.add("seen", "ReadVariableOp", variable, "^count", dtype=FLOAT)
        return graph.add("less", "Less", seen, limit)

    body = lambda total, *_: [graph.add("sum", "AddV2", total, "seen")]
    invariants = [graph.resource("v", 0.0), graph.constant("one", 1.0), graph.placeholder("limit")]
    (total,) = graph.loop("loop", [graph.constant("zero", 0.0)], invariants, condition, body)
    stream = graph.load(tmp_path, outputs=[total], init=["v/init"]).stream()
    assert stream.step({"limit": 6.0})[total] == 1 + 2 + 3 + 4 + 5
    assert stream.state["v"] == 6


def test_value_inside_a_loop_cannot_be_fetched_or_fed(tmp_path):
    graph = Graph()
    body = lambda index, value: [graph.add("inside", "Neg", value, T=FLOAT)]
    exits = counted_loop(graph, "loop", graph.constant("two", 2), [graph.placeholder("x")], [], body)
    with pytest.raises(weir.Error, match="inside the loop"):
        graph.load(tmp_path, outputs=["inside"])
    with pytest.raises(weir.Error, match="'inside'.*cannot be fed"):
        graph.load(tmp_path, inputs=["x", "inside"], outputs=exits)


def test_fixed_tensor_array_refuses_a_write_past_its_end(tmp_path):
    def write_at_two(dynamic_size):
        graph = Graph()
        graph.add("array", "TensorArrayV3", graph.constant("one", 1), dtype=FLOAT, dynamic_size=dynamic_size)
        graph.add("write", "TensorArrayWriteV3", "array", graph.constant("two", 2), "array:1", "array:1")
        graph.add("size", "TensorArraySizeV3", "array", "write")
        return graph.load(tmp_path).stream().step()["size:0"]

    assert write_at_two(True) == 3
    with pytest.raises(weir.Error, match="write"):
        write_at_two(False)


def test_recursion_is_refused(tmp_path):
    graph, body = Graph(), Graph()
    body.add("again", "PartitionedCall", "x", Tin=[FLOAT], Tout=[FLOAT], f=function("forever"))
    graph.define("forever", {"x": FLOAT}, {"again:output:0": FLOAT}, body)
    graph.add("y", "forever", graph.constant("x", 1.0))
    with pytest.raises(weir.Error, match="nest more than"):
        graph.load(tmp_path).stream().step()


class RandomBranches:
    """A graph of bare Switch and Merge nodes, and an interpreter of it in which None is a dead value."""

    FLAGS = ("p", "q", "r")

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.graph = Graph()
        self.rules = {"x": lambda values: values["x"]}
        self.graph.placeholder("x")
        zero = self.graph.constant("zero", 0.0)
        for flag in self.FLAGS:
            self.graph.add(f"{flag}/holds", "Greater", self.graph.placeholder(flag), zero)
        for number in range(self.rng.randint(3, 14)):
            self.rng.choice([self.switch, self.switch, self.merge, self.add, self.wait])(f"n{number}")

    def pick(self):
        return self.rng.choice(list(self.rules)[-5:])

    def switch(self, name):
        source, subject = self.pick(), self.rng.choice([*self.FLAGS, self.pick()])
        if subject in self.FLAGS:
            self.graph.add(name, "Switch", source, f"{subject}/holds")
        else:
            self.graph.add(name, "Switch", source, self.graph.add(f"{name}/if", "Greater", subject, "zero"))
        for side in (0, 1):
            self.rules[f"{name}:{side}"] = lambda values, side=side: (
                values[source] if values[subject] is not None and (values[subject] > 0) == side else None
            )

    def merge(self, name):
        sources = [self.pick() for _ in range(self.rng.randint(1, 3))]
        self.graph.add(name, "Merge", *sources, N=len(sources))
        self.graph.add(f"{name}/index", "Cast", f"{name}:1", DstT=FLOAT)
        alive = lambda values: [index for index, source in enumerate(sources) if values[source] is not None]
        self.rules[f"{name}/index"] = lambda values: next(iter(alive(values)), None)
        self.rules[name] = lambda values: values[sources[alive(values)[0]]] if alive(values) else None

    def add(self, name):
        a, b = self.pick(), self.pick()
        self.graph.add(name, "AddV2", a, b)
        self.rules[name] = lambda values: None if None in (values[a], values[b]) else values[a] + values[b]

    def wait(self, name):
        source, number = self.pick(), float(self.rng.randint(-9, 9))
        self.graph.constant(name, number, "^" + self.graph.add(f"{name}/pivot", "Identity", source))
        self.rules[name] = lambda values: None if values[source] is None else number

    def evaluate(self, inputs):
        values = dict(inputs)
        for name, rule in self.rules.items():
            values[name] = rule(values)
        return values


@pytest.mark.parametrize("seed", range(150))
def test_bare_switch_and_merge_follow_dead_values(tmp_path, seed):
    case = RandomBranches(seed)
    outputs = sorted({case.pick(), list(case.rules)[-1]})
    stream = case.graph.load(tmp_path, inputs=["x", *case.FLAGS], outputs=outputs).stream()
    for signs in itertools.product([-1.0, 1.0], repeat=4):
        inputs = dict(zip(["x", *case.FLAGS], signs))
        expected = {name: case.evaluate(inputs)[name] for name in outputs}
        if None in expected.values():
            with pytest.raises(weir.Error, match="branch that was not taken"):
                stream.step(inputs)
        else:
            assert stream.step(inputs) == expected


def test_untaken_branch_does_not_run(tmp_path):
    graph = Graph()
    index = graph.add("index", "Cast", graph.placeholder("x"), DstT=INT)
    graph.add("switch", "Switch", index, graph.add("fits", "Less", index, graph.constant("size", 2)))
    taken = graph.add("taken", "Gather", graph.constant("table", [10, 20]), "switch:1")
    graph.add("count", "AssignAddVariableOp", graph.resource("v", 0.0), graph.constant("one", 1.0), "^taken")
    graph.add("y", "Merge", "switch:0", graph.add("counted", "Identity", taken, "^count"), N=2)
    stream = graph.load(tmp_path, outputs=["y"], init=["v/init"]).stream()
    assert [stream.step({"x": x})["y"] for x in (1.0, 7.0, 0.0)] == [20, 7, 10]
    assert stream.state["v"] == 2
