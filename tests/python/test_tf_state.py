"""TensorFlow's variables, and the faults that other engines had with its graphs."""

import numpy as np
import pytest
from tf_files import BOOL, FLOAT, RESOURCE, Graph, shape

import weir


def read_add_read(is_reference):
    graph = Graph()
    one = graph.constant("one", 1.0)
    if is_reference:
        graph.add("v", "VariableV2", dtype=FLOAT, shape=shape())
        graph.add("v/init", "Assign", "v", graph.constant("zero", 0.0))
        read = lambda name, *controls: graph.add(name, "Identity", "v", *controls)
    else:
        graph.resource("v", 0.0)
        read = lambda name, *controls: graph.add(name, "ReadVariableOp", "v", *controls, dtype=FLOAT)
    graph.add("add", "AssignAdd" if is_reference else "AssignAddVariableOp", "v", one, "^" + read("before"))
    read("after", "^add")
    return graph


@pytest.mark.parametrize(("is_reference", "expected"), [(False, [(0, 1), (1, 2)]), (True, [(1, 1), (2, 2)])])
def test_read_before_an_assignment(tmp_path, is_reference, expected):
    stream = read_add_read(is_reference).load(tmp_path, outputs=["before", "after"], init=["v/init"]).stream()
    kept = [stream.step(), stream.step()]
    assert [(outputs["before"], outputs["after"]) for outputs in kept] == expected


def test_streams_of_one_model_keep_their_own_state(tmp_path):
    model = read_add_read(False).load(tmp_path, outputs=["after"], init=["v/init"])
    first, second = model.stream(), model.stream()
    second.state["v"] = 10.0
    assert [stream.step()["after"] for stream in (first, second, first, second)] == [1, 11, 2, 12]
    second.reset()
    assert second.step()["after"] == 1


def test_variable_with_no_initializer_is_filled_later(tmp_path):
    graph = Graph()
    graph.add("was_set", "VarIsInitializedOp", graph.resource("v"))
    graph.add("assign", "AssignVariableOp", "v", graph.placeholder("x"), "^was_set", dtype=FLOAT)
    graph.add("y", "ReadVariableOp", "v", "^assign", dtype=FLOAT)
    graph.add("too_early", "ReadVariableOp", "v", dtype=FLOAT)
    stream = graph.load(tmp_path, outputs=["was_set", "y"]).stream()
    assert [stream.step({"x": x}) for x in (3.0, 4.0)] == [dict(was_set=False, y=3), dict(was_set=True, y=4)]
    with pytest.raises(weir.Error, match="variable 'v' is read before it is initialized") as raised:
        graph.load(tmp_path, outputs=["too_early"]).stream().step()
    assert raised.value.code == weir.ErrorCode.FAILED_PRECONDITION


def test_handles_with_one_shared_name_are_one_variable(tmp_path):
    graph = Graph()
    graph.resource("v", 5.0)
    graph.add("other", "VarHandleOp", dtype=FLOAT, shape=shape(), shared_name="v")
    graph.add("y", "ReadVariableOp", "other", dtype=FLOAT)
    assert graph.load(tmp_path, outputs=["y"], init=["v/init"]).stream().step()["y"] == 5


def test_function_writes_through_a_handle_only_in_the_branch_taken(tmp_path):
    graph, adding = Graph(), Graph()
    adding.add("add", "AssignAddVariableOp", "handle", "amount", dtype=FLOAT)
    inputs = {"handle": RESOURCE, "amount": FLOAT}
    branches = dict(
        then_branch=graph.define("adds", inputs, {}, adding, effects=["add"]),
        else_branch=graph.define("idles", inputs, {}, Graph()),
    )
    positive = graph.add("positive", "Greater", graph.placeholder("x"), graph.constant("zero", 0.0))
    graph.add("if", "If", positive, graph.resource("v", 0.0), "x", Tin=[RESOURCE, FLOAT], Tout=[], **branches)
    graph.add("y", "ReadVariableOp", "v", "^if", dtype=FLOAT)
    stream = graph.load(tmp_path, outputs=["y"], init=["v/init"]).stream()
    assert [stream.step({"x": x})["y"] for x in (2.0, -5.0, 3.0)] == [2, 2, 5]


def test_failed_assertion_leaves_the_state_alone(tmp_path):
    graph = read_add_read(False)
    graph.add("check", "Assert", graph.placeholder("ok", BOOL), "after", T=[FLOAT])
    graph.add("y", "Identity", "after", "^check")
    stream = graph.load(tmp_path, outputs=["y"], init=["v/init"]).stream()
    with pytest.raises(weir.Error, match="assertion failed: 1"):
        stream.step({"ok": False})
    assert stream.step({"ok": True})["y"] == 1


def test_reference_variable_changes_shape_only_if_allowed(tmp_path):
    def growing(validate_shape):
        graph = Graph()
        graph.add("v", "VariableV2", dtype=FLOAT, shape=shape(1))
        graph.add("v/init", "Assign", "v", graph.constant("start", [1.0]))
        doubled = graph.add("doubled", "ConcatV2", "v", "v", graph.constant("axis", 0), N=2)
        graph.add("y", "Assign", "v", doubled, validate_shape=validate_shape)
        return graph.load(tmp_path, outputs=["y"], init=["v/init"]).stream()

    stream = growing(False)
    assert [len(stream.step()["y"]) for _ in range(3)] == [2, 4, 8]
    with pytest.raises(weir.Error, match=r"variable 'v' is float32\[1\]"):
        growing(True).step()


def test_check_numerics_and_print(tmp_path, capfd):
    graph = Graph()
    checked = graph.add("checked", "CheckNumerics", graph.placeholder("x"), message="the logits")
    graph.add("y", "Print", checked, "x", U=[FLOAT], message="x is")
    stream = graph.load(tmp_path).stream()
    assert stream.step({"x": 1.5})["y:0"] == 1.5
    assert capfd.readouterr().err == "x is 1.5\n"
    with pytest.raises(weir.Error, match="the logits"):
        stream.step({"x": np.nan})


@pytest.mark.parametrize(
    ("x", "begin", "end", "masks", "expected"),
    [
        ([[1, 2, 3]], [0, 0], [0, 1], dict(begin_mask=1, end_mask=1, shrink_axis_mask=2), [1]),
        ([10], [1], [0], dict(end_mask=1), []),
    ],
)
def test_strided_slice_masks(tmp_path, x, begin, end, masks, expected):
    graph = Graph()
    operands = dict(x=x, begin=begin, end=end, strides=[1] * len(end))
    graph.add("y", "StridedSlice", *(graph.constant(*item) for item in operands.items()), **masks)
    assert graph.load(tmp_path).stream().step()["y:0"].tolist() == expected
