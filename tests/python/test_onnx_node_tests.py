"""Runs the node tests that come with the onnx package."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_values import assert_same_values

import weir

CASES = sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir())


def reason_to_refuse(model):
    """A word that Weir's error must hold, if the model is out of scope."""
    for value in [*model.graph.input, *model.graph.output]:
        if value.type.HasField("optional_type"):
            return "optional"
        if value.type.tensor_type.elem_type > onnx.TensorProto.BFLOAT16:
            return "element type (float8|float4|u?int[24])"
    return next(
        (node.op_type for node in model.graph.node if node.domain or node.op_type == "ImageDecoder"), None
    )


def read_values(folder, prefix, declarations):
    values = {}
    for index, declared in enumerate(declarations):
        is_sequence = declared.type.HasField("sequence_type")
        message = onnx.SequenceProto() if is_sequence else onnx.TensorProto()
        message.ParseFromString((folder / f"{prefix}_{index}.pb").read_bytes())
        values[declared.name] = (
            numpy_helper.to_list(message) if is_sequence else numpy_helper.to_array(message)
        )
    return values


def assert_matches(got, want):
    assert_same_values(got, want, assert_numbers_match)


def assert_numbers_match(got, want):
    """By the tolerances of ONNX's own runner."""
    if want.dtype.kind in "biu":
        np.testing.assert_array_equal(got, want)
    else:
        rtol = 2**-6 if want.dtype.name == "bfloat16" else 1e-3
        np.testing.assert_allclose(got.astype(np.float64), want.astype(np.float64), rtol=rtol, atol=1e-7)


def records_random_draws(name):
    """ONNX defines no generator, so these expected values are only one possible result."""
    return name.startswith(("test_bernoulli", "test_training_dropout")) and "zero_ratio" not in name


def assert_could_be_drawn(name, inputs, got, want):
    for key, array in want.items():
        assert (got[key].dtype, got[key].shape) == (array.dtype, array.shape)
    if "bernoulli" in name:
        assert np.isin(got["y"], [0, 1]).all()
    else:
        is_kept = got.get("z", got["y"] != 0)
        assert 0 < is_kept.mean() < 1
        assert_matches(got["y"], inputs["x"] * is_kept / (1 - inputs["r"]))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name.removeprefix("test_"))
def test_node(case):
    path = case / "model.onnx"
    model = onnx.load(path)
    if reason := reason_to_refuse(model):
        with pytest.raises(weir.Error, match=reason) as refusal:
            weir.load(path)
        assert refusal.value.code == weir.ErrorCode.UNIMPLEMENTED
        return
    stream = weir.load(path).stream()
    for folder in case.glob("test_data_set_*"):
        inputs = read_values(folder, "input", model.graph.input)
        want = read_values(folder, "output", model.graph.output)
        got = stream.step(inputs)
        if records_random_draws(case.name):
            assert_could_be_drawn(case.name, inputs, got, want)
        else:
            for name in want:
                assert_matches(got[name], want[name])


def test_the_counts_are_those_in_the_manual():
    reasons = [reason_to_refuse(onnx.load(case / "model.onnx")) for case in CASES]
    assert len(CASES) == 1765
    assert reasons.count("ImageDecoder") == 9
    assert reasons.count(None) == 1765 - 198 - 9
    assert sum(records_random_draws(case.name) for case in CASES) == 10
