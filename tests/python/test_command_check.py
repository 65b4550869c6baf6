"""`weir check` passes what is right and fails what is not."""

import json

import numpy as np
import pytest
from onnx_models import floats


@pytest.fixture
def write_case(accumulator, tmp_path):
    def write(name, changes=None, **description):
        folder = tmp_path / "cases" / name
        folder.mkdir(parents=True)
        arrays = {"0/start": floats([[10, np.nan]])}
        for step in range(3):
            arrays |= {f"{step}/in": floats([[1, 1]]), f"{step}/out": floats([[11 + step, np.nan]])}
        np.savez_compressed(folder / "data.npz", **(arrays | (changes or {})))
        case = {
            "model": str(accumulator),
            "signature": None,
            "init": [],
            "steps": 3,
            "inputs": {"x": "in", "total": "start"},
            "outputs": {"y": "out"},
            "state": {"total": "next"},
            "rtol": 1e-4,
            "atol": 1e-5,
        }
        (folder / "case.json").write_text(json.dumps(case | description))
        return folder

    return write


def test_passes_within_the_tolerance(command, write_case):
    case = write_case("near", {"2/out": floats([[13.001, np.nan]])})
    assert command("check", case) == "1 passed, 0 failed\n"
    assert command("check", case, "--disable-rewrite", "all") == "1 passed, 0 failed\n"
    assert "median step" in command("bench", case, "--steps", 5)


@pytest.mark.parametrize(
    ("recorded", "cause"),
    [
        (floats([[13.002, np.nan]]), "at [0,0] it is 13, expected 13.002"),
        (floats([[13, 0]]), "at [0,1] it is nan, expected 0"),
        (floats([[np.inf, np.nan]]), "expected inf"),
        (floats([13, np.nan]), "is float32[1,2], expected float32[2]"),
        (np.array([[13, np.nan]]), "expected float64[1,2]"),
    ],
)
def test_fails_when_a_recorded_value_is_changed(command, write_case, recorded, cause):
    failure, total = command("check", write_case("changed", {"2/out": recorded}), status=1).splitlines()
    assert "changed: step 2: output 'y'" in failure and cause in failure
    assert total == "0 passed, 1 failed"


def test_finds_cases_and_gives_a_line_for_each_failure(command, write_case):
    write_case("deep/good")
    write_case("a_short", steps=4)
    write_case("b_absent", model="absent.onnx")
    (write_case("c_garbled") / "case.json").write_text("{")
    (write_case("d_cut") / "data.npz").write_bytes(b"PK")
    *failures, total = command("check", "cases", status=1).splitlines()
    for failure, cause in zip(failures, ["'3/in'", "absent.onnx", "case.json", "data.npz"], strict=True):
        assert cause in failure
    assert total == "1 passed, 4 failed"


def test_a_folder_without_cases_does_not_pass(command, tmp_path):
    assert "no case.json" in command("check", tmp_path, status=1)
    assert "not a folder" in command("check", "absent", status=1)
