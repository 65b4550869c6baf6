"""ReadValue and Assign."""

import numpy as np
import pytest
from ir_files import Net, child

import weir

F32_ONE = {"variable_type": "f32", "variable_shape": "1"}


def accumulator(*initial, opset=6, **declaration):
    net = Net()
    x = net.parameter("x", [1])
    y = net.add("Add", net.read("sum", *initial, opset=opset, **declaration), x)
    net.assign("sum", y, opset)
    net.result(y, "y")
    return net


def steps(stream, *values):
    return [stream.step({"x": [value]})["y"].item() for value in values]


@pytest.mark.parametrize(("opset", "declaration"), [(3, {}), (5, {}), (6, {}), (6, F32_ONE), (16, F32_ONE)])
def test_the_initial_value_serves_the_first_step_and_the_first_after_a_reset(tmp_path, opset, declaration):
    model = accumulator([5.0], opset=opset, **declaration).load(tmp_path)
    assert model.state == (("sum", "float32", (1,)),)
    stream = model.stream()
    assert steps(stream, 1, 1) == [6, 7]
    stream.reset()
    assert stream.state["sum"].tolist() == [0]
    assert steps(stream, 1) == [6]


def test_without_an_initial_value_a_variable_starts_at_zero(tmp_path):
    stream = accumulator(**F32_ONE).load(tmp_path).stream()
    assert steps(stream, 1, 1) == [1, 2]
    stream.reset()
    assert steps(stream, 1) == [1]


def test_setting_state_overrides_the_initial_value_in_that_stream_only(tmp_path):
    model = accumulator([5.0], **F32_ONE).load(tmp_path)
    first, second = model.stream(), model.stream()
    first.state["sum"] = [100]
    assert (steps(first, 1), steps(second, 1)) == ([101], [6])
    with pytest.raises(weir.Error, match=r"'sum' must be float32\[1\]"):
        first.state["sum"] = [1, 2]


def test_an_initial_value_is_taken_afresh_from_the_inputs(tmp_path):
    net = Net()
    x = net.parameter("x", [1])
    y = net.add("Add", net.read("sum", net.add("Multiply", x, [10.0]), opset=3), x)
    net.assign("sum", y, opset=3)
    net.result(y, "y")
    stream = net.load(tmp_path).stream()
    assert steps(stream, 1, 2) == [11, 13]
    stream.reset()
    assert steps(stream, 3) == [33]


@pytest.mark.parametrize("assign_first", [False, True])
def test_a_parameter_wired_into_assign_is_a_delay(tmp_path, assign_first):
    net = Net()
    x = net.parameter("x", [1])
    net.result(net.read("old", [5.0], **F32_ONE), "y")
    net.assign("old", x)
    if assign_first:
        net.layers[:] = reversed(net.layers)
    assert steps(net.load(tmp_path).stream(), 1, 10, 100) == [5, 1, 10]


def test_two_variables_swap_and_one_may_start_from_the_other(tmp_path):
    net = Net()
    a = net.read("a", [1.0], **F32_ONE)
    b = net.read("b", net.add("Add", a, [1.0]), **F32_ONE)
    net.assign("a", b)
    net.assign("b", a)
    net.result(a, "y")
    stream = net.load(tmp_path).stream()
    assert [stream.step()["y"].item() for _ in range(4)] == [1, 2, 1, 2]


def test_integer_state_has_all_64_bits(tmp_path):
    net = Net()
    y = net.add("Add", net.read("count", variable_type="i64", variable_shape=""), 2**33 + 1)
    net.assign("count", y)
    net.result(y, "y")
    stream = net.load(tmp_path).stream()
    assert [stream.step()["y"].item() for _ in range(2)] == [2**33 + 1, 2**34 + 2]


def test_a_cache_with_any_batch_grows_from_an_empty_broadcast(tmp_path):
    net = Net()
    x = net.parameter("x", "?,?,2")
    batch = net.add("Gather", net.add("ShapeOf", x), [0], 0, opset=8)
    empty = net.add("Broadcast", 0.0, net.add("Concat", batch, [0, 2], axis=0), opset=3)
    past = net.read("cache", empty, variable_type="f32", variable_shape="?,?,2")
    cache = net.add(
        "Concat", net.add("Gather", past, net.parameter("beams", "?", "i32"), 0, opset=8), x, axis=1
    )
    net.assign("cache", cache)
    net.result(cache, "y")
    stream = net.load(tmp_path).stream()
    assert stream.state["cache"].shape == (0, 0, 2)

    random = np.random.default_rng(0)
    expected = np.zeros((3, 0, 2), np.float32)
    for length in [2, 1, 1, 3, *[1] * 20]:
        beams, chunk = random.integers(0, 3, 3, np.int32), random.random((3, length, 2), np.float32)
        expected = np.concatenate([expected[beams], chunk], 1)
        np.testing.assert_array_equal(stream.step({"x": chunk, "beams": beams})["y"], expected)


def test_a_dynamic_value_may_go_into_a_fixed_variable_when_it_fits(tmp_path):
    net = Net()
    net.assign("old", net.parameter("x", "?"))
    net.result(net.read("old", variable_type="f32", variable_shape="2"), "y")
    stream = net.load(tmp_path).stream()
    stream.step({"x": [1, 2]})
    with pytest.raises(weir.Error, match="variable 'old'"):
        stream.step({"x": [1, 2, 3]})
    assert stream.step({"x": [3, 4]})["y"].tolist() == [1, 2]


def starting_from(initial_shape, variable_shape, variable_type="f32", is_computed=False):
    net = Net()
    initial = net.parameter("x", initial_shape)
    if is_computed:
        initial = net.add("ReLU", initial)
    value = net.read("v", initial, variable_type=variable_type, variable_shape=variable_shape)
    for size in initial_shape.split(","):
        child(value.layer.find("input/port"), "dim").text = size if size.isdigit() else "-1"
    net.assign("v", value)
    net.result(value, "y")
    return net


@pytest.mark.parametrize(
    ("initial", "variable"), [("2,3", "?,3"), ("2..4", "1..5"), ("?", "..."), ("2", "2..")]
)
def test_a_variable_may_relax_its_initial_value(tmp_path, initial, variable):
    assert starting_from(initial, variable).load(tmp_path).state[0].name == "v"


@pytest.mark.parametrize(
    "arguments",
    [
        ("?", "2"),
        ("3", "2"),
        ("1..8", "1..4"),
        ("2,3", "?"),
        ("...", "?"),
        ("2", "2", "i32"),
        ("?", "2", "f32", True),
        ("3", "2", "f32", True),
        ("2", "2", "i32", True),
    ],
)
def test_a_variable_that_does_not_relax_its_initial_value_is_refused(tmp_path, arguments):
    with pytest.raises(weir.Error, match="(variable 'v' does not relax|initial value .* variable 'v')"):
        starting_from(*arguments).load(tmp_path)


@pytest.mark.parametrize(("opset", "declaration"), [(3, {}), (6, F32_ONE)])
@pytest.mark.parametrize("change", ["shape", "type"])
def test_an_incompatible_assignment_is_refused_at_load(tmp_path, opset, declaration, change):
    net = Net()
    value = net.read("v", [0.0], opset=opset, **declaration)
    if change == "shape":
        net.assign("v", net.add("Concat", value, value, axis=0), opset)
    else:
        net.assign("v", net.add("Convert", value, destination_type="i32"), opset)
    net.result(value, "y")
    with pytest.raises(weir.Error, match="Assign.*incompatible with variable 'v'"):
        net.load(tmp_path)


FAULTS = {
    "needs an input": lambda net, x: net.assign("v", net.read("v", opset=3), opset=3),
    "must be downstream": lambda net, x: (net.result(net.read("v", x, opset=3)), net.assign("v", x, opset=3)),
    "has no ReadValue": lambda net, x: net.assign("v", x),
    "one that feeds nothing": lambda net, x: (net.read("v", x), net.assign("v", x)),
    "has no Assign": lambda net, x: net.result(net.read("v", x)),
    "already has the ReadValue": lambda net, x: net.assign("v", net.read("v", net.read("v", x))),
    "already has the Assign": lambda net, x: (net.assign("v", net.read("v", x)), net.assign("v", x)),
    "needs a variable_type": lambda net, x: net.assign("v", net.read("v")),
}


@pytest.mark.parametrize("reason", FAULTS)
def test_invalid_forms_are_refused_with_the_reason(tmp_path, reason):
    net = Net()
    x = net.parameter("x", [1])
    net.result(x)
    FAULTS[reason](net, x)
    with pytest.raises(weir.Error, match=reason) as error:
        net.load(tmp_path)
    assert "variable 'v'" in str(error.value)
