import numpy as np
import pytest
from onnx_models import floats

import weir
from weir import train
from weir.train import Loss, Optimizer, Trainer

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(16, 2)).astype(np.float32)
BATCH = {"x": X, "y": X @ floats([[1, -2], [3, 0.5]])}
OPTIMIZERS = [
    "sgd",
    "momentum",
    "nesterov",
    "adagrad",
    "adadelta",
    "rmsprop",
    "adam",
    "adamw",
    "adamax",
    "nadam",
    "amsgrad",
    "adabelief",
]


@pytest.fixture
def linear(model_file):
    text = "linear (float[N,2] x) => (float[N,2] y) <float[2,2] w = {0.5, 0, 0, 0.5}> { y = MatMul(x, w) }"
    return weir.load(model_file(text))


@pytest.fixture
def leaky(model_file):
    """A running sum that keeps `keep` of itself at each step."""
    text = """leaky (float[1] x, float[1] s) => (float[1] y, float[1] t) <float[1] keep = {0.25}> {
        kept = Mul(s, keep)
        t = Add(kept, x)
        y = Identity(t)
    }"""
    return weir.load(model_file(text), state={"s": "t"})


def test_gradients_of_inputs_weights_and_state(leaky):
    stream = leaky.gradient(of="y", wrt=["x", "keep", "s"]).stream()
    stream.step({"x": [3], "d/y": [0]})
    results = stream.step({"x": [1], "d/y": [2]})
    assert {name: value.item() for name, value in results.items()} == {
        "y": 1.75,
        "d/x": 2,
        "d/keep": 6,
        "d/s": 0.5,
    }


def test_a_gradient_of_a_gradient(model_file):
    cube = weir.load(model_file("cube (float x) => (float y) { s = Mul(x, x)  y = Mul(s, x) }"))
    second = cube.gradient("y", "x").gradient("d/x", "d/y")
    assert second.stream().step({"x": 2, "d/y": 1, "d/d/x": 1})["d/d/y"] == 12


def test_wrong_names_are_refused(linear):
    with pytest.raises(weir.Error, match="no input, state or weight 'z'.*'x'"):
        linear.gradient("y", "z")
    with pytest.raises(weir.Error, match="no weight 'v'.*'w'"):
        Trainer(linear, trainable=["v"])
    with pytest.raises(weir.Error, match="no loss 'mse'.*squared_error"):
        Trainer(linear, Loss("mse"))
    with pytest.raises(weir.Error, match=r"target 'y' must be \[16,2\], but is \[16,1\]"):
        Trainer(linear).step({"x": X, "y": X[:, :1]})


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_each_optimizer_learns(linear, kind):
    rate = train.polynomial_rate({"adadelta": 30, "adagrad": 0.5}.get(kind, 0.1), 1, 400)
    trainer = Trainer(linear, optimizer=Optimizer(kind, rate))
    history = trainer.fit([BATCH], epochs=400)
    assert history.losses[-1] < history.losses[0] / 1000 and trainer.updates == 400
    np.testing.assert_allclose(trainer.model().stream().step({"x": X})["y"], BATCH["y"], atol=0.2)
    assert linear.weights["w"].tolist() == [[0.5, 0], [0, 0.5]]


def log_softmax(y):
    return y - np.log(np.exp(y).sum(-1, keepdims=True))


def sigmoid(y):
    return 1 / (1 + np.exp(-y))


@pytest.mark.parametrize(
    ("kind", "definition"),
    [
        ("absolute_error", lambda y, t: abs(y - t)),
        ("squared_error", lambda y, t: (y - t) ** 2),
        ("pairwise_squared_error", lambda y, t: np.diff(y - t) ** 2),
        ("huber", lambda y, t: np.where(abs(y - t) < 0.3, (y - t) ** 2 / 2, 0.3 * (abs(y - t) - 0.15))),
        ("hinge", lambda y, t: np.maximum(0, 1 - (2 * t - 1) * y)),
        ("cosine_distance", lambda y, t: 1 - (y * t).sum(-1) / np.linalg.norm(y, axis=-1)),
        ("log", lambda y, t: -np.log(np.where(t, y, 1 - y))),
        ("poisson", lambda y, t: y - t * np.log(y)),
        ("l2", lambda y, t: y**2 / 2),
        ("output", lambda y, t: y),
        ("sigmoid_cross_entropy", lambda y, t: -np.log(np.where(t, sigmoid(y), sigmoid(-y)))),
        ("weighted_cross_entropy", lambda y, t: -np.where(t, 0.3 * np.log(sigmoid(y)), np.log(sigmoid(-y)))),
        ("softmax_cross_entropy", lambda y, t: -(t * log_softmax(y)).sum(-1)),
        ("sparse_softmax_cross_entropy", lambda y, t: -(t * log_softmax(y)).sum(-1)),
    ],
)
def test_each_loss(linear, kind, definition):
    x = floats([[0.2, 1.6], [1.0, 0.4], [0.8, 1.8]])
    labels = np.array([1, 1, 0])
    target = np.eye(2, dtype=np.float32)[labels]
    targets = {"l2": {}, "output": {}, "sparse_softmax_cross_entropy": {"y": labels}}.get(kind, {"y": target})
    loss = Trainer(linear, Loss(kind, parameter=0.3)).step({"x": x} | targets)
    assert loss == pytest.approx(definition(x / 2, target).mean(), rel=1e-5)


def test_masks_penalties_and_clipping(linear):
    errors = (X / 2 - BATCH["y"]) ** 2
    masked = Trainer(linear, Loss(mask="used", weight=3), l1=0.1, l2=2)
    assert masked.step(BATCH | {"used": np.arange(16) < 4}) == pytest.approx(
        3 * errors[:4].sum() / 32 + 0.1 + 1
    )
    for options, length in [({"clip_norm": 0.01}, 0.01), ({"clip_value": 0.01}, 0.02)]:
        trainer = Trainer(linear, optimizer=Optimizer("sgd", 1), **options)
        trainer.step(BATCH)
        assert np.linalg.norm(trainer.model().weights["w"] - linear.weights["w"]) == pytest.approx(
            length, rel=1e-4
        )


def test_schedules():
    schedules = {
        train.step_rate(8, 0.5, 2): [8, 8, 4, 4, 2],
        train.exponential_rate(8, 0.5): [8, 4, 2, 1, 0.5],
        train.inverse_rate(12, 1, 1): [12, 6, 4, 3, 2.4],
        train.polynomial_rate(4, 2, 2): [4, 1, 0, 0, 0],
        train.sigmoid_rate(4, np.log(3), 1): [3, 2, 1, 0.4, 1 / 7],
        train.piecewise_rate({0: 3, 3: 1}): [3, 3, 3, 1, 1],
        train.cycle_rate(1, 3, 4): [1, 2, 3, 2, 1],
        train.ramp_rate(lambda update: 6, 3): [2, 4, 6, 6, 6],
    }
    for schedule, rates in schedules.items():
        assert [schedule(update) for update in range(5)] == pytest.approx(rates)


def test_callbacks_and_validation(linear):
    trainer = Trainer(linear, optimizer=Optimizer(rate=lambda update: 0.1 if update < 4 else 0))
    history = trainer.fit(
        [BATCH] * 2, 9, validation=[BATCH], callback=lambda at: (at.epoch, at.batch) != (3, 1)
    )
    assert (len(history.losses), len(history.epoch_losses), len(history.validation_losses)) == (7, 3, 3)
    assert history.validation_losses == pytest.approx(
        [history.losses[2], history.losses[4], history.losses[4]]
    )


def test_training_through_time_carries_the_state(leaky):
    x = RANDOM.normal(size=(40, 1)).astype(np.float32)
    y = leaky.with_weights({"keep": floats([0.8])}).stream().run({"x": x})["y"]
    trainer = Trainer(leaky, optimizer=Optimizer(rate=0.02), through_time=True)
    history = trainer.fit([{"x": x[at : at + 8], "y": y[at : at + 8]} for at in range(0, 40, 8)], epochs=80)
    assert trainer.model().weights["keep"] == pytest.approx(0.8, abs=1e-3) and history.epoch_losses[-1] < 1e-5


def test_a_checkpoint_resumes_exactly(linear, tmp_path):
    def make(kind="adam"):
        return Trainer(linear, optimizer=Optimizer(kind, train.exponential_rate(0.1, 0.9)))

    first, second = make(), make()
    first.fit([BATCH], epochs=5)
    first.save_checkpoint(tmp_path / "saved")
    second.load_checkpoint(tmp_path / "saved")
    assert second.fit([BATCH], epochs=5).losses == first.fit([BATCH], epochs=5).losses
    with pytest.raises(weir.Error, match="saved: .*adam"):
        make("adamax").load_checkpoint(tmp_path / "saved")


def test_a_failed_update_changes_nothing(linear):
    trainer = Trainer(linear, Loss("sparse_softmax_cross_entropy"))
    with pytest.raises(weir.Error, match="index 2"):
        trainer.step({"x": X[:2], "y": [0, 2]})
    assert trainer.updates == 0 and trainer.model().weights["w"].tolist() == [[0.5, 0], [0, 0.5]]
