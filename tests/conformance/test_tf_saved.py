"""TensorFlow itself runs what Weir saves."""

import contextlib
import json
import os
import sys
from pathlib import Path

import numpy as np
import onnx_harness
import pytest
import tensorflow as tf
import test_onnx_ops
from google.protobuf import text_format
from tensorflow.core.protobuf import saved_model_pb2

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/python"))

import export_cases  # noqa: E402
from conversions import Case  # noqa: E402

import weir  # noqa: E402

tf1 = tf.compat.v1

CORPUS = ROOT.parent / "shared/corpus"
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="there is no ../shared/corpus")

#: One in so many of the small TensorFlow cases is tried. Set it to 1 in the environment for all.
SAMPLING = int(os.environ.get("WEIR_SAMPLING", 10))
#: Each of these needs a primitive that has no export rule, so it is saved only as it is.
OWN_FORMAT_ONLY = {"arm_kws_lstm", "guesslang", "mtcnn"}


def in_session(folder):
    session = tf1.Session(graph=tf.Graph())
    signature = tf1.saved_model.loader.load(session, ["serve"], str(folder)).signature_def["serving_default"]
    fetches = {key: info.name for key, info in signature.outputs.items()}
    return lambda inputs: session.run(
        fetches, {signature.inputs[key].name: inputs[key] for key in signature.inputs}
    )


def as_object(folder):
    loaded = tf.saved_model.load(str(folder))

    def step(inputs):
        outputs = loaded.signatures["serving_default"](
            **{key: tf.constant(value) for key, value in inputs.items()}
        )
        return {key: value.numpy() for key, value in outputs.items()}

    return step


def as_graph(path, outputs):
    with tf.Graph().as_default() as graph:
        tf1.import_graph_def(read_graph_def(path), name="")
    session = tf1.Session(graph=graph)
    tensor = lambda name: name if ":" in name else f"{name}:0"
    return lambda inputs: session.run(
        {name: tensor(name) for name in outputs}, {tensor(name): inputs[name] for name in inputs}
    )


def read_graph_def(path):
    if path.suffix == ".pb":
        return tf1.GraphDef.FromString(path.read_bytes())
    return text_format.Parse(path.read_text(), tf1.GraphDef())


def recorded(case, name):
    """An input at each step. That of a pair is recorded only for the first."""
    steps = 1 if name in case.pairs else case.fields["steps"]
    return [case.data[f"{step}/{case.fields['inputs'][name]}"] for step in range(steps)]


def export(case, target):
    """With shapes, even a TensorFlow file goes through the export rules. A size that changes stays open."""
    shapes = {}
    for name in case.fields["inputs"]:
        axes = zip(*(value.shape for value in recorded(case, name)))
        shapes[name] = [sizes[0] if len(set(sizes)) == 1 else None for sizes in axes]
    options = {key: case.fields[key] for key in ("signature", "init")}
    inputs = [name for name in shapes if name not in case.pairs]
    outputs = list(case.fields["outputs"])
    weir.convert(
        case.path, target, inputs=inputs, outputs=outputs, state=case.pairs, shapes=shapes, **options
    )


@contextlib.contextmanager
def skipping_refusals():
    try:
        yield
    except weir.Error as error:
        if error.code not in (weir.ErrorCode.UNIMPLEMENTED, weir.ErrorCode.FAILED_PRECONDITION):
            raise
        pytest.skip(str(error).split(": ", 1)[-1])


def folders(pattern):
    return sorted(path.parent for path in CORPUS.glob(f"{pattern}/case.json"))


def is_fed(folder):
    """Whether the case has inputs, without which it folds to constants, and only types that NumPy has."""
    fields = json.loads((folder / "case.json").read_text())
    return bool(fields["inputs"]) and "dtypes" not in fields


def named(folder):
    return folder.name


@needs_corpus
@pytest.mark.parametrize(
    "folder",
    [one for one in folders("models/*") + folders("openvino/*") if one.name not in OWN_FORMAT_ONLY],
    ids=named,
)
def test_an_exported_model_gives_the_recorded_results(folder, tmp_path):
    case = Case(folder)
    export(case, tmp_path / "saved")
    case.replay(in_session(tmp_path / "saved"))
    case.replay(as_object(tmp_path / "saved"))


@needs_corpus
@pytest.mark.parametrize("name", sorted(OWN_FORMAT_ONLY) + ["basic_pitch_saved_model", "dtln_saved_model"])
def test_a_model_saved_in_its_own_format_gives_the_recorded_results(name, tmp_path):
    case = Case(CORPUS / "models" / name)
    target = tmp_path / case.path.name
    weir.convert(case.path, target)
    case.replay(in_session(target) if target.is_dir() else as_graph(target, case.fields["outputs"]))


@needs_corpus
@pytest.mark.parametrize("name", ["arm_kws_lstm", "mtcnn"])
def test_a_frozen_graph_becomes_a_saved_model_as_it_is(name, tmp_path):
    case = Case(CORPUS / "models" / name)
    weir.convert(case.path, tmp_path / "saved")
    case.replay(in_session(tmp_path / "saved"))
    case.replay(as_object(tmp_path / "saved"))


@needs_corpus
@pytest.mark.parametrize("folder", list(filter(is_fed, folders("tensorflow/*/*")))[::SAMPLING], ids=named)
def test_an_exported_graph_gives_the_recorded_results_or_is_refused(folder, tmp_path):
    case = Case(folder)
    with skipping_refusals():
        export(case, tmp_path / "saved")
    case.replay(in_session(tmp_path / "saved"))


@needs_corpus
def test_an_object_graph_sees_new_weights_and_state(tmp_path):
    case = Case(CORPUS / "models/dtln_saved_model")
    blocks = recorded(case, "input_1")
    model = weir.load(case.path)
    stream = model.with_weights({name: value * 0.9 for name, value in model.weights.items()}).stream()
    for block in blocks[:25]:
        stream.step({"input_1": block})
    stream.save(tmp_path / "later")
    assert (tmp_path / "later/saved_model.pb").read_bytes() == (case.path / "saved_model.pb").read_bytes()
    step = as_object(tmp_path / "later")
    for block in blocks[25:]:
        wanted = stream.step({"input_1": block})["conv1d_1"]
        np.testing.assert_allclose(step({"input_1": block})["conv1d_1"], wanted, 1e-4, 1e-5)


def test_an_edit_of_a_model_with_an_object_graph_reaches_its_loader(tmp_path):
    module = tf.Module()
    module.gain = tf.Variable([2.0, 3.0])
    scale = tf.function(lambda x: {"y": x * module.gain}, input_signature=[tf.TensorSpec([2], name="x")])
    tf.saved_model.save(module, str(tmp_path / "saved"), scale)
    graph = weir.read(tmp_path / "saved")
    graph.insert(graph.inputs["x"], lambda x: graph.add_node("Neg", [x]).outputs[0])
    graph.save(tmp_path / "edited")
    assert as_object(tmp_path / "edited")({"x": np.float32([1, 1])})["y"].tolist() == [-2, -3]


def test_an_added_node_has_the_attributes_that_its_types_imply(tmp_path):
    with tf.Graph().as_default() as original:
        tf.negative(tf1.placeholder(tf.float32, [2], "x"), "y")
    (tmp_path / "graph.pb").write_bytes(original.as_graph_def().SerializeToString())
    graph = weir.read(tmp_path / "graph.pb")
    two = graph.constant(np.float32(2))
    graph.insert(graph.inputs["x:0"], lambda x: graph.add_node("Mul", [x, two]).outputs[0])
    graph.save(tmp_path / "edited.pb")
    assert read_graph_def(tmp_path / "edited.pb").node[1].op == "Neg"
    assert as_graph(tmp_path / "edited.pb", ["y"])({"x": [1, 2]})["y"].tolist() == [-2, -4]


def test_a_partitioned_variable_is_saved_slice_by_slice(tmp_path):
    with tf1.Session(graph=tf.Graph()) as session:
        x = tf1.placeholder(tf.float32, [])
        whole = tf1.get_variable(
            "whole", [5, 2], initializer=tf1.ones_initializer(), partitioner=tf1.fixed_size_partitioner(2)
        )
        y = tf.concat([part.assign(part * x + index) for index, part in enumerate(whole)], 0)
        session.run(tf1.global_variables_initializer())
        tf1.saved_model.simple_save(session, str(tmp_path / "saved"), {"x": x}, {"y": y})
    stream = weir.load(tmp_path / "saved").stream()
    stream.step({"x": 3.0})
    stream.save(tmp_path / "later")
    saved = tf.train.load_variable(str(tmp_path / "later/variables/variables"), "whole")
    assert saved.tolist() == [[3, 3]] * 3 + [[4, 4]] * 2


@needs_corpus
def test_every_file_is_saved_as_an_equal_message(tmp_path):
    for index, folder in enumerate(folders("tensorflow/*/*")[::SAMPLING]):
        source = Case(folder).path
        if source.is_dir():
            weir.convert(source, tmp_path / "saved")
            if (source / "saved_model.pb").exists():
                read = lambda path: saved_model_pb2.SavedModel.FromString(
                    (path / "saved_model.pb").read_bytes()
                )
                assert read(tmp_path / "saved") == read(source), folder
        else:
            target = tmp_path / ("copy.pb" if index % 2 else "copy.pbtxt")
            weir.convert(source, target)
            assert read_graph_def(target) == read_graph_def(source), folder


@pytest.mark.parametrize("name", export_cases.CASES)
def test_rules(name, tmp_path):
    export_cases.check(name, tmp_path / "exported", in_session)


@pytest.mark.parametrize("mode", ["weights", "fed"])
@pytest.mark.parametrize("example", [one for family in test_onnx_ops.FAMILIES for one in family()], ids=str)
def test_an_exported_op_gives_what_weir_does_or_is_refused(example, mode, tmp_path):
    model, feeds = onnx_harness.build(example, mode)
    (tmp_path / "case.onnx").write_bytes(model.SerializeToString())
    wanted = weir.load(tmp_path / "case.onnx").stream().step(feeds)
    with skipping_refusals():
        weir.convert(tmp_path / "case.onnx", tmp_path / "case.pb")
    got = as_graph(tmp_path / "case.pb", wanted)(feeds)
    for name, value in wanted.items():
        if value.dtype == object:
            assert np.asarray(got[name], object).tolist() == value.tolist()
        else:
            onnx_harness.assert_matches(np.asarray(got[name]), value)
