"""Many steps, many streams, snapshots and pickles, as Python and the command offer them."""

import copy
import gc
import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx_models import floats

import weir

ONES = floats([[1, 1]])


@pytest.fixture
def model(accumulator):
    return weir.load(accumulator, state={"total": "next"})


def total(stream):
    return stream.state["total"][0, 0]


def test_run_continues_the_stream(model):
    stream = model.stream()
    stream.step({"x": ONES})
    assert stream.run({"x": np.ones((3, 1, 2), np.float32)})["y"][:, 0, 0].tolist() == [2, 3, 4]
    assert total(stream) == 4


def test_step_many_gives_each_stream_its_own_error(model):
    streams = [model.stream() for _ in range(5)]
    inputs = [{"x": ONES}, {"z": ONES}, {"x": floats([1])}, {"x": "text"}, {"x": [[5, 5]]}]
    first, *errors, last = model.step_many(streams, inputs)
    assert (first["y"][0, 0], last["y"][0, 0]) == (1, 5)
    assert all(isinstance(error, weir.Error) for error in errors)
    assert [total(stream) for stream in streams] == [1, 0, 0, 0, 5]
    assert model.step_many([], []) == []


def test_step_many_on_stacked_arrays(model_file):
    model = weir.load(model_file("pick (float[3] x, int64 i) => (float y) { y = Gather(x, i) }"))
    results = model.step_many([model.stream() for _ in range(3)], {"x": floats([4, 5, 6]), "i": [2, 9, 0]})
    assert results["y"].tolist() == [6, 0, 4]
    assert list(results.errors) == [1] and "9" in str(results.errors[1])


def test_step_many_refuses_a_wrong_group(model):
    stream = model.stream()
    with pytest.raises(weir.Error, match="twice"):
        model.step_many([stream, stream], [{"x": ONES}] * 2)
    with pytest.raises(weir.Error, match="1 streams, but inputs for 2"):
        model.step_many([stream], [{"x": ONES}] * 2)
    assert total(stream) == 0


def test_overlapping_groups_on_two_threads(model):
    streams = [model.stream() for _ in range(4)]

    def step(group):
        for _ in range(500):
            model.step_many(group, [{"x": ONES}] * len(group))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(step, [streams[:3], streams[:0:-1]]))
    assert [total(stream) for stream in streams] == [500, 1000, 1000, 500]


def restored(stream):
    other = stream.model.stream()
    other.restore(bytearray(stream.snapshot()))
    return other


@pytest.mark.parametrize(
    "duplicate",
    [weir.Stream.clone, copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s)), restored],
)
def test_a_duplicate_goes_its_own_way(model, duplicate):
    stream = model.stream()
    stream.step({"x": ONES})
    other = duplicate(stream)
    other.step({"x": ONES})
    assert (total(stream), total(other)) == (1, 2) and other.model is model
    other.reset("total")
    assert total(other) == 0


def test_a_pickle_loads_its_model_again_unless_that_changed(accumulator, model_file):
    stream = weir.load(accumulator, state={"total": "next"}).stream()
    stream.step({"x": ONES})
    pickled = pickle.dumps(stream)
    del stream
    gc.collect()
    assert pickle.loads(pickled).step({"x": ONES})["y"][0, 0] == 2
    gc.collect()
    model_file("""
        other (float[1,2] x, float[1,2] total) => (float[1,2] y, float[1,2] next) {
            next = Sub(total, x)
            y = Identity(next)
        }""").replace(accumulator)
    with pytest.raises(weir.Error, match="not the model that was pickled"):
        pickle.loads(pickled)


def test_the_real_time_obstacle_names_its_node(model, model_file):
    assert model.stream().real_time_obstacle({"x": ONES}) is None
    path = model_file("find (float[2] x) => (int64[1,N] y) { [search] y = NonZero(x) }")
    assert "search" in weir.load(path).stream().real_time_obstacle({"x": [1, 0]})


def test_the_command_saves_and_resumes(command, accumulator, model, tmp_path):
    run = ["run", accumulator, "-i", "x=1", "--state", "total=next"]
    command(*run, "--steps", 3, "--save-state", "call.state")
    assert command(*run, "--load-state", "call.state", "--save-state", "call.state") == "0\ty\t4 4\n"
    stream = model.stream()
    stream.restore((tmp_path / "call.state").read_bytes())
    assert total(stream) == 4
    (tmp_path / "call.state").write_bytes(stream.snapshot()[:-1])
    assert "call.state" in command(*run, "--load-state", "call.state", status=1)


def test_the_command_times_many_streams(command, accumulator):
    report = json.loads(
        command("bench", accumulator, "--state", "total=next", "--streams", 5, "--steps", 3, "--json")
    )
    assert report["steps"] == 3 and report["median step a stream"] == pytest.approx(report["median step"] / 5)
