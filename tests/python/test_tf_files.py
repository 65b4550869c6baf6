"""TensorFlow's kinds of file, sound and damaged."""

import random

import numpy as np
import pytest
from tf_files import (
    FLOAT,
    RESOURCE,
    STRING,
    Graph,
    Text,
    field,
    meta_graph,
    write_checkpoint,
    write_saved_model,
)

import weir

WEIGHTS = np.arange(75, dtype=np.float32)
BIAS = np.float32(0.5)


def affine(tags=("serve",), op="AddV2"):
    graph = Graph()
    weights = graph.add("w/read", "ReadVariableOp", graph.resource("w", sizes=[75]), dtype=FLOAT)
    bias = graph.add("b/read", "ReadVariableOp", graph.resource("b"), dtype=FLOAT)
    graph.add("y", op, graph.add("product", "Mul", graph.placeholder("x"), weights), bias)
    return meta_graph(graph, ["w", "b"], {"in": "x:0"}, {"out": "y:0"}, tags)


def save_affine(folder, *meta_graphs, bias=BIAS):
    write_saved_model(folder, *(meta_graphs or [affine()]))
    write_checkpoint(folder / "variables/variables", {"w": WEIGHTS, "b": bias})
    return folder


def predict(path, **options):
    return weir.load(path, **options).stream().step({"in": 2.0})["out"]


def constant_of(tmp_path, tensor):
    graph = Graph()
    graph.add("c", "Const", value=Text(f"tensor {{ {tensor} }}"))
    return graph.load(tmp_path).stream().step()["c:0"]


@pytest.mark.parametrize("name", ["", "saved_model.pbtxt"])
def test_saved_model_restores_from_every_shard(tmp_path, name):
    np.testing.assert_array_equal(predict(save_affine(tmp_path) / name), 2 * WEIGHTS + BIAS)


def test_highest_numbered_version_is_served(tmp_path):
    for version in ("0009", "10", "2"):
        save_affine(tmp_path / version, bias=np.float32(version))
    assert predict(tmp_path)[0] == 10


@pytest.mark.parametrize("name", ["model.ckpt.meta", "model.ckpt", ""])
def test_meta_graph_finds_its_checkpoint(tmp_path, name):
    (tmp_path / "model.ckpt.meta").write_text(affine())
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "/elsewhere/model.ckpt"\n')
    write_checkpoint(tmp_path / "model.ckpt", {"w": WEIGHTS, "b": BIAS})
    np.testing.assert_array_equal(predict(tmp_path / name), 2 * WEIGHTS + BIAS)


def test_tags_choose_a_meta_graph(tmp_path):
    save_affine(tmp_path, affine(["train", "gpu"], "Sub"), affine())
    assert predict(tmp_path)[0] == BIAS
    assert predict(tmp_path, tags=["gpu", "train"])[0] == -BIAS
    with pytest.raises(weir.Error, match=r"\[eval\].*\[gpu, train\], \[serve\]"):
        predict(tmp_path, tags=["eval"])


@pytest.mark.parametrize(
    ("name", "place"), [("data-00000-of-00002", 7), ("data-00000-of-00002", 299), ("index", 4)]
)
def test_changed_byte_fails_its_checksum(tmp_path, name, place):
    path = save_affine(tmp_path) / f"variables/variables.{name}"
    data = bytearray(path.read_bytes())
    data[place] ^= 1
    path.write_bytes(data)
    with pytest.raises(weir.Error, match="checksum"):
        predict(tmp_path)


def test_cut_or_missing_shard_is_named(tmp_path):
    shard = save_affine(tmp_path) / "variables/variables.data-00000-of-00002"
    shard.write_bytes(shard.read_bytes()[:100])
    with pytest.raises(weir.Error, match="data-00000-of-00002' has 100 bytes"):
        predict(tmp_path)
    shard.unlink()
    with pytest.raises(weir.Error, match="cannot read .*data-00000-of-00002"):
        predict(tmp_path)


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ({"w": WEIGHTS}, "'b' of the checkpoint"),
        ({"w": WEIGHTS[:3], "b": BIAS}, r"'w' is float32\[75\]"),
        ({"w": WEIGHTS, "b": np.int32(1)}, "'b' as int32"),
    ],
)
def test_checkpoint_of_another_model_is_refused(tmp_path, tensors, message):
    write_saved_model(tmp_path, affine())
    write_checkpoint(tmp_path / "variables/variables", tensors)
    with pytest.raises(weir.Error, match=message):
        predict(tmp_path)


def test_missing_checkpoint_is_named(tmp_path):
    write_saved_model(tmp_path, affine())
    with pytest.raises(weir.Error, match="cannot read .*variables/variables.index"):
        predict(tmp_path)
    (tmp_path / "untrained.meta").write_text(affine())
    with pytest.raises(weir.Error, match="variable '[wb]' is read before it is initialized"):
        predict(tmp_path / "untrained.meta")


def test_variable_that_the_restore_op_misses_is_found_by_the_object_graph(tmp_path):
    """As Keras 3 writes it: one saved object has two handles, and functions capture the other."""
    graph, body = Graph(), Graph()
    body.add("product", "Mul", "x", body.add("read", "ReadVariableOp", "kernel", dtype=FLOAT) + ":value:0")
    serve = graph.define("serve", {"x": FLOAT, "kernel": RESOURCE}, {"product:z:0": FLOAT}, body)
    inputs = graph.placeholder("x"), graph.resource("captured")
    graph.add("y", "StatefulPartitionedCall", *inputs, Tin=[FLOAT, RESOURCE], Tout=[FLOAT], f=serve)
    text = meta_graph(graph, [graph.resource("saved")], {"in": "x:0"}, {"out": "y:0"})
    text += 'object_graph_def { concrete_functions { key: "serve" value { bound_inputs: 1 } } }'
    write_saved_model(tmp_path, text)
    objects = field(1, b"") + field(1, field(2, field(1, b"VARIABLE_VALUE") + field(3, b"saved")))
    tensors = {"saved": np.float32(21), "_CHECKPOINTABLE_OBJECT_GRAPH": objects}
    write_checkpoint(tmp_path / "variables/variables", tensors)
    assert predict(tmp_path) == 42


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_model_reads_no_file_outside_its_folder(tmp_path, way):
    write_checkpoint(tmp_path / "private/data", {"w": BIAS})
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "link").symlink_to(tmp_path / "private")
    prefix = {"relative": "../private/data", "absolute": f"{tmp_path}/private/data", "link": "link/data"}[way]
    graph = Graph()
    sources = graph.constant("prefix", prefix), graph.constant("names", ["w"]), graph.constant("slices", [""])
    graph.add("read", "RestoreV2", *sources, dtypes=[FLOAT])
    with pytest.raises(weir.Error, match="outside the model's folder"):
        graph.load(folder).stream().step()


def test_text_may_have_any_spelling(tmp_path):
    text = """# A comment.
        node: < name: 'a' "b" op: "Const";
          attr: [{key: "value", value: {tensor: {dtype: DT_FLOAT tensor_shape {dim: [{size: 0x4}]}
            float_val: [1e1, -2.5f, inf], float_val: -inf}}}]
          experimental_debug_info { original_node_names: "c" } >"""
    path = tmp_path / "graph.pbtxt"
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert weir.load(path).stream().step()["ab:0"].tolist() == [10, -2.5, np.inf, -np.inf]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('node {\n name: "a"\n inptu: "b" }', "line 3: NodeDef has no field 'inptu'"),
        ('node { name: "a', "never closed"),
        ('node { name: "a"', "ends too soon"),
        ("node { attr { value { i: 1.5 } } }", "'1.5' is not an integer"),
        ("node { attr { value { type: DT_REAL } } }", "'DT_REAL' is not a DataType"),
        ("debug_info { " + "a { " * 5000, "nest more than"),
        ("", "no nodes"),
        ('node { name: "a" op: "NoOp" } node { name: "a" op: "NoOp" }', "another node has this name"),
        ('node { name: "a" op: "Neg" input: "b:1" }', "'b:1', which does not exist"),
        ('node { name: "a" op: "Neg" input: "a" } node { name: "b" op: "Neg" input: "a" }', "on itself"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_text_is_explained(tmp_path, text, message):
    (tmp_path / "graph.pbtxt").write_text(text)
    with pytest.raises(weir.Error, match=message):
        weir.load(tmp_path / "graph.pbtxt").stream().step()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("dtype: DT_INT8", [0, 0, 0]),
        ("dtype: DT_INT64 int64_val: -7", [-7, -7, -7]),
        ("dtype: DT_UINT64 uint64_val: [1, 18446744073709551615]", [1, 2**64 - 1, 2**64 - 1]),
        ("dtype: DT_HALF half_val: [15360, 49152]", [1, -2, -2]),
        ("dtype: DT_COMPLEX64 scomplex_val: [1, 2]", [1 + 2j] * 3),
        ('dtype: DT_STRING string_val: ["a", "b\\000c"]', [b"a", b"b\0c", b"b\0c"]),
    ],
)
def test_last_value_of_a_constant_repeats(tmp_path, values, expected):
    assert constant_of(tmp_path, values + " tensor_shape { dim { size: 3 } }").tolist() == expected


def test_what_nothing_needs_is_no_error(tmp_path):
    graph = Graph()
    graph.add("y", "Neg", graph.placeholder("x"))
    graph.add("user", "Neg", graph.add("exotic", "NoSuchOp", "x") + ":3")
    huge = "tensor { dtype: DT_FLOAT tensor_shape { dim { size: 1000000000000 } } float_val: [1, 2] }"
    graph.add("huge", "Const", value=Text(huge))
    graph.add("variant", "Const", value=Text("tensor { dtype: DT_VARIANT }"))
    graph.add("unfed", "Placeholder", dtype=STRING)
    assert graph.load(tmp_path, outputs=["y"]).stream().step({"x": 1.0})["y"] == -1
    with pytest.raises(weir.Error, match=r"NoSuchOp \(node 'exotic'\)"):
        graph.load(tmp_path, outputs=["user"])
    for name in ("huge", "variant"):
        with pytest.raises(weir.Error, match=name):
            graph.load(tmp_path, outputs=[name]).stream().step()


def test_unknown_attribute_is_refused_only_in_a_newer_file(tmp_path):
    graph = Graph()
    graph.add("y", "Neg", graph.constant("x", 1.0), twice=True)
    assert graph.load(tmp_path).stream().step() == {"y:0": -1}
    (tmp_path / "newer.pbtxt").write_text(graph.text().replace("producer: 1000", "producer: 9000"))
    with pytest.raises(weir.Error, match="Neg with attribute 'twice'"):
        weir.load(tmp_path / "newer.pbtxt")


def test_signature_that_names_a_missing_tensor_is_refused(tmp_path):
    graph = Graph()
    write_saved_model(tmp_path, meta_graph(graph, [], {"in": "gone:0"}, {"out": graph.constant("y", 1.0)}))
    with pytest.raises(weir.Error, match="'in' names a tensor that does not exist"):
        weir.load(tmp_path)


def test_inner_tensors_can_be_fed_and_fetched(tmp_path):
    graph = Graph()
    default = graph.add("scale", "PlaceholderWithDefault", graph.constant("three", 3.0), dtype=FLOAT)
    negated = graph.add("negated", "Neg", graph.placeholder("x"), T=FLOAT)
    graph.add("y", "Mul", negated, default, T=FLOAT)
    graph.placeholder("unused")
    assert graph.load(tmp_path).stream().step({"x": 2.0}) == {"y:0": -6}
    fed = {"negated": 2.0, "scale": 5.0}
    assert graph.load(tmp_path, inputs=list(fed)).stream().step(fed) == {"y:0": 10}


def binary_graph():
    attribute = lambda key, value: field(5, field(1, key) + field(2, value))
    tensor = field(1, 1) + field(2, field(2, field(1, 2))) + field(4, np.float32([1, 2]).tobytes())
    constant = field(1, b"c") + field(2, b"Const") + attribute(b"value", field(8, tensor))
    negation = field(1, b"y") + field(2, b"Neg") + field(3, b"c") + field(99, 5)
    return field(1, constant) + field(1, negation)


def test_frozen_graph_may_be_named_like_a_saved_model(tmp_path):
    (tmp_path / "saved_model.pb").write_bytes(binary_graph())
    assert weir.load(tmp_path / "saved_model.pb").stream().step()["y:0"].tolist() == [-1, -2]


def test_damaged_graph_runs_or_is_refused(tmp_path):
    sound, rng, refused = binary_graph(), random.Random(1), 0
    for _ in range(500):
        data = bytearray(sound[: rng.choice([None, rng.randrange(1, len(sound))])])
        data[rng.randrange(len(data))] = rng.randrange(256)
        (tmp_path / "graph.pb").write_bytes(data)
        try:
            weir.load(tmp_path / "graph.pb").stream().step()
        except weir.Error:
            refused += 1
    assert refused > 250
