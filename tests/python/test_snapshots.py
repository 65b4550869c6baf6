import numpy as np
import pytest
from onnx_models import floats

import weir

WINDOW = np.sin(np.arange(256, dtype=np.float32) / 3).reshape(1, 256) / 10


def test_a_version_1_snapshot_opens(root):
    """It was taken after three steps of WINDOW."""
    model = weir.load(root / "examples/denoiser/saved_model")
    stepped, restored = model.stream(), model.stream()
    for _ in range(3):
        stepped.step({"noisy": WINDOW})
    restored.restore((root / "tests/fixtures/denoiser.v1.snapshot").read_bytes())
    wanted = stepped.step({"noisy": WINDOW})["clean"]
    np.testing.assert_allclose(restored.step({"noisy": WINDOW})["clean"], wanted, rtol=1e-4, atol=1e-6)
    assert not np.allclose(model.stream().step({"noisy": WINDOW})["clean"], wanted, rtol=1e-4, atol=1e-6)


def test_any_damage_is_refused_and_changes_nothing(accumulator):
    stream = weir.load(accumulator, state={"total": "next"}).stream()
    snapshot = stream.snapshot()
    stream.step({"x": floats([[1, 2]])})
    for at in range(len(snapshot)):
        flipped = snapshot[:at] + bytes([snapshot[at] ^ 4]) + snapshot[at + 1 :]
        for damaged in (flipped, snapshot[:at], snapshot + snapshot[: at + 1]):
            with pytest.raises(weir.Error, match="snapshot"):
                stream.restore(damaged)
    assert stream.state["total"].tolist() == [[1, 2]]


def test_another_models_snapshot_is_refused_by_name(model_file):
    text = "grow (float x, float s) => (float t) <float rate = {%s}> { u = Mul(s, rate)  t = Add(u, x) }"
    first, second = model_file(text % 2), model_file(text % 3)
    snapshot = weir.load(first, state={"s": "t"}).stream().snapshot()
    with pytest.raises(weir.Error, match=f"another model, '{first.name}'"):
        weir.load(second, state={"s": "t"}).stream().restore(snapshot)


def test_a_state_whose_shape_grows_or_is_not_settled(model_file):
    path = model_file(
        "log (float[B,1] x, float[B,N] past) => (float[B,M] all) { all = Concat<axis=1>(past, x) }"
    )
    model = weir.load(path, state={"past": "all"}, outputs=["all"])
    stream, other = model.stream(), model.stream()
    fresh = stream.snapshot()
    for value in range(5):
        stream.step({"x": floats([[value], [-value]])})
    other.restore(stream.snapshot())
    assert other.step({"x": floats([[5], [5]])})["all"].tolist() == [
        [0, 1, 2, 3, 4, 5],
        [0, -1, -2, -3, -4, 5],
    ]
    other.restore(fresh)
    assert other.step({"x": floats([[7], [8], [9]])})["all"].tolist() == [[7], [8], [9]]
