"""SavedModels and checkpoints, as TensorFlow and both versions of Keras write them."""

import numpy as np
import pytest
from tf_harness import assert_same, compare_graph, note_exercised, tf, tf1

import keras  # isort: skip
import tf_keras  # isort: skip
from tf_keras.src.layers.rnn import legacy_cells as cells  # isort: skip
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2  # isort: skip
from tensorflow.python.saved_model import loader_impl  # isort: skip

import weir


def padded_sequence(rng, shape):
    values = rng.normal(size=shape).astype(np.float32)
    values[0, -2:] = 0
    return values


def tokens(rng, shape):
    return rng.integers(0, 4, shape).astype(np.float32)


def stack(*layers):
    def apply(x):
        for layer in layers:
            x = layer(x)
        return x

    return apply


def transformer(layers):
    def apply(x):
        attended = layers.MultiHeadAttention(2, 4, dropout=0.1)(x, x, use_causal_mask=True)
        x = layers.LayerNormalization()(layers.Add()([x, attended]))
        return layers.GlobalAveragePooling1D()(layers.Dense(5, "gelu")(x))

    return apply


def recurrent_cells(layers):
    return layers.RNN([layers.LSTMCell(4), layers.GRUCell(3), layers.SimpleRNNCell(2)], return_sequences=True)


SEQUENCE, IMAGE = (7, 3), (9, 8, 3)
#: By name: the shape of one example, and what makes the network of a `layers` module.
NETWORKS = {
    "lstm": (SEQUENCE, lambda n: stack(n.LSTM(5, dropout=0.2), n.Dropout(0.3), n.Dense(2, "softmax"))),
    "gru": (SEQUENCE, lambda n: stack(n.GRU(5, return_sequences=True), n.GRU(4, reset_after=False))),
    "backwards": (SEQUENCE, lambda n: n.SimpleRNN(4, go_backwards=True, return_sequences=True)),
    "bidirectional": (SEQUENCE, lambda n: n.Bidirectional(n.LSTM(4, return_sequences=True))),
    "masked": (
        SEQUENCE,
        lambda n: stack(n.Masking(), n.Bidirectional(n.GRU(4, return_sequences=True)), n.LSTM(3)),
    ),
    "embedded": ((7,), lambda n: stack(n.Embedding(4, 6, mask_zero=True), n.LSTM(3))),
    "stateful": (
        SEQUENCE,
        lambda n: stack(n.LSTM(4, stateful=True, return_sequences=True), n.GRU(3, stateful=True)),
    ),
    "cells": (SEQUENCE, recurrent_cells),
    "unrolled": (SEQUENCE, lambda n: n.LSTM(4, unroll=True)),
    "convolutional_lstm": ((4, 5, 5, 2), lambda n: n.ConvLSTM2D(3, 2)),
    "causal": (
        SEQUENCE,
        lambda n: stack(n.Conv1D(4, 3, padding="causal", dilation_rate=2), n.TimeDistributed(n.Dense(2))),
    ),
    "convolutional": (
        IMAGE,
        lambda n: stack(
            n.Conv2D(6, 3, padding="same"),
            n.BatchNormalization(),
            n.PReLU(),
            n.MaxPooling2D(),
            n.SeparableConv2D(4, 2, activation="swish"),
            n.Conv2DTranspose(4, 3, 2),
            n.GroupNormalization(2),
            n.UpSampling2D(interpolation="bilinear"),
            n.Flatten(),
        ),
    ),
    "attention": (SEQUENCE, transformer),
    "additive_attention": (SEQUENCE, lambda n: lambda x: n.AdditiveAttention()([x, n.Attention()([x, x])])),
}


def load_and_note(path, **options):
    note_exercised(loader_impl.parse_saved_model(str(path)).meta_graphs[0].graph_def)
    return weir.load(path, **options)


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras3", "keras2"])
@pytest.mark.parametrize("name", NETWORKS)
def test_keras_export(tmp_path, name, library):
    shape, make = NETWORKS[name]
    library.utils.set_random_seed(1)
    x = library.Input(shape, batch_size=2 if name == "stateful" else None)
    network = library.Model(x, make(library.layers)(x))
    rng = np.random.default_rng(1)
    network.set_weights([w + rng.uniform(0, 0.2, w.shape).astype(w.dtype) for w in network.get_weights()])
    (network.export if library is keras else network.save)(str(tmp_path))

    model = load_and_note(tmp_path)
    stream = model.stream()
    for batch in (2, 2, 2) if name == "stateful" else (2, 1, 3):
        example = (tokens if name == "embedded" else padded_sequence)(rng, (batch, *shape))
        (actual,) = stream.step({model.inputs[0].name: example}).values()
        assert_same(actual, np.asarray(network(example)), slack=5)


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras3", "keras2"])
@pytest.mark.parametrize("name", ["gru", "masked"])
def test_frozen_keras_model(name, library):
    shape, make = NETWORKS[name]
    x = library.Input(shape)
    network = library.Model(x, make(library.layers)(x))
    traced = tf.function(lambda x: network(x)).get_concrete_function(tf.TensorSpec([None, *shape]))
    frozen = convert_variables_to_constants_v2(traced)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(frozen.graph.as_graph_def(), name="")
    compare_graph(graph, {"x:0": padded_sequence(np.random.default_rng(1), (2, *shape))}, frozen.outputs)


@pytest.mark.parametrize("time_major", [False, True])
def test_dynamic_rnn_with_lengths(time_major):
    tf1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            x, lengths = tf1.placeholder(tf.float32, [None, None, 3]), tf1.placeholder(tf.int32, [None])
            forward = cells.MultiRNNCell([cells.BasicRNNCell(4), cells.LSTMCell(5, use_peepholes=True)])
            results = tf1.nn.bidirectional_dynamic_rnn(
                forward, cells.GRUCell(2), x, lengths, dtype=tf.float32, time_major=time_major
            )
            rng = np.random.default_rng(1)
            init = [
                v.assign(rng.normal(size=v.shape).astype("float32") / 2).op for v in tf1.global_variables()
            ]
    finally:
        tf1.enable_control_flow_v2()
    feeds = {x: padded_sequence(rng, (5, 5, 3)), lengths: np.int32([4, 0, 1, 3, 4])}
    compare_graph(graph, feeds, tf.nest.flatten(results), init=init)


@pytest.mark.parametrize("has_signature", [False, True])
def test_keras_3_model_saved_as_a_module(tmp_path, has_signature):
    network = keras.Sequential([keras.Input(SEQUENCE), keras.layers.LSTM(4), keras.layers.Dense(2)])
    serve = tf.function(lambda inputs: network(inputs), input_signature=[tf.TensorSpec([None, *SEQUENCE])])
    tf.saved_model.save(network, str(tmp_path), serve if has_signature else None)
    example = padded_sequence(np.random.default_rng(1), (2, *SEQUENCE))
    (actual,) = weir.load(tmp_path).stream().step({"inputs": example}).values()
    assert_same(actual, np.asarray(network(example)))


def test_module_with_state_assets_and_several_signatures(tmp_path):
    (tmp_path / "words.txt").write_text("weir\nriver\n")
    module = tf.Module()
    module.count = tf.Variable(10, dtype=tf.int64)
    module.names = tf.Variable(["unknown", "", "x" * 300])
    words = tf.lookup.TextFileInitializer(str(tmp_path / "words.txt"), tf.string, -2, tf.int64, -1)
    module.table = tf.lookup.StaticHashTable(words, -1)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def add(text):
        return {"count": module.count.assign_add(tf.reduce_sum(module.table.lookup(text)))}

    names = tf.function(lambda: {"names": module.names + ""}, input_signature=[])
    tf.saved_model.save(module, str(tmp_path / "model"), {"add": add, "names": names})
    (tmp_path / "words.txt").unlink()
    stream = load_and_note(tmp_path / "model", signature="add").stream()
    assert [stream.step({"text": [b"river", b"river", b"sea"]})["count"] for _ in range(2)] == [11, 12]
    assert_same(weir.load(tmp_path / "model", "names").stream().step()["names"], module.names.numpy())


@pytest.mark.parametrize("as_text", [False, True], ids=["binary", "text"])
@pytest.mark.parametrize(("saved_parts", "loaded_parts"), [(1, 1), (3, 3), (3, 1), (1, 2), (4, 3)])
def test_meta_graph_with_sharded_and_sliced_checkpoint(tmp_path, saved_parts, loaded_parts, as_text):
    def build(parts):
        partitioner = tf1.fixed_size_partitioner(parts) if parts > 1 else None
        for index, dtype in enumerate([tf.float32, tf.float16]):
            with tf.device(f"/cpu:{index}"):
                weights = tf1.get_variable(f"w{index}", [20000, 3], dtype, partitioner=partitioner)
            tf.identity(weights, f"y{index}")
        return tf1.train.Saver(sharded=True)

    prefix = str(tmp_path / "model.ckpt")
    with tf.Graph().as_default(), tf1.Session(config=tf1.ConfigProto(device_count={"CPU": 2})) as session:
        saver = build(saved_parts)
        session.run(tf1.global_variables_initializer())
        expected = session.run({"y0": "y0:0", "y1": "y1:0"})
        saver.save(session, prefix, write_meta_graph=False)
    with tf.Graph().as_default() as graph:
        build(loaded_parts).export_meta_graph(prefix + ".meta", as_text=as_text)
    note_exercised(graph.as_graph_def())

    assert len(list(tmp_path.glob("*.data-*"))) == 2
    for name, actual in weir.load(prefix + ".meta", outputs=list(expected)).stream().step().items():
        np.testing.assert_array_equal(actual, expected[name])


@pytest.mark.parametrize("as_text", [False, True], ids=["binary", "text"])
def test_session_saved_model_with_assets_and_a_sparse_input(tmp_path, as_text):
    (tmp_path / "words.txt").write_text("weir\nriver\n")
    with tf.Graph().as_default(), tf1.Session() as session:
        words = tf.lookup.TextFileInitializer(str(tmp_path / "words.txt"), tf.string, -2, tf.int64, -1)
        text = tf1.sparse_placeholder(tf.string)
        ids = tf.lookup.StaticHashTable(words, -1).lookup(text.values) * tf1.Variable(3, dtype=tf.int64)
        session.run(tf1.global_variables_initializer())
        builder = tf1.saved_model.Builder(str(tmp_path / "model"))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {"lookup": tf1.saved_model.predict_signature_def({"text": text}, {"ids": ids})},
            tf1.get_collection(tf1.GraphKeys.ASSET_FILEPATHS),
            main_op=tf1.tables_initializer(),
        )
        builder.save(as_text)
    (tmp_path / "words.txt").unlink()
    inputs = {"text/values": [b"river", b"sea"], "text/indices": [[0], [1]], "text/dense_shape": [2]}
    assert load_and_note(tmp_path / "model").stream().step(inputs)["ids"].tolist() == [3, -3]
