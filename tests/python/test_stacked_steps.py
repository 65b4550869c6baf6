"""Batched = alone, on the published models."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx_models import floats

import weir

CORPUS = Path(__file__).resolve().parents[3] / "shared/corpus"
FOLDERS = sorted(
    case.parent
    for kind in ("models", "openvino", "tensorflow/keras")
    for case in CORPUS.glob(f"{kind}/*/case.json")
)
every_case = pytest.mark.parametrize("folder", FOLDERS, ids=[folder.name for folder in FOLDERS])


class Case:
    def __init__(self, folder):
        self.case = case = {"state": {}, "init": [], "signature": None} | json.loads(
            (folder / "case.json").read_text()
        )
        fed = {name: key for name, key in case["inputs"].items() if name not in case["state"]}
        options = {"signature": case["signature"], "state": case["state"], "init": case["init"]}
        self.model = weir.load(
            folder / case["model"], inputs=list(fed), outputs=list(case["outputs"]), **options
        )
        data = np.load(folder / "data.npz")
        self.steps = [
            {name: data[f"{step}/{key}"] for name, key in fed.items()} for step in range(case["steps"])
        ]
        self.start = {name: data[f"0/{case['inputs'][name]}"] for name in case["state"]}

    def stream(self):
        stream = self.model.stream()
        for name, value in self.start.items():
            stream.state[name] = value
        return stream

    def assert_same(self, got, wanted):
        assert got.keys() == wanted.keys()
        for name, value in wanted.items():
            if value.dtype.kind == "f":
                np.testing.assert_allclose(
                    got[name], value, self.case["rtol"], self.case["atol"], strict=True
                )
            else:
                np.testing.assert_array_equal(got[name], value, strict=True)


@every_case
def test_streams_that_join_and_leave_get_what_they_would_alone(folder):
    case = Case(folder)
    together = [case.stream() for _ in range(7)]
    alone = [case.stream() for _ in together]
    for turn, present in enumerate([[0, 1, 2, 3], [6, 5, 4, 3, 2, 1, 0], [1, 4]]):
        inputs = [case.steps[(turn + index // 3) % len(case.steps)] for index in present]
        try:
            wanted = [alone[index].step(fed) for index, fed in zip(present, inputs, strict=True)]
        except weir.Error:
            assert turn > 0, "only a later turn can bring shapes that do not fit the state"
            return
        results = case.model.step_many([together[index] for index in present], inputs)
        for got, expected in zip(results, wanted, strict=True):
            case.assert_same(got, expected)


@every_case
def test_a_run_gives_what_single_steps_do(folder):
    case = Case(folder)
    shapes = [[value.shape for value in step.values()] for step in case.steps]
    steps = ([step for step, shape in zip(case.steps, shapes, strict=True) if shape == shapes[0]] * 3)[:21]
    alone = case.stream()
    wanted = [alone.step(step) for step in steps]
    if not steps[0] or any(
        step[name].shape != value.shape for step in wanted for name, value in wanted[0].items()
    ):
        pytest.skip("its steps cannot be stacked")
    got = case.stream().run({name: np.stack([step[name] for step in steps]) for name in steps[0]})
    case.assert_same(got, {name: np.stack([step[name] for step in wanted]) for name in wanted[0]})


@pytest.mark.parametrize("name", ["dtln_saved_model", "fastenhancer_t", "gtcrn", "silero_vad"])
def test_one_streams_nan_reaches_no_other(corpus, name):
    case = Case(corpus / "models" / name)
    streams = [case.stream() for _ in range(8)]
    alone = case.stream()
    for step in case.steps[:3]:
        spoiled = {name: value * np.nan if value.dtype.kind == "f" else value for name, value in step.items()}
        results = case.model.step_many(streams, [step] * 3 + [spoiled] + [step] * 4)
        assert any(np.isnan(value).any() for value in results.pop(3).values())
        wanted = alone.step(step)
        for got in results:
            case.assert_same(got, wanted)


def test_a_failed_run_leaves_the_state_as_it_was(model_file):
    path = model_file("""
        pick (int64 i, float total) => (float y, float next) <float[3] table = {1, 2, 3}> {
            y = Gather(table, i)
            next = Add(total, y)
        }""")
    stream = weir.load(path, state={"total": "next"}).stream()
    assert stream.run({"i": np.array([0, 1, 2, 2])})["y"].tolist() == [1, 2, 3, 3]
    with pytest.raises(weir.Error, match="index 7"):
        stream.run({"i": np.array([0] * 100 + [7])})
    assert stream.state["total"] == floats(9)


def test_a_large_output_may_be_fed_back_in(model_file):
    stream = weir.load(model_file("twice (float[4096] x) => (float[4096] y) { y = Add(x, x) }")).stream()
    first = stream.step({"x": np.ones(4096, np.float32)})["y"]
    second = stream.step({"x": first})["y"]
    assert (set(first), set(second)) == ({2}, {4})
