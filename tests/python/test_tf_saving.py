"""Saving in TensorFlow's formats. Weir runs the results here, and TensorFlow in tests/conformance."""

import json
import shutil

import export_cases
import numpy as np
import pytest
from tf_files import FLOAT, Graph, Text, field, meta_graph, write_checkpoint, write_saved_model

import weir

MODELS = "arm_kws_lstm basic_pitch_saved_model dtln_saved_model guesslang hey_snips mtcnn precise_marvin"


def save_case(folder, copy, suffix=None):
    """A case folder like `folder`, whose model has been saved again."""
    case = json.loads((folder / "case.json").read_text())
    source = folder / case["model"]
    case["model"] = "model" + (suffix if suffix and source.is_file() else source.suffix)
    copy.mkdir()
    weir.convert(source, copy / case["model"])
    (copy / "case.json").write_text(json.dumps(case))
    shutil.copyfile(folder / "data.npz", copy / "data.npz")
    return copy


@pytest.mark.parametrize("name", MODELS.split())
def test_a_model_saved_again_gives_the_recorded_results(name, corpus, command, tmp_path):
    command("check", save_case(corpus / "models" / name, tmp_path / "copy"))


@pytest.mark.parametrize("suffix", [".pb", ".pbtxt"])
def test_graphs_saved_again_give_the_recorded_results(suffix, corpus, command, tmp_path):
    folders = sorted(path.parent for path in corpus.glob("tensorflow/*/*/case.json"))
    sample = folders[len(suffix) :: 15]
    command("check", *(save_case(one, tmp_path / f"{one.parent.name}-{one.name}", suffix) for one in sample))


def test_a_saved_model_keeps_every_byte_of_its_graphs(corpus, tmp_path):
    source = corpus / "models/dtln_saved_model/dtln_saved_model"
    weir.convert(source, tmp_path / "copy")
    assert (tmp_path / "copy/saved_model.pb").read_bytes() == (source / "saved_model.pb").read_bytes()


def counter():
    """Adds `x` to the variable `total`."""
    graph = Graph()
    graph.resource("total", sizes=[2])
    graph.add("total/Assign", "AssignVariableOp", "total", graph.constant("zeros", [0.0, 0.0]), dtype=FLOAT)
    graph.add("add", "AssignAddVariableOp", "total", graph.placeholder("x", sizes=[2]), dtype=FLOAT)
    graph.add("y", "Identity", graph.add("read", "ReadVariableOp", "total", "^add", dtype=FLOAT), T=FLOAT)
    return graph


@pytest.fixture
def saved_counter(tmp_path):
    folder = tmp_path / "counter"
    served = meta_graph(counter(), ["total"], {"x": "x:0"}, {"y": "y:0"})
    write_saved_model(folder, meta_graph(counter(), ["total"], tags=["train"]), served)
    write_checkpoint(folder / "variables/variables", {"total": np.float32([1, 2]), "note": b"kept"})
    (folder / "assets").mkdir()
    (folder / "assets/words.txt").write_text("weir")
    return folder


def step(path, **options):
    return weir.load(path, **options).stream().step({"x": np.float32([10, 10])})


def test_saving_in_place_keeps_the_state_and_all_else(saved_counter):
    stream = weir.load(saved_counter).stream()
    for expected in ([21, 22], [31, 32]):
        stream.step({"x": np.float32([10, 10])})
        stream.save(saved_counter)
        assert step(saved_counter)["y"].tolist() == expected
    assert step(saved_counter, tags=["train"], inputs=["x"], outputs=["y"])["y"].tolist() == [31, 32]
    assert (saved_counter / "assets/words.txt").read_text() == "weir"
    assert b"kept" in (saved_counter / "variables/variables.data-00000-of-00001").read_bytes()


@pytest.mark.parametrize(("name", "init"), [("later.pb", ["total/Assign"]), ("later.meta", [])])
def test_without_a_checkpoint_a_value_is_kept_too(name, init, tmp_path):
    stream = counter().load(tmp_path, init=["total/Assign"]).stream()
    stream.step({"x": np.float32([1, 2])})
    stream.save(tmp_path / name)
    later = weir.load(tmp_path / name, init=init).stream()
    assert later.step({"x:0": np.float32([10, 10])})["y:0"].tolist() == [11, 12]


def test_an_edit_is_saved_among_the_other_nodes(saved_counter, tmp_path):
    graph = weir.read(saved_counter)
    two = graph.constant(np.float32(2))
    graph.insert(graph.inputs["x"], lambda x: graph.add_node("Mul", [x, two], name="scaling").outputs[0])
    graph.save(tmp_path / "edited")
    assert step(tmp_path / "edited")["y"].tolist() == [21, 22]
    assert {"scaling", "save/restore"} <= {node.name for node in weir.read(tmp_path / "edited").nodes}
    assert (tmp_path / "edited/assets/words.txt").exists()


def test_what_the_reader_simplifies_is_saved_as_it_was(tmp_path):
    body = Graph()
    body.add("twice", "AddV2", "value", "value", T=FLOAT)
    graph = Graph()
    graph.define("Double", {"value": FLOAT}, {"twice:z:0": FLOAT}, body)
    graph.add("y", "Double", graph.placeholder("x"), _note="kept")
    graph.placeholder("quantised", Text("type: DT_QUINT8"))
    (tmp_path / "graph.pbtxt").write_text(graph.text())
    weir.convert(tmp_path / "graph.pbtxt", tmp_path / "copy.pbtxt")
    text = (tmp_path / "copy.pbtxt").read_text()
    assert 'op: "Double"' in text and '"kept"' in text and "DT_QUINT8" in text
    assert "PartitionedCall" not in text


def test_unknown_fields_stay_in_a_binary_file_and_cannot_be_text(tmp_path):
    contents = field(1, field(1, b"x") + field(2, b"NoOp") + field(99, b"in a node")) + field(98, b"beside")
    (tmp_path / "graph.pb").write_bytes(contents)
    weir.convert(tmp_path / "graph.pb", tmp_path / "copy.pb")
    assert (tmp_path / "copy.pb").read_bytes() == contents
    with pytest.raises(weir.Error, match="field 99 of a NodeDef"):
        weir.convert(tmp_path / "graph.pb", tmp_path / "copy.pbtxt")
    assert not (tmp_path / "copy.pbtxt").exists()


@pytest.mark.parametrize("name", export_cases.CASES)
def test_rules(name, tmp_path):
    export_cases.check(name, tmp_path / "exported", export_cases.open_in_weir)


def test_a_pair_becomes_a_variable(accumulator, tmp_path):
    weir.convert(accumulator, tmp_path / "saved", state={"total": "next"})
    stream = weir.load(tmp_path / "saved", signature="serving_default").stream()
    assert [stream.step({"x": np.float32([[1, 2]])})["y"].tolist() for _ in range(2)] == [[[1, 2]], [[2, 4]]]
    assert stream.state["total"].tolist() == [[2, 4]]


def test_a_graph_def_keeps_pairs(accumulator, tmp_path):
    weir.convert(accumulator, tmp_path / "graph.pb", state={"total": "next"})
    stream = weir.load(tmp_path / "graph.pb", outputs=["y"], state={"total": "next"}).stream()
    assert [stream.step({"x": np.float32([[1, 2]])})["y"].tolist() for _ in range(2)] == [[[1, 2]], [[2, 4]]]


def test_a_folder_of_other_things_is_not_replaced(accumulator, tmp_path):
    (tmp_path / "letters").mkdir()
    (tmp_path / "letters/first.txt").write_text("dear")
    with pytest.raises(weir.Error, match="is not a SavedModel"):
        weir.convert(accumulator, tmp_path / "letters")
    assert (tmp_path / "letters/first.txt").read_text() == "dear"


def test_what_has_no_rule_is_refused_by_name(model_file, tmp_path):
    source = model_file("running (float[4] x) => (float[?] y) { y = Unique<sorted = 1>(x) }")
    with pytest.raises(weir.Error, match="TensorFlow: this form of unique"):
        weir.convert(source, tmp_path / "saved")
    assert not (tmp_path / "saved").exists()
