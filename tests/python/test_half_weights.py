import numpy as np
import onnx_models
import pytest
from onnx import numpy_helper

RANDOM = np.random.default_rng(0)


def noise(*shape, scale=1.0):
    return (scale * RANDOM.standard_normal(shape)).astype(np.float32)


def result(text, weights, x, folder, **options):
    model = onnx_models.parse(text)
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    return onnx_models.load(model, folder, **options).stream().step({"x": x})["y"]


@pytest.mark.parametrize(
    ("node", "shapes"),
    [
        ("MatMul(x, w)", {"w": (130, 100)}),
        ("LSTM<hidden_size=70>(x, w, r)", {"w": (1, 280, 130), "r": (1, 280, 70)}),
        ("GRU<hidden_size=70>(x, w, r)", {"w": (1, 210, 130), "r": (1, 210, 70)}),
    ],
)
def test_results_are_those_of_the_rounded_weights(node, shapes, tmp_path):
    text = f"layer (float[3,2,130] x) => (float[] y) {{ y = {node} }}"
    weights = {name: noise(*shape, scale=0.1) for name, shape in shapes.items()}
    rounded = {name: value.astype(np.float16).astype(np.float32) for name, value in weights.items()}
    x = noise(3, 2, 130)
    got = result(text, weights, x, tmp_path, half_weights=True)
    np.testing.assert_allclose(got, result(text, rounded, x, tmp_path), atol=3e-6)
    assert np.abs(got - result(text, weights, x, tmp_path)).max() > 3e-5


@pytest.mark.parametrize("scale", [1e5, 1e-7])
def test_weights_outside_the_range_of_f16_are_kept(scale, tmp_path):
    text = "layer (float[1,128] x) => (float[] y) { y = MatMul(x, w) }"
    weights = {"w": noise(128, 128, scale=scale)}
    x = noise(1, 128)
    got = result(text, weights, x, tmp_path, half_weights=True)
    np.testing.assert_array_equal(got, result(text, weights, x, tmp_path))
