"""Keras recurrent layers as SavedModels, with results from TensorFlow."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from bench.workloads.cases import write_case

KINDS = ["lstm", "gru", "bilstm"]
FRAMES = 200
FEATURES = 40


def generate(folder: Path, kind: str, units: int, batch: int) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    layer = (keras.layers.GRU if kind == "gru" else keras.layers.LSTM)(units, return_sequences=True)
    if kind == "bilstm":
        layer = keras.layers.Bidirectional(layer)
    x = np.random.default_rng(0).standard_normal((batch, FRAMES, FEATURES), np.float32)
    y = layer(x).numpy()

    def call(x: Any) -> dict[str, Any]:
        return {"y": layer(x)}

    archive = keras.export.ExportArchive()
    archive.track(layer)
    for name, jit_compile in (("serving_default", False), ("xla", True)):
        function = tf.function(call, jit_compile=jit_compile)
        function.get_concrete_function(tf.TensorSpec(x.shape, name="x"))
        archive.add_endpoint(name, function)
    archive.write_out(str(folder / "saved_model"), verbose=False)
    write_case(folder, "saved_model", [{"x": x}], [{"y": y}], signature="serving_default")
