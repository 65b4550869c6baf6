"""Models, streams and errors through Python."""

import gc
import pickle
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import numpy as np
import pytest
from onnx_models import floats

import weir

ONES = floats([[1, 1]])


@pytest.fixture
def model(accumulator):
    return weir.load(accumulator, state={"total": "next"})


def test_ports(model):
    assert model.inputs == (weir.Port("x", "float32", (1, 2)),)
    assert [port.name for port in model.outputs] == ["y"]
    assert [port.name for port in model.state] == ["total"]


def test_state_carries_and_earlier_results_stay(model):
    stream = model.stream()
    results = [stream.step({"x": ONES}) for _ in range(3)]
    assert [list(result) for result in results] == [["y"]] * 3
    assert [result["y"][0, 0] for result in results] == [1, 2, 3]


def test_a_state_output_comes_back_when_listed(accumulator):
    stream = weir.load(str(accumulator), outputs=["next"], state={"total": "next"}).stream()
    stream.step({"x": ONES})["next"][:] = 50
    assert stream.step(MappingProxyType({"x": ONES}))["next"].tolist() == [[2, 2]]


def test_state_is_read_written_and_reset_by_name(model):
    stream = model.stream()
    given = floats([[10, 20]])
    stream.state["total"] = given
    given[:] = 0
    stream.state["total"][:] = 0
    assert stream.step({"x": ONES})["y"].tolist() == [[11, 21]]
    assert {name: value.tolist() for name, value in stream.state.items()} == {"total": [[11, 21]]}
    stream.reset()
    assert stream.state["total"].tolist() == [[0, 0]]
    assert "other" not in stream.state and stream.state.get("other") is None
    with pytest.raises(weir.Error, match="'other'.*total"):
        stream.state["other"] = ONES
    with pytest.raises(weir.Error, match=r"float32\[1,2\]"):
        stream.state["total"] = floats([1, 2, 3])


def test_a_stream_outlives_its_model_and_file(accumulator):
    stream = weir.load(accumulator, state={"total": "next"}).stream()
    accumulator.write_bytes(b"")
    gc.collect()
    assert stream.step({"x": ONES})["y"].tolist() == [[1, 1]]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"z": ONES}, "no input 'z'.*'x'"),
        ({"x": ONES, "z": ONES}, "no input 'z'.*'x'"),
        ({}, "'x' is missing"),
        ({"x": ONES.astype(np.float64)}, r"'x' must be float32\[1,2\].*float64"),
        ({"x": floats([[1, 2, 3]])}, r"'x' must be float32\[1,2\].*\[1,3\]"),
        ({"x": floats([1, 2])}, r"'x' must be float32\[1,2\]"),
        ({"x": None}, "'x'.*None"),
        ({"x": "text"}, "'x'.*str"),
        ({"x": [[1], [1, 2]]}, "'x'"),
        ({"x": np.ones((1,) * 13, np.float32)}, "'x'.*12"),
    ],
)
def test_a_bad_input_is_named_and_leaves_the_state(model, inputs, message):
    stream = model.stream()
    stream.step({"x": ONES})
    with pytest.raises(weir.Error, match=message):
        stream.step(inputs)
    assert stream.step({"x": ONES})["y"].tolist() == [[2, 2]]


def test_inputs_must_be_a_mapping(model):
    with pytest.raises(TypeError, match="map names to arrays"):
        model.stream().step(ONES)


def test_a_failure_within_a_step_leaves_the_state(model_file):
    path = model_file("""
        lookup (int64 i, float[2] total) => (float y, float[2] next) {
            one = Constant<value_float = 1.0>()
            next = Add(total, one)
            y = Gather(next, i)
        }""")
    stream = weir.load(path, state={"total": "next"}).stream()
    assert stream.step({"i": 0})["y"] == 1
    with pytest.raises(weir.Error, match="7"):
        stream.step({"i": 7})
    assert stream.step({"i": 1})["y"] == 2


def test_streams_on_threads_do_not_affect_each_other(model):
    def sums(value):
        stream = model.stream()
        return [stream.step({"x": ONES * value})["y"][0, 0] for _ in range(2000)]

    with ThreadPoolExecutor(2) as pool:
        for value, results in zip((1, 10), pool.map(sums, (1, 10))):
            assert results == [value * count for count in range(1, 2001)]


def test_threads_take_turns_on_one_stream(model):
    stream = model.stream()
    with ThreadPoolExecutor(4) as pool:
        batches = pool.map(lambda _: [stream.step({"x": ONES})["y"][0, 0] for _ in range(1000)], range(4))
        assert sorted(sum(batches, [])) == list(range(1, 4001))


def test_other_threads_run_during_a_step(model_file):
    path = model_file("square (float[N,N] x) => (float[N,N] y) { y = MatMul(x, x) }")
    stream, inputs = weir.load(path).stream(), {"x": np.ones((256, 256), np.float32)}
    may_run, has_run = threading.Event(), []
    other = threading.Thread(target=lambda: has_run.append(may_run.wait()))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now only a step can let go of the GIL.
    try:
        may_run.set()
        assert any(stream.step(inputs) and has_run for _ in range(5000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(weir.Error, match="absent.onnx") as raised:
        weir.load(tmp_path / "absent.onnx")
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.code, str(copy)) == (weir.ErrorCode.NOT_FOUND, str(raised.value))


@pytest.mark.parametrize(
    "part", ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"]
)
def test_a_cut_file_is_named(root, tmp_path, part):
    folder = shutil.copytree(root / "examples/denoiser/saved_model", tmp_path / "cut")
    whole = (folder / part).read_bytes()
    (folder / part).write_bytes(whole[: len(whole) // 2])
    with pytest.raises(weir.Error, match="cut"):
        weir.load(folder)


def test_unsupported_ops_are_listed_at_once(tmp_path):
    path = tmp_path / "graph.pbtxt"
    path.write_text("""
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
        node { name: "first" op: "Frobnicate" input: "x" }
        node { name: "second" op: "Twiddle" input: "first" }""")
    with pytest.raises(weir.Error, match="(?s)Frobnicate.*first.*Twiddle.*second") as raised:
        weir.load(path)
    assert raised.value.code == weir.ErrorCode.UNIMPLEMENTED
    assert weir.inspect(path).unsupported == {"Frobnicate": "first", "Twiddle": "second"}


def test_inspect(root, accumulator):
    summary = weir.inspect(root / "examples/denoiser/saved_model")
    assert summary.signatures["serving_default"].inputs == (weir.Port("noisy", "float32", (1, 256)),)
    assert [port.shape for port in summary.state] == [(1, 32)]
    assert summary.ops["RFFT"] == 1 and summary.weight_count > 14000
    assert weir.inspect(accumulator).ops == {"Add": 1, "Identity": 1}


def test_rewrites_can_be_disabled(accumulator):
    for names in ("all", weir.rewrite_names()):
        stream = weir.load(accumulator, disabled_rewrites=names).stream()
        assert stream.step({"x": ONES, "total": ONES})["y"].tolist() == [[2, 2]]
    with pytest.raises(weir.Error, match="no rewrite 'nonsense'"):
        weir.load(accumulator, disabled_rewrites=["nonsense"])


@pytest.mark.parametrize(("declared", "batch"), [("?", 1), ("?", 3), ("1", 1)])
def test_a_pair_follows_the_batch_through_broadcasting(model_file, declared, batch):
    path = model_file(f"g (float[{declared},2] x, float[?,2] h) => (float[?,2] next) {{ next = Add(h, x) }}")
    stream = weir.load(path, state={"h": "next"}, outputs=["next"]).stream()
    assert stream.step({"x": np.ones((batch, 2), np.float32)})["next"].tolist() == [[1, 1]] * batch


def test_a_cache_starts_empty(model_file):
    path = model_file("g (float[?,2] x, float[?,2] h) => (float[?,2] next) { next = Concat<axis=0>(h, x) }")
    stream = weir.load(path, state={"h": "next"}, outputs=["next"]).stream()
    assert [len(stream.step({"x": ONES})["next"]) for _ in range(3)] == [1, 2, 3]


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 1234\n"


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        *[(name, LFS_POINTER, "git lfs pull") for name in ("a.onnx", "a.xml", "a.pb", "saved_model.pb")],
        ("a.h5", b"\x89HDF\r\n\x1a\n", "Keras.*model.export"),
        ("a.KERAS", b"PK\3\4", "Keras.*model.export"),
        ("a.tflite", b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        ("a.pt", b"PK\3\4", "torch.onnx.export"),
    ],
)
def test_another_kind_of_file_gets_advice(tmp_path, name, content, advice):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(weir.Error, match=advice):
        weir.load(tmp_path / name)


def test_paths_as_people_give_them(root, accumulator, tmp_path):
    version = shutil.copytree(root / "examples/denoiser/saved_model", tmp_path / "mon modèle/2")
    for path in (version, version.parent, version / "saved_model.pb", f"{version}/"):
        assert weir.load(path).inputs[0].name == "noisy"
    assert weir.load(accumulator.rename(tmp_path / "MODEL.ONNX")).inputs[0].name == "x"
