"""Keras models as SavedModels and as IR, whole and with low latency."""

import keras
import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
import tf_keras
from test_low_latency import LENGTH, check_chunks, random

import weir

STREAMABLE = {
    "lstm": lambda layers: [
        layers.Dense(5),
        layers.LSTM(4, return_sequences=True),
        layers.Dense(2, "softmax"),
    ],
    "stack": lambda layers: [
        layers.GRU(4, return_sequences=True),
        layers.LayerNormalization(),
        layers.LSTM(3),
    ],
    "masked": lambda layers: [layers.Masking(), layers.GRU(4, reset_after=False, return_sequences=True)],
    "simple": lambda layers: [
        layers.Conv1D(4, 1),
        layers.BatchNormalization(),
        layers.SimpleRNN(3),
        layers.Dense(1),
    ],
}
REFUSED = {
    "bidirectional": (
        lambda layers: [layers.Bidirectional(layers.LSTM(4, return_sequences=True))],
        "backward",
    ),
    "backward": (lambda layers: [layers.GRU(4, go_backwards=True)], "backward"),
    "pooled": (
        lambda layers: [layers.GRU(4, return_sequences=True), layers.GlobalAveragePooling1D()],
        "across",
    ),
    "causal": (lambda layers: [layers.Conv1D(4, 3, padding="causal"), layers.SimpleRNN(3)], "across"),
}


def export(model, shape, folder):
    """Gives the SavedModel's path and the IR's."""
    function = tf.function(lambda x: {"y": model(x)}, input_signature=[tf.TensorSpec(shape, name="x")])
    module = tf.Module()
    module.weights = [getattr(weight, "_value", weight) for weight in model.weights]
    tf.saved_model.save(module, str(folder / "saved"), signatures=function)
    ov.save_model(ov.convert_model(folder / "saved"), folder / "model.xml", compress_to_fp16=False)
    return folder / "saved", folder / "model.xml"


def sequence_model(library, make_layers, length, folder):
    """Checks that both files give Keras's own result for a whole sequence."""
    model = library.Sequential([library.Input((length, 3)), *make_layers(library.layers)])
    x = random(2, LENGTH, 3)
    x[0, 4:7] = 0
    paths = export(model, (None, length, 3), folder)
    for path in paths:
        np.testing.assert_allclose(weir.load(path).stream().step({"x": x})["y"], model(x), atol=1e-5)
    return x, paths


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras3", "keras2"])
@pytest.mark.parametrize("length", [LENGTH, None])
@pytest.mark.parametrize("kind", STREAMABLE)
def test_chunks_give_what_the_whole_sequence_gives(tmp_path, library, length, kind):
    x, paths = sequence_model(library, STREAMABLE[kind], length, tmp_path)
    for path in paths:
        check_chunks(path, x, axis=1)


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras3", "keras2"])
@pytest.mark.parametrize("kind", REFUSED)
def test_what_would_differ_is_refused(tmp_path, library, kind):
    make_layers, reason = REFUSED[kind]
    for path in sequence_model(library, make_layers, LENGTH, tmp_path)[1]:
        with pytest.raises(weir.Error, match=reason):
            weir.load(path, low_latency=True)


def test_image_layers_as_ir(tmp_path):
    layers = keras.layers
    stack = [
        layers.ZeroPadding2D(1),
        layers.SeparableConv2D(8, 3, strides=2, activation="relu6"),
        layers.Conv2D(8, 3, padding="same", dilation_rate=2, activation="gelu"),
        layers.GroupNormalization(2),
        layers.UpSampling2D(interpolation="bilinear"),
        layers.Conv2DTranspose(4, 3, strides=2, padding="same", activation="swish"),
        layers.AveragePooling2D(3, padding="same"),
        layers.Cropping2D(1),
        layers.UpSampling2D(),
        layers.PReLU(),
        layers.MaxPooling2D(),
        layers.Reshape((-1, 4)),
    ]
    image = keras.Input((12, 12, 3))
    tokens = keras.Sequential(stack)(image)
    model = keras.Model(image, layers.MultiHeadAttention(2, 3)(tokens, tokens, use_causal_mask=True))
    x = random(2, 12, 12, 3)
    path = export(model, (None, 12, 12, 3), tmp_path)[1]
    np.testing.assert_allclose(weir.load(path).stream().step({"x": x})["y"], model(x), atol=1e-5)
