"""From the same weights and batches, Weir trains as TensorFlow does."""

import json
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import weir
from weir.train import Loss, Optimizer, Trainer

ROOT = Path(__file__).parents[2]
MODELS = ROOT.parent / "shared/corpus/models"
sys.path.append(str(ROOT))
from bench.training import make_batch, make_network, save_network, tensorflow_step  # noqa: E402

needs_corpus = pytest.mark.skipif(not MODELS.is_dir(), reason="there is no ../shared/corpus")
LOSS = Loss("sparse_softmax_cross_entropy")


@pytest.fixture
def dtype(request):
    keras.config.set_floatx(request.param)
    keras.config.set_dtype_policy(request.param)
    yield request.param
    keras.config.set_floatx("float32")
    keras.config.set_dtype_policy("float32")


# In float32, rounding soon changes which element of some pool is the largest, and the curves drift apart.
@pytest.mark.parametrize(
    ("name", "dtype", "steps"),
    [("mlp", "float32", 100), ("lstm", "float32", 100), ("cnn", "float64", 100), ("cnn", "float32", 10)],
    indirect=["dtype"],
)
def test_adam_follows_the_same_curve(name, dtype, steps, tmp_path):
    network = make_network(name)
    save_network(network, tmp_path)
    batches = [make_batch(name, seed) for seed in range(steps)]
    batches = [batch | {"x": batch["x"].astype(dtype)} for batch in batches]
    # Keras rounds these to float32, which leaves them as they are.
    settings = (2**-10, 0.875, 1 - 2**-10)
    step = tensorflow_step(network, keras.optimizers.Adam(*settings))
    expected = [float(step(**batch)) for batch in batches]
    assert expected[-1] < expected[0]
    np.testing.assert_allclose(
        Trainer(weir.load(tmp_path), LOSS, Optimizer("adam", *settings)).fit(batches).losses,
        expected,
        rtol=2e-3 if dtype == "float32" else 1e-6,
    )


@pytest.mark.parametrize(
    ("kind", "peer", "options"),
    [
        ("sgd", "SGD", {}),
        ("momentum", "SGD", {"momentum": 0.9}),
        ("nesterov", "SGD", {"momentum": 0.9, "nesterov": True}),
        ("adagrad", "Adagrad", {}),
        ("adadelta", "Adadelta", {}),
        ("rmsprop", "RMSprop", {}),
        ("adam", "Adam", {}),
        ("adamw", "AdamW", {}),
        ("adamax", "Adamax", {}),
        ("amsgrad", "Adam", {"amsgrad": True}),
    ],
)
def test_optimizers_are_those_of_keras(kind, peer, options):
    generator = np.random.default_rng(0)
    start, targets = generator.normal(size=3).astype("f"), generator.normal(size=(20, 3)).astype("f")
    graph = weir.trace(lambda x: x * start, {"x": ("float32", [3])})
    trainer = Trainer(weir.load(graph), optimizer=Optimizer(kind, 0.1))
    weights, optimizer = keras.Variable(start), getattr(keras.optimizers, peer)(0.1, **options)
    for target in targets:
        trainer.step({"x": np.ones(3, "f"), "output": target})
        optimizer.apply([(weights.value - target) * 2 / 3], [weights])
    [trained] = trainer.model().weights.values()
    np.testing.assert_allclose(trained, weights.numpy(), rtol=1e-4, atol=1e-5)


@needs_corpus
@pytest.mark.parametrize(
    ("name", "fetched"), [("dtln_saved_model", "conv1d_1"), ("basic_pitch_saved_model", "note")]
)
def test_gradients_of_published_models(name, fetched):
    path = MODELS / name / json.loads((MODELS / name / "case.json").read_text())["model"]
    loaded = tf.saved_model.load(path)
    function = loaded.signatures["serving_default"]
    [(fed, spec)] = function.structured_input_signature[1].items()
    generator = np.random.default_rng(0)
    x = tf.constant(generator.normal(0, 0.1, [size or 1 for size in spec.shape]), tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(**{fed: x})[fetched]
    seed = generator.normal(size=y.shape).astype("f")
    sources = {fed: x} | {weight.name.removesuffix(":0"): weight for weight in loaded.trainable_variables}
    expected = tape.gradient(y, sources, tf.constant(seed))

    model = weir.load(path)
    assert set(model.trainable) == set(sources) - {fed}
    actual = model.gradient(fetched, list(sources)).stream().step({fed: x.numpy(), f"d/{fetched}": seed})
    # TensorFlow has none for the LSTMs' weights.
    expected = {source: wanted for source, wanted in expected.items() if "lstm" not in source}
    for source, wanted in expected.items():
        np.testing.assert_allclose(
            actual[f"d/{source}"], wanted, atol=1e-3 * np.abs(wanted).max(), err_msg=source
        )


@needs_corpus
def test_the_fine_tuning_example(tmp_path):
    model, speech = MODELS / "dtln_saved_model/dtln_saved_model", MODELS / "audio/speech_noisy.wav"
    command = [sys.executable, ROOT / "examples/fine_tuning/fine_tune.py", model, speech, tmp_path / "tuned"]
    before, after = (
        float(line.split()[-1]) for line in subprocess.check_output(command, text=True).splitlines()
    )
    assert after < 0.8 * before

    loaded = tf.saved_model.load(tmp_path / "tuned")
    blocks = np.random.default_rng(0).normal(0, 0.1, (5, 1, 512)).astype("f")
    original, tuned = (
        weir.load(path).stream().run({"input_1": blocks})["conv1d_1"] for path in (model, tmp_path / "tuned")
    )
    expected = [loaded.signatures["serving_default"](tf.constant(block))["conv1d_1"] for block in blocks]
    np.testing.assert_allclose(tuned, expected, rtol=1e-4, atol=1e-5)
    assert not np.allclose(tuned, original, rtol=1e-4, atol=1e-5)
