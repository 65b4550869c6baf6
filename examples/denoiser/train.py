"""Trains the demo's denoiser and writes it to saved_model/. Needs TensorFlow, and about a minute.

The model takes 256 samples every 128. A GRU, whose state lives in a variable, masks their spectrum.
"""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import sounds
import tensorflow as tf

WINDOW = 256
HOP = 128
BINS = WINDOW // 2 + 1
UNITS = 32
BATCH = 32
# Applied before and after, it adds up to one where windows overlap.
TAPER = np.sin(np.pi * (np.arange(WINDOW) + 0.5) / WINDOW).astype(np.float32)
SHAPES = {
    "encoder": (BINS, UNITS),
    "input": (UNITS, 3 * UNITS),
    "hidden": (UNITS, 3 * UNITS),
    "mask": (UNITS, BINS),
}

Layers = dict[str, tuple[Any, Any]]


def dense(layer: tuple[Any, Any], x: Any) -> Any:
    return tf.matmul(x, layer[0]) + layer[1]


def mask_for(layers: Layers, magnitude: Any, memory: Any) -> tuple[Any, Any]:
    features = tf.tanh(dense(layers["encoder"], tf.math.log(magnitude + 0.3)))
    update_x, reset_x, candidate_x = tf.split(dense(layers["input"], features), 3, axis=1)
    update_h, reset_h, candidate_h = tf.split(dense(layers["hidden"], memory), 3, axis=1)
    candidate = tf.tanh(candidate_x + tf.sigmoid(reset_x + reset_h) * candidate_h)
    memory = candidate + tf.sigmoid(update_x + update_h) * (memory - candidate)
    return tf.sigmoid(dense(layers["mask"], memory)), memory


def spectra(audio: Any) -> Any:
    """As [frames, recordings, bins]."""
    frames = np.lib.stride_tricks.sliding_window_view(audio, WINDOW, axis=1)[:, ::HOP]
    return np.fft.rfft(frames * TAPER).astype(np.complex64).swapaxes(0, 1)


def train() -> Layers:
    chance = np.random.default_rng(0)
    pairs = np.array(
        [sounds.recording(seed, 1, chance.uniform(-5, 10)) for seed in range(1, 601)], np.float32
    )
    clean, noisy = spectra(pairs[:, 0]), spectra(pairs[:, 1])
    layers = {
        name: (
            tf.Variable(chance.normal(0, rows**-0.5, (rows, columns)), dtype="float32"),
            tf.Variable(tf.zeros(columns)),
        )
        for name, (rows, columns) in SHAPES.items()
    }
    variables = tf.nest.flatten(layers)
    steps = 1200
    optimizer = tf.keras.optimizers.Adam(tf.keras.optimizers.schedules.CosineDecay(1e-2, steps), clipnorm=1)

    def improve(clean: Any, noisy: Any) -> Any:
        with tf.GradientTape() as tape:
            start = (tf.zeros((BATCH, BINS)), tf.zeros((BATCH, UNITS)))
            masks, _ = tf.scan(lambda last, frame: mask_for(layers, frame, last[1]), tf.abs(noisy), start)
            error = sum((masks * part(noisy) - part(clean)) ** 2 for part in (tf.math.real, tf.math.imag))
            ratio = tf.reduce_sum(error, (0, 2)) / tf.reduce_sum(tf.abs(clean) ** 2, (0, 2))
            loss = tf.reduce_mean(10 * tf.math.log(ratio) / np.log(10))
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return loss

    compiled = tf.function(improve, jit_compile=True)
    for step in range(1, steps + 1):
        chosen = chance.choice(len(pairs), BATCH)
        loss = compiled(clean[:, chosen], noisy[:, chosen])
        if step % 200 == 0:
            print(f"step {step}: {-float(loss):.1f} dB")
    return layers


def save(layers: Layers, folder: Path) -> None:
    model = tf.Module()
    model.layers = layers
    model.memory = tf.Variable(tf.zeros((1, UNITS)), trainable=False, name="memory")

    def denoise(noisy: Any) -> dict[str, Any]:
        spectrum = tf.signal.rfft(noisy * TAPER)
        mask, memory = mask_for(layers, tf.abs(spectrum), model.memory)
        model.memory.assign(memory)
        return {"clean": tf.signal.irfft(spectrum * tf.cast(mask, tf.complex64)) * TAPER}

    signature = tf.function(denoise).get_concrete_function(tf.TensorSpec((1, WINDOW), name="noisy"))
    shutil.rmtree(folder, ignore_errors=True)
    tf.saved_model.save(model, str(folder), signatures=signature)


if __name__ == "__main__":
    save(train(), Path(__file__).parent / "saved_model")
