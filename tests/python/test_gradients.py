"""Gradients of functions and of published models, against finite differences."""

import json
import re

import numpy as np
import pytest

import weir
from weir.train import Loss, Optimizer, Trainer


def weighted_sum(outputs):
    outputs = outputs if isinstance(outputs, list | tuple) else [outputs]
    floats = [y for y in outputs if np.dtype(y.dtype).kind == "f"]
    return sum(weir.sum(y * np.sin(np.arange(np.prod(y.shape)) * 1.7 + 0.3).reshape(y.shape)) for y in floats)


def op(name, *inputs, **attributes):
    return weir.apply(name, inputs, attributes)


def heavy(a):
    return a + 3 * np.eye(3)


SQUARES, TALL, WIDE = (2, 3, 3), (4, 3), (2, 4)
RULES = {
    "cholesky": (SQUARES, lambda a: weir.cholesky(heavy(a))),
    "complex_cholesky": (
        SQUARES,
        lambda a: weir.abs(
            weir.cholesky(
                weir.astype(heavy(a), "complex128") + weir.astype(a * np.tri(3, k=-1), "complex128") * 0.5j
            )
        ),
    ),
    "lu": (SQUARES, weir.lu),
    "det": (SQUARES, weir.det),
    "slogdet": (SQUARES, weir.slogdet),
    "inv": (SQUARES, lambda a: weir.inv(heavy(a))),
    "lower": (SQUARES, lambda a: weir.solve_triangular(heavy(a), weir.sin(a), lower=True)),
    "upper": (SQUARES, lambda a: weir.solve_triangular(heavy(a), weir.sin(a), lower=False)),
    "lstsq": (TALL, lambda a: weir.lstsq(a, weir.cos(a))),
    "eigh": (SQUARES, weir.eigh),
    "tall_qr": (TALL, weir.qr),
    "wide_qr": (WIDE, weir.qr),
    "svd": (SQUARES, weir.svd),
    "tall_svd": (TALL, lambda a: weir.svd(a, full_matrices=False)),
    "wide_svd": (WIDE, lambda a: weir.svd(a, full_matrices=False)),
    "singular_values": (WIDE, lambda a: op("tf.Svd", a, compute_uv=False)[0]),
    "resize": (
        (1, 2, 3, 4),
        lambda x: op("onnx.Resize", x, None, None, np.int64([1, 2, 5, 3]), mode="cubic"),
    ),
    "segments": (TALL, lambda x: op("tf.SparseSegmentMean", x, np.int32([3, 0, 3]), np.int32([0, 0, 2]))),
}


@pytest.mark.parametrize("name", RULES)
def test_rules(name):
    shape, function = RULES[name]
    x, step = np.random.default_rng(0).uniform(-1, 1, shape), 1e-6

    def loss(x):
        return weighted_sum(function(x))

    def value(x):
        return loss(weir.asarray(x)).numpy()

    nudges = np.eye(x.size).reshape(-1, *shape) * step
    expected = [(value(x + nudge) - value(x - nudge)) / (2 * step) for nudge in nudges]
    np.testing.assert_allclose(weir.grad(loss)(x).numpy().ravel(), expected, rtol=1e-6, atol=1e-6)


def test_arguments_and_orders():
    def loss(weights, x, power):
        return weir.sum(weights[0] * x**power + weights[1])

    value, ((a, b), x) = weir.value_and_grad(loss, (0, 1))((2.0, np.float32([1, 1])), 3.0, power=2)
    assert (value.numpy(), a.numpy(), b.numpy().tolist(), x.numpy()) == (38, 18, [1, 1], 24)
    assert weir.grad(weir.grad(lambda x: x * x * x))(2.0).numpy() == 12
    with pytest.raises(weir.Error, match="one real scalar"):
        weir.grad(weir.sin)(np.ones(2))
    with pytest.raises(weir.Error, match="int.*has no gradient"):
        weir.grad(weir.square)(2)


def test_in_a_graph_with_captures_and_loops():
    def slope(x, rate):
        return weir.grad(lambda x: weir.while_loop(lambda y: y < 100.0, lambda y: y * rate, x))(x)

    graph = weir.trace(slope, {"x": ("float32", []), "rate": ("float32", [])})
    assert graph.run({"x": 2, "rate": 3})["output"] == 81


def test_stopped_and_custom_gradients():
    def loss(x, factor):
        floor = weir.custom_gradient(lambda gradient, y, x: gradient * factor * y)(weir.floor)
        return x * weir.stop_gradient(x) + floor(x)

    assert loss(weir.asarray(3.5), 10.0).numpy() == 15.25
    assert [each.numpy() for each in weir.grad(loss, (0, 1))(3.5, 10.0)] == [33.5, 0]


def test_a_weight_that_passes_unchanged_through_a_loop_trains():
    def squared(trips):
        start = (np.int32(0), weir.asarray(np.float32([2])))
        return weir.square(weir.while_loop(lambda i, v: i < trips, lambda i, v: (i + 1, v), start)[1])

    model = weir.load(weir.trace(squared, {"trips": ("int32", [])}))
    [name] = model.trainable
    assert model.gradient("output", name).stream().step({"trips": 1, "d/output": [1]})[f"d/{name}"] == 4
    trainer = Trainer(model, Loss("output"), Optimizer("sgd", 0.9))
    assert trainer.fit([{"trips": 1}] * 2).losses == pytest.approx([4, 2.56])


def test_statistics_are_not_trainable(model_file):
    text = """norm (float[1,1] x) => (float[1,1] y)
        <float[1] a = {1}, float[1] b = {2}, float[1] c = {3}, float[1] d = {4}> {
        y = BatchNormalization(x, a, b, c, d)
    }"""
    assert sorted(weir.load(model_file(text)).trainable) == ["a", "b"]


PUBLISHED = """arm_kws_lstm dtln_part1 dtln_part2 dtln_saved_model fastenhancer_t fireredvad_stream gtcrn
    hey_snips precise_marvin silero_vad silero_vad_openvino_16k guesslang"""


@pytest.mark.parametrize("name", PUBLISHED.split())
def test_published_models(corpus, name):
    """A small move along the gradient, of the inputs or of the weights, changes the loss by its length."""
    folder = corpus / "models" / name
    case, data = json.loads((folder / "case.json").read_text()), np.load(folder / "data.npz")
    outputs = [output for output in case["outputs"] if output not in case["state"].values()]
    model = weir.load(folder / case["model"], case["signature"], inputs=list(case["inputs"]), outputs=outputs)
    # Once the keyword spotter has heard its word, its softmax is too flat for a difference in float32.
    step = 0 if name == "arm_kws_lstm" else case["steps"] // 2
    inputs = {
        fed: data[f"{0 if fed in case['state'] else step}/{key}"] for fed, key in case["inputs"].items()
    }
    y = model.stream().step(inputs)[outputs[0]]
    seed = np.random.default_rng(0).normal(size=y.shape).astype(y.dtype)
    floats = {fed: x for fed, x in inputs.items() if x.dtype.kind == "f"}
    weights = {key: value for key, value in model.weights.items() if key in model.trainable}
    gradients = (
        model.gradient(outputs[0], [*floats, *weights]).stream().step(inputs | {f"d/{outputs[0]}": seed})
    )

    def loss(values):
        changed = model if values.keys() == floats.keys() else model.with_weights(values)
        given = inputs | values if changed is model else inputs
        return np.vdot(changed.stream().step(given)[outputs[0]].astype(np.float64), seed)

    for values in filter(None, (floats, weights)):
        slope = sum(np.square(gradients[f"d/{key}"], dtype=np.float64).sum() for key in values)
        change = 1e-3 * np.linalg.norm(y)
        above, below = (
            loss(
                {
                    key: x + gradients[f"d/{key}"] * np.float32(side * change / slope)
                    for key, x in values.items()
                }
            )
            for side in (1, -1)
        )
        assert (above - below) / 2 == pytest.approx(change, rel=0.02)


def test_the_training_page_runs(root, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(re.findall(r"```python\n(.*?)```", (root / "docs/training.md").read_text(), re.DOTALL))
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)
