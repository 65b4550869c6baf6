"""Converted models, run by Weir. The conformance tests run them in each format's own runtime."""

import export_cases
import onnx
import pytest
from conversions import REFUSED, Case
from onnx_models import floats

import weir

SUFFIXES = [".onnx", ".xml"]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("name", export_cases.CASES)
def test_rules(name, suffix, tmp_path):
    export_cases.check(name, tmp_path / f"exported{suffix}", export_cases.open_in_weir)
    if suffix == ".onnx":
        onnx.checker.check_model(tmp_path / "exported.onnx", full_check=True)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("group", ["models", "openvino"])
def test_the_corpus(corpus, group, suffix, tmp_path):
    folders = sorted(path.parent for path in corpus.glob(f"{group}/*/case.json"))
    assert folders
    for folder in folders:
        case, target = Case(folder), tmp_path / f"{folder.name}{suffix}"
        if (folder.name, suffix) in REFUSED:
            with pytest.raises(weir.Error, match=REFUSED[folder.name, suffix]):
                case.convert(target)
            assert not target.exists()
        else:
            pairs = case.convert(target)
            case.replay(weir.load(target, state=pairs, outputs=list(case.fields["outputs"])).stream().step)


def test_state_goes_from_pairs_to_variables_and_back(command, accumulator, tmp_path):
    assert command("convert", accumulator, "a.xml", "--state", "total=next") == ""
    assert [port.name for port in weir.load(tmp_path / "a.xml").state] == ["total"]
    assert command("convert", "a.xml", "b.onnx") == "state: total=total_next\n"
    assert {entry.key: entry.value for entry in onnx.load(tmp_path / "b.onnx").metadata_props} == {
        "state:total": "total_next"
    }
    stream = weir.load(tmp_path / "b.onnx", state={"total": "total_next"}).stream()
    assert [stream.step({"x": floats([[1, 2]])})["y"].tolist() for _ in range(2)] == [[[1, 2]], [[2, 4]]]


def test_the_error_says_which_input_to_fix(command, model_file, tmp_path):
    squeezing = model_file("g (float[n,2] x) => (y) { y = Squeeze(x) }")
    assert "'x' is [?,2]" in command("convert", squeezing, "a.xml", status=1)
    command("convert", squeezing, "a.xml", "--shape", "x=1,?")
    assert weir.load(tmp_path / "a.xml").outputs == (("y", "float32", (2,)),)

    summing = model_file("g (float[2,2] x, int64[1] axes) => (y) { y = ReduceSum(x, axes) }")
    assert "constant of one of the inputs 'axes'" in command("convert", summing, "b.xml", status=1)
    command("convert", summing, "b.xml", "--constant", "axes=[1]")
    weir.convert(summing, tmp_path / "c.xml", constants={"axes": [1]})
    for name in ["b.xml", "c.xml"]:
        assert weir.load(tmp_path / name).stream().step({"x": floats([[1, 2], [3, 4]])})["y"].tolist() == [
            [3],
            [7],
        ]


def test_wrong_options(command, accumulator):
    assert "no input or state 'z'" in command("convert", accumulator, "a.xml", "--shape", "z=1", status=1)
    assert "cannot be given [3,2]" in command("convert", accumulator, "a.xml", "--shape", "x=3,2", status=1)
    assert "such as 1,?,3" in command("convert", accumulator, "a.xml", "--shape", "x=1,two", status=2)


def test_what_cannot_be_expressed_is_named(model_file, tmp_path):
    path = model_file("g (float[2,2] x) => (y) { y = Det(x) }")
    with pytest.raises(weir.Error, match=r"cannot express in OpenVINO IR: .*lu \(node 'y'\)"):
        weir.convert(path, tmp_path / "a.xml")
    assert not list(tmp_path.glob("a.*"))
