"""`weir run` on arrays and literals."""

import json

import numpy as np
import pytest
from onnx_models import floats

FEEDBACK = ["--state", "total=next"]


@pytest.fixture
def echo(model_file):
    return lambda element: model_file(f"echo ({element}[] x) => ({element}[] y) {{ y = Identity(x) }}")


def test_prints_a_line_for_each_step(command, accumulator):
    output = command("run", accumulator, "-i", "x=[[1,0.5]]", "-i", "total=10", *FEEDBACK, "--steps", 2)
    assert output == "0\ty\t11 10.5\n1\ty\t12 11\n"


def test_an_extra_first_axis_counts_steps(command, accumulator, tmp_path):
    steps = np.arange(1200, dtype=np.float32).reshape(600, 1, 2)
    np.save(tmp_path / "x.npy", steps)
    for name in ("y.npz", "Y.NPY"):
        command("run", accumulator, "-i", "x.npy", *FEEDBACK, "-o", name)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npz")["y"], steps.cumsum(0), strict=True)
    np.testing.assert_array_equal(np.load(tmp_path / "Y.NPY"), steps.cumsum(0), strict=True)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("element", "dtype"),
    [
        ("float", "<f4"),
        ("float", ">f4"),
        ("int64", ">i8"),
        ("complex64", ">c8"),
        ("bool", "?"),
        ("float16", "f2"),
    ],
)
def test_numpy_files_of_any_order(command, echo, tmp_path, element, dtype, order):
    value = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    np.save(tmp_path / "x.npy", value)
    np.savez_compressed(tmp_path / "several.npz", other=np.zeros(1), x=value)
    for name in ("x.npy", "several.npz"):
        command("run", echo(element), "-i", f"x={name}", "-o", "y.npz")
        np.testing.assert_array_equal(np.load(tmp_path / "y.npz")["y"], [value])


def test_strings(command, echo, tmp_path):
    np.save(tmp_path / "x.npy", np.array(["é€😀", "a"], ">U3"))
    command("run", echo("string"), "-i", "x=x.npy", "-o", "y.npz")
    assert np.load(tmp_path / "y.npz")["y"].tolist() == [["é€😀".encode(), b"a"]]
    (tmp_path / "note.txt").write_bytes(b"two\nlines")
    assert command("run", echo("string"), "-i", "x=note.txt") == '0\ty\t"two\\x0alines"\n'
    assert command("run", echo("string"), "-i", "x=a=b, 1") == '0\ty\t"a=b, 1"\n'


def test_a_cut_numpy_file_is_refused(command, echo, tmp_path):
    np.save(tmp_path / "x.npy", floats([1, 2]))
    whole, model = (tmp_path / "x.npy").read_bytes(), echo("float")
    for length in (0, 7, 9, 40, len(whole) - 1):
        (tmp_path / "x.npy").write_bytes(whole[:length])
        assert "x.npy" in command("run", model, "-i", "x=x.npy", status=1)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["-i", "z=1"], 1, "no input 'z'; the inputs are 'x'"),
        (["-i", "x=[1,2,3]"], 1, "must be float32[1,2]"),
        (["-i", "x=[[1],[1,2]]"], 1, "differ in length"),
        (["-i", "x=absent.wav"], 1, "'absent.wav' is neither a file"),
        ([], 1, "no value for 'x'"),
        (["-i", "x=1", "-o", "absent/y.npz"], 1, "absent/y.npz"),
        (["-i", "x=1", "-i", "x=2"], 2, "given twice"),
        (["-i", "x=1", "-o", "y.txt"], 2, ".npz"),
        (["-i", "x=1", "-o", "y.wav"], 2, "audio input"),
        (["-i", "x=1", "--hop", "0"], 2, "--hop"),
        (["-i", "x=1", "--state", "total"], 2, "INPUT=OUTPUT"),
        (["--nonsense"], 2, "--nonsense"),
    ],
)
def test_errors_say_what_to_change(command, accumulator, arguments, status, message):
    assert message in command("run", accumulator, *FEEDBACK, *arguments, status=status)


def test_a_forgotten_state_pair_is_suggested(command, model_file):
    model = model_file("g (float[2] x, float[2] h) => (float[2] h_out) { h_out = Add(h, x) }")
    assert "--state h=h_out" in command("run", model, "-i", "x=1", status=1)


def test_a_failure_leaves_the_old_output_and_nothing_else(command, model_file, tmp_path):
    model = model_file("pick (float[2] x, int64 i) => (float y) { y = Gather(x, i) }")
    np.save(tmp_path / "i.npy", np.array([0, 1, 5]))
    (tmp_path / "y.npz").write_text("before")
    before = set(tmp_path.iterdir())
    command("run", model, "-i", "x=[1,2]", "-i", "i=i.npy", "-o", "y.npz", status=1)
    assert (tmp_path / "y.npz").read_text() == "before" and set(tmp_path.iterdir()) == before


def test_inspect(command, root):
    model = root / "examples/denoiser/saved_model"
    summary = json.loads(command("inspect", model, "--json"))
    assert summary["inputs"] == [{"name": "noisy", "dtype": "float32", "shape": [1, 256]}]
    assert summary["unsupported"] == {} and summary["ops"]["RFFT"] == 1
    assert "noisy  float32  [1,256]" in command("inspect", model)


def test_bench_profiles_and_traces(command, root, tmp_path):
    model = root / "examples/denoiser/saved_model"
    output = command("bench", model, "--steps", 20, "--profile", "--trace", "trace.json")
    for words in ("load to first result", "median step", "99.9th percentile", "worst step", "GFLOP/s"):
        assert words in output
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert any(event["args"]["flops"] > 0 for event in events)
