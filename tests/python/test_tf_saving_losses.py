"""What a TensorFlow file cannot hold as it stands is exported or refused, never dropped."""

import resource
import subprocess

import numpy as np
import pytest
from tf_files import FLOAT, Graph, meta_graph, write_checkpoint, write_saved_model

import weir

X = {"x": np.float32([1, 1])}


def scaler(op="Mul"):
    """The text of a MetaGraph that applies `op` to `x` and the variable `w`."""
    graph = Graph()
    weight = graph.add("read", "ReadVariableOp", graph.resource("w", sizes=[2]), dtype=FLOAT)
    graph.add("y", op, graph.placeholder("x", sizes=[2]), weight, T=FLOAT)
    return meta_graph(graph, ["w"], {"x": "x:0"}, {"y": "y:0"})


def write_meta(path, weight, op="Mul"):
    path.write_text(scaler(op))
    write_checkpoint(path.with_suffix(""), {"w": np.float32([weight, weight])})
    return path


def write_folder(folder, text):
    write_saved_model(folder, text)
    write_checkpoint(folder / "variables/variables", {"w": np.float32([2, 2])})
    return folder


def step(path, output="y"):
    return weir.load(path).stream().step(X)[output].tolist()


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "model", scaler())


@pytest.fixture
def denoiser(root):
    """A model from TensorFlow 2, so with an object graph."""
    return root / "examples/denoiser/saved_model"


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize("name", ["edited", "edited.meta"])
def test_a_new_variable_is_restored(name, is_loaded, folder, tmp_path):
    graph = weir.read(write_meta(tmp_path / "model.meta", 2) if name.endswith(".meta") else folder)
    handle = graph.add_node("VarHandleOp", attributes={"dtype": np.float32, "shape": [2]}, name="gain")
    gain = graph.add_node("ReadVariableOp", handle.outputs, {"dtype": np.float32}).outputs[0]
    graph.add_node("AssignVariableOp", [handle.outputs[0], gain], name="gain/Assign")
    handle.variable.set_value(np.float32([3, 4]))
    graph.insert(graph.inputs["x"], lambda x: graph.add_node("Mul", [x, gain]).outputs[0])
    (weir.load(graph) if is_loaded else graph).save(tmp_path / name)
    assert step(tmp_path / name) == [6, 8]


def test_a_new_output_is_in_the_signature(folder, tmp_path):
    graph = weir.read(folder)
    graph.output("negated", graph.add_node("Neg", [graph.outputs["y"]]).outputs[0])
    graph.save(tmp_path / "edited")
    assert step(tmp_path / "edited", "negated") == [-2, -2]


def test_an_export_does_not_drop_a_signature_unasked(tmp_path):
    other = 'signature_def { key: "weight" value { outputs { key: "w" value { name: "read:0" } } } }'
    graph = weir.read(write_folder(tmp_path / "model", scaler() + other))
    graph.output("negated", graph.add_node("Neg", [graph.outputs["y"]]).outputs[0])
    with pytest.raises(weir.Error, match="exporting one signature, and the model has 2"):
        graph.save(tmp_path / "edited")
    weir.load(graph, signature="serving_default").save(tmp_path / "edited")
    assert step(tmp_path / "edited", "negated") == [-2, -2]


@pytest.mark.parametrize("side", ["inputs", "outputs"])
def test_an_edit_is_not_saved_beside_an_object_graph_that_ignores_it(side, denoiser, tmp_path):
    graph = weir.read(denoiser)
    [value] = getattr(graph, side).values()
    graph.insert(value, lambda x: graph.add_node("Neg", [x]).outputs[0])
    graph.save(tmp_path / "edited")
    assert b"_CHECKPOINTABLE" not in (tmp_path / "edited/variables/variables.index").read_bytes()
    [port] = weir.load(denoiser).inputs
    frame = {port.name: np.ones(port.shape, np.float32)}
    [wanted] = weir.load(graph).stream().step(frame).values()
    [got] = weir.load(tmp_path / "edited").stream().step(frame).values()
    np.testing.assert_allclose(got, wanted, atol=1e-6)


def test_new_values_alone_keep_the_object_graph(denoiser, tmp_path):
    graph = weir.read(denoiser)
    graph.variables[0].set_value(graph.variables[0].numpy() + 1)
    graph.save(tmp_path / "edited")
    assert b"_CHECKPOINTABLE" in (tmp_path / "edited/variables/variables.index").read_bytes()


@pytest.fixture
def remembering(tmp_path):
    """Puts `x` in a table, and gives the table's size."""
    graph = Graph()
    graph.add("seen", "MutableHashTableV2", key_dtype=FLOAT, value_dtype=FLOAT)
    x = graph.placeholder("x", sizes=[2])
    graph.add("insert", "LookupTableInsertV2", "seen", x, x, Tin=FLOAT, Tout=FLOAT)
    graph.add("y", "LookupTableSizeV2", "seen", "^insert")
    write_saved_model(tmp_path / "model", meta_graph(graph, [], {"x": "x:0"}, {"y": "y:0"}))
    return tmp_path / "model"


def test_a_stream_whose_table_has_changed_is_refused(remembering, tmp_path):
    stream = weir.load(remembering).stream()
    stream.save(tmp_path / "before")
    assert step(tmp_path / "before") == 1
    stream.step(X)
    with pytest.raises(weir.Error, match="lookup table 'seen', whose contents have changed"):
        stream.save(tmp_path / "after")
    assert not (tmp_path / "after").exists()


def test_a_graph_whose_table_has_changed_is_refused(remembering, tmp_path):
    graph = weir.read(remembering)
    graph.save(tmp_path / "before")
    graph.run(X)
    for changed in (graph, weir.load(graph)):
        with pytest.raises(weir.Error, match="lookup table 'seen', whose contents have changed"):
            changed.save(tmp_path / "after")


def test_a_meta_save_that_is_killed_leaves_a_whole_model(build, tmp_path):
    """A limit on the size of files stops the save at the data, at the index, and at the graph."""
    old, new = write_meta(tmp_path / "old.meta", 2), write_meta(tmp_path / "new.meta", 3)
    target = tmp_path / "target.meta"
    results = []
    for limit in [0, 20, 250, 1 << 20]:

        def restrict(limit=limit):
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

        weir.convert(old, target)
        arguments = [build / "bin/weir", "convert", new, target]
        run = subprocess.run(arguments, preexec_fn=restrict, capture_output=True, cwd=tmp_path)
        results.append((run.returncode == 0, step(target)[0]))
    assert results == [(False, 2), (False, 2), (False, 3), (True, 3)]
    assert len(list(tmp_path.glob("target.*"))) == 3


def test_a_graph_and_its_checkpoint_are_not_both_replaced(tmp_path):
    target = tmp_path / "target.meta"
    weir.convert(write_meta(tmp_path / "old.meta", 2), target)
    with pytest.raises(weir.Error, match="holds another graph"):
        weir.convert(write_meta(tmp_path / "both.meta", 5, "AddV2"), target)
    assert step(target) == [2, 2]
    weir.convert(write_meta(tmp_path / "graph.meta", 2, "AddV2"), target)
    assert step(target) == [3, 3]


def test_a_graph_does_not_adopt_the_checkpoint_of_another(tmp_path):
    target = write_meta(tmp_path / "target.meta", 2)
    (tmp_path / "bare.meta").write_text(scaler("AddV2"))
    with pytest.raises(weir.Error, match="not this model's"):
        weir.convert(tmp_path / "bare.meta", target)
    assert step(target) == [2, 2]


def test_the_copy_that_stands_in_for_a_checkpoint_is_whole(tmp_path):
    target = write_meta(tmp_path / "target.meta", 2)
    weir.convert(target, target)
    shard = tmp_path / "target.data-00000-of-00001"
    shard.unlink()
    shard.mkdir()  # Stops the save when it comes to replace this file.
    with pytest.raises(weir.Error, match="is not a file"):
        weir.convert(write_meta(tmp_path / "new.meta", 3), target)
    assert step(target) == [3, 3]
    shard.rmdir()
    weir.convert(write_meta(tmp_path / "new.meta", 4), target)
    assert step(target) == [4, 4]


def test_an_edit_with_weirs_ops_does_not_drop_other_signatures(tmp_path):
    other = 'signature_def { key: "weight" value { outputs { key: "w" value { name: "read:0" } } } }'
    graph = weir.read(write_folder(tmp_path / "model", scaler() + other))
    graph.insert(graph.outputs["y"], lambda y: y * 2)
    with pytest.raises(weir.Error, match="exporting one signature, and the model has 2"):
        graph.save(tmp_path / "edited")
