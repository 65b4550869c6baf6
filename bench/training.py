"""Times a training step with Adam on one thread. Each engine runs in a process of its own."""

import os
import sys
import tempfile
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

from bench.graphs import seconds
from bench.report import markdown_table, number, times

TARGETS = ["weir_python"]
#: The description and the shape of a batch.
NETWORKS = {
    "mlp": ("MLP 784-256-10, batch 32", (32, 784)),
    "lstm": ("LSTM of 128 units, 50 frames of 32, batch 16", (16, 50, 32)),
    "cnn": ("CNN of 16 and 32 filters, 28×28, batch 32", (32, 28, 28, 1)),
}


def make_network(name: str) -> Any:
    import keras

    layers = keras.layers
    keras.utils.set_random_seed(0)
    hidden = {
        "mlp": [layers.Dense(256, "relu")],
        "lstm": [layers.LSTM(128)],
        "cnn": [
            *(layers.Conv2D(16, 3, activation="relu"), layers.MaxPool2D()),
            *(layers.Conv2D(32, 3, activation="relu"), layers.MaxPool2D(), layers.Flatten()),
        ],
    }
    return keras.Sequential([keras.Input(batch_shape=NETWORKS[name][1]), *hidden[name], layers.Dense(10)])


def make_batch(name: str, seed: int = 0) -> dict[str, Any]:
    shape = NETWORKS[name][1]
    labels = np.arange(shape[0]) % 10
    patterns = np.random.default_rng(0).normal(size=(10, *shape[1:]))
    noise = np.random.default_rng([1, seed]).normal(size=shape)
    return {"x": (0.1 * patterns[labels] + noise).astype(np.float32), "y": labels}


def save_network(network: Any, path: str) -> None:
    import tensorflow as tf

    module = tf.Module()
    module.weights = [weight.value for weight in network.variables]
    call = tf.function(lambda x: {"y": network(x)}, [tf.TensorSpec(network.input_shape, network.dtype)])
    tf.saved_model.save(module, path, call)


def tensorflow_step(network: Any, optimizer: Any, compiled: bool = False) -> Any:
    import tensorflow as tf

    def step(x: Any, y: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, network(x)))
        optimizer.apply(tape.gradient(loss, network.trainable_variables), network.trainable_variables)
        return loss

    optimizer.build(network.trainable_variables)
    return tf.function(step, jit_compile=compiled)


def best(step: Callable[[], Any]) -> float:
    return min(timeit.repeat(step, number=1, repeat=100))


def time_tensorflow(name: str, folder: str) -> list[float]:
    import keras
    import tensorflow as tf

    network = make_network(name)
    save_network(network, f"{folder}/{name}")
    x, y = map(tf.constant, make_batch(name).values())

    def timed(compiled: bool) -> float:
        step = tensorflow_step(network, keras.optimizers.Adam(), compiled).get_concrete_function(x, y)
        return best(lambda: step(x, y))

    return [timed(False), timed(True)]


def time_weir(name: str, folder: str) -> list[float]:
    import weir

    trainer = weir.train.Trainer(
        weir.load(f"{folder}/{name}"), weir.train.Loss("sparse_softmax_cross_entropy")
    )
    batch = make_batch(name)
    return [best(lambda: trainer.step(batch))]


def tables() -> str:
    with tempfile.TemporaryDirectory() as folder:
        peers, own = (
            seconds(sys.executable, "-m", "bench.training", engine, folder)
            for engine in ("tensorflow", "weir")
        )
    rows = [
        [description, *(number(each * 1e6) for each in (weir, graph, xla)), times(min(graph, xla) / weir)]
        for (description, _), weir, graph, xla in zip(NETWORKS.values(), own, peers[::2], peers[1::2])
    ]
    table = markdown_table(["", "Weir", "TensorFlow", "XLA", "the faster ÷ Weir"], rows)
    return f"### A training step with Adam, from Python: µs\n\n{table}"


if __name__ == "__main__":
    # XLA has no setting for one thread, so the process gets one core.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1")
    timer = time_weir if sys.argv[1] == "weir" else time_tensorflow
    print(*(each for name in NETWORKS for each in timer(name, sys.argv[2])))
