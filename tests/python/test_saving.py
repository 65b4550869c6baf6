"""ONNX and IR files save back to themselves without loss, and a save never damages what was there."""

import os
import resource
import signal
import subprocess
from xml.etree import ElementTree

import numpy as np
import onnx
import onnx_models
import pytest
from conversions import Case
from onnx_models import floats

import weir

RICH = """
    rich (float[batch,2] x, bool flag) => (float[batch,2] y, float[batch,2] z) <float[2] w = {1, 2}> {
        doubled = local.scale<factor = 2.0>(x)
        y = If(flag) <then_branch = yes () => (float[batch,2] a) { a = Add(doubled, w) },
                      else_branch = no () => (float[batch,2] b) { b = Neg(x) }>
        z, "" = Dropout(y)
        unused = local.Unknown<words = ["a", "b"], sizes = [1, 2], ratios = [0.5]>(x)
    }
    <domain: "local", opset_import: ["": 18]>
    scale<factor>(a) => (b) { k = Constant<value_float: float = @factor>()  b = Mul(a, k) }"""


def canonical(model):
    """Without the choices that ONNX leaves open: how a tensor is stored, and empty or absent text."""

    def visit(message):
        for field, value in message.ListFields():
            if isinstance(value, str | bytes) and not value and field.name != "s":
                message.ClearField(field.name)
            elif field.message_type is not None:
                for item in [value] if hasattr(value, "ListFields") else value:
                    visit(item)
        if isinstance(message, onnx.TensorProto):
            message.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(message), message.name))
        if isinstance(message, onnx.AttributeProto) and message.HasField("t"):
            message.t.ClearField("name")
        if isinstance(message, onnx.GraphProto):
            message.input.sort(key=lambda declared: declared.name)

    visit(model)
    return model


def test_onnx_keeps_everything(tmp_path):
    model = onnx_models.parse(RICH)
    model.doc_string = model.graph.doc_string = model.graph.node[0].doc_string = model.graph.input[
        0
    ].doc_string = "words"
    model.graph.node[0].name = "doubled"
    model.graph.node[1].name = "choice"
    model.metadata_props.add(key="author", value="ünïcode")
    model.graph.node[0].MergeFromString(b"\xc2\x3e\x03abc")  # Field 1000, which ONNX does not have.
    weir.convert(onnx_models.save(model, tmp_path), tmp_path / "copy.onnx")
    assert canonical(onnx.load(tmp_path / "copy.onnx")) == canonical(model)


def test_the_corpus_onnx_files_are_kept(corpus, tmp_path):
    paths = sorted(corpus.glob("models/*/*.onnx"))
    assert paths
    for path in paths:
        weir.convert(path, tmp_path / "copy.onnx")
        is_same = canonical(onnx.load(tmp_path / "copy.onnx")) == canonical(onnx.load(path))
        assert is_same, path.name


def test_the_corpus_ir_files_are_kept(corpus, tmp_path):
    def layers(path):
        return {(layer.get("name"), layer.get("version")) for layer in ElementTree.parse(path).iter("layer")}

    folders = sorted(path.parent for path in corpus.glob("openvino/*/case.json"))
    assert folders
    for folder in folders:
        case = Case(folder)
        weir.convert(case.path, tmp_path / "copy.xml")
        assert layers(tmp_path / "copy.xml") <= layers(case.path)
        assert weir.inspect(tmp_path / "copy.xml") == weir.inspect(case.path)
        case.replay(weir.load(tmp_path / "copy.xml", outputs=list(case.fields["outputs"])).stream().step)


@pytest.fixture
def counter(accumulator, tmp_path):
    """The accumulator as IR, with a variable."""
    weir.convert(accumulator, tmp_path / "counter.xml", state={"total": "next"})
    return tmp_path / "counter.xml"


def test_ir_keeps_what_weir_does_not_know(counter, tmp_path):
    tree = ElementTree.parse(counter)
    for element in [tree.getroot(), next(tree.iter("layer")), next(tree.iter("port"))]:
        ElementTree.SubElement(ElementTree.SubElement(element, "rt_info"), "note", value='<&">')
        element.set("custom", "kept")
    tree.write(counter)
    weir.convert(counter, tmp_path / "copy.xml")
    copy = ElementTree.parse(tmp_path / "copy.xml")
    assert [note.get("value") for note in copy.iter("note")] == ['<&">'] * 3
    assert sum(element.get("custom") == "kept" for element in copy.iter()) == 3


@pytest.mark.parametrize("suffix", [".onnx", ".xml"])
def test_names_stay_text(tmp_path, suffix):
    model = onnx_models.parse("g (float[1] x) => (float[1] y) { y = Neg(x) }")
    x, y = 'a,b"/><layer &amp;', "ü ]]> \n'"
    model.graph.input[0].name = model.graph.node[0].input[0] = x
    model.graph.output[0].name = model.graph.node[0].output[0] = y
    weir.convert(onnx_models.save(model, tmp_path), tmp_path / f"named{suffix}", shapes={x: [1]})
    assert weir.load(tmp_path / f"named{suffix}").stream().step({x: floats([2])}) == {y: [-2]}


@pytest.mark.parametrize("suffix", [".onnx", ".xml"])
def test_a_saved_stream_goes_on_where_it_was(counter, tmp_path, suffix):
    stream = weir.load(counter).stream()
    x = {"x": floats([[1, 2]])}
    stream.step(x)
    pairs = stream.save(tmp_path / f"later{suffix}")
    later = weir.load(tmp_path / f"later{suffix}", state=pairs).stream()
    assert [later.step(x)["y"].tolist() for _ in range(2)] == [[[2, 4]], [[3, 6]]]


@pytest.mark.parametrize("suffix", [".onnx", ".xml"])
def test_new_weights_are_saved(model_file, tmp_path, suffix):
    model = weir.load(model_file("g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Mul(x, w) }"))
    model.with_weights({"w": floats([3, 4])}).save(tmp_path / f"tuned{suffix}")
    assert weir.load(tmp_path / f"tuned{suffix}").stream().step({"x": floats([1, 1])})["y"].tolist() == [3, 4]


@pytest.mark.parametrize("suffix", [".onnx", ".xml"])
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_save_that_stops_leaves_a_whole_model(build, tmp_path, suffix, is_killed):
    """A limit on the size of files stops the save at each stage in turn."""

    def source(value, size):
        model = onnx_models.parse("g (float[1] x) => (float[?] y) { y = Mul(x, w) }")
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.full(size, value, np.float32), "w"))
        return onnx_models.save(model, tmp_path)

    old, new, target = source(2, 50), source(3, 100), tmp_path / f"target{suffix}"
    seen = set()
    for limit in [0, 300, 600, 900, 1 << 20]:

        def restrict(limit=limit):
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_killed else signal.SIG_IGN)

        weir.convert(old, target)
        run = subprocess.run(
            [build / "bin/weir", "convert", new, target],
            preexec_fn=restrict,
            capture_output=True,
            cwd=tmp_path,
        )
        y = weir.load(target).stream().step({"x": floats([1])})["y"].tolist()
        assert y == ([3] * 100 if run.returncode == 0 else [2] * 50)
        seen.add(run.returncode)
    assert seen == {0, -signal.SIGXFSZ if is_killed else 1}
    assert is_killed or not [name for name in os.listdir(tmp_path) if name.startswith(".")]


def test_a_place_that_cannot_be_written(accumulator, tmp_path):
    with pytest.raises(weir.Error, match=r"cannot write .*missing/out\.onnx"):
        weir.convert(accumulator, tmp_path / "missing/out.onnx")
    (tmp_path / "folder.onnx").mkdir()
    with pytest.raises(weir.Error, match="is not a file"):
        weir.convert(accumulator, tmp_path / "folder.onnx")


@pytest.mark.parametrize("suffix", [".onnx", ".xml"])
def test_edits_in_the_formats_own_ops_stay_native(accumulator, tmp_path, suffix):
    weir.convert(accumulator, tmp_path / f"plain{suffix}")
    graph = weir.read(tmp_path / f"plain{suffix}")
    op = "Mul" if suffix == ".onnx" else "Multiply"
    ten = graph.constant(floats([10]))
    graph.insert(graph.inputs["x"], lambda x: graph.add_node(op, [x, ten], name="scaling").outputs[0])
    graph.output("scaled", graph.node("scaling").outputs[0])
    graph.save(tmp_path / f"edited{suffix}")

    names = {node.name for node in weir.read(tmp_path / f"edited{suffix}").nodes}
    assert names >= {node.name for node in graph.nodes}
    outputs = (
        weir.load(tmp_path / f"edited{suffix}")
        .stream()
        .step({"x": floats([[1, 2]]), "total": floats([[1, 1]])})
    )
    assert {name: value.tolist() for name, value in outputs.items()} == {
        "y": [[11, 21]],
        "next": [[11, 21]],
        "scaled": [[10, 20]],
    }


@pytest.mark.parametrize("suffix", [".onnx", ".xml"])
def test_a_built_graph_is_saved_with_its_variables(tmp_path, suffix):
    graph = weir.Graph()
    with graph.record():
        total = weir.Variable(floats([1]), name="total")
        graph.output("y", weir.apply("onnx.Neg", [total.assign_add(graph.input("x", "float32", [1]))])[0])
    graph.run({"x": floats([2])})
    pairs = graph.save(tmp_path / f"built{suffix}")
    stream = weir.load(tmp_path / f"built{suffix}", state=pairs).stream()
    assert [stream.step({"x": floats([2])})["y"].tolist() for _ in range(2)] == [[-5], [-7]]


@pytest.mark.parametrize("suffix", [".onnx", ".xml"])
def test_a_low_latency_graph_is_saved_as_single_steps(model_file, tmp_path, suffix):
    path = model_file("""
        g (float[4,1,1] x) => (float[4,1,1,1] y) <float[1,1,1] w = {0.5}, float[1,1,1] r = {0.9}> {
            y = RNN<hidden_size = 1>(x, w, r)
        }""")
    x = floats([1, 2, -1, 0]).reshape(4, 1, 1)
    graph = weir.read(path)
    graph.low_latency()
    pairs = graph.save(tmp_path / f"steps{suffix}")
    steps = weir.load(tmp_path / f"steps{suffix}", state=pairs).stream().run({"x": x[:, None]})["y"]
    np.testing.assert_allclose(steps[:, 0], weir.load(path).stream().step({"x": x})["y"], atol=1e-6)
