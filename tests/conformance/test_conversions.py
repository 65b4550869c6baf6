"""Converted models give the recorded results in their new format's own runtime."""

import sys
from pathlib import Path

import pytest
import runtimes

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/python"))

import export_cases  # noqa: E402
from conversions import REFUSED, Case  # noqa: E402

import weir  # noqa: E402

RUNTIMES = {".onnx": runtimes.onnx_runtime, ".xml": runtimes.openvino_runtime}


def folders(group):
    found = sorted((ROOT.parent / "shared/corpus" / group).glob("*/case.json"))
    return [pytest.param(path.parent, id=path.parent.name) for path in found]


@pytest.mark.parametrize("suffix", RUNTIMES)
@pytest.mark.parametrize("folder", folders("models") + folders("openvino"))
def test_the_matrix(folder, suffix, tmp_path):
    case, target = Case(folder), tmp_path / f"converted{suffix}"
    if (folder.name, suffix) in REFUSED:
        with pytest.raises(weir.Error, match=REFUSED[folder.name, suffix]):
            case.convert(target)
    else:
        pairs = case.convert(target)
        case.replay(RUNTIMES[suffix](target, pairs))


@pytest.mark.parametrize("suffix", RUNTIMES)
@pytest.mark.parametrize("name", export_cases.CASES)
def test_rules(name, suffix, tmp_path):
    export_cases.check(name, tmp_path / f"exported{suffix}", lambda path: RUNTIMES[suffix](path, {}))
