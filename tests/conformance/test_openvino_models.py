"""Runs the IR that OpenVINO's own converter and transformations write."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx_decoder
import openvino as ov
import pytest
import test_onnx_node_tests as node_tests
from openvino.passes import LowLatency2, MakeStateful, Manager

import weir
from bench.workloads import networks

CORPUS = Path(__file__).resolve().parents[3] / "shared/corpus/models"
COMMAND = Path(weir.__file__).absolute().parents[2] / "bin/weir"
CORE = ov.Core()
# OpenVINO converts no other recorded model.
CONVERTIBLE = [
    "basic_pitch_onnx",
    "basic_pitch_saved_model",
    "dtln_part1",
    "dtln_part2",
    "fireredvad_stream",
    "gtcrn",
    "hey_snips",
    "magika",
    "precise_marvin",
    "silero_vad_openvino_16k",
]


def transformed(model, transformation):
    manager = Manager()
    manager.register_pass(transformation)
    manager.run_passes(model)
    return model


def save(model, folder, compress=False):
    ov.save_model(model, folder / "model.xml", compress_to_fp16=compress)
    return folder / "model.xml"


def compiled(path):
    return CORE.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}).create_infer_request()


def read_case(folder):
    if not folder.is_dir():
        pytest.skip("there is no ../shared/corpus")
    case = json.loads((folder / "case.json").read_text())
    # Without a rank for this one's input, OpenVINO writes IR that it cannot run itself.
    return case, ov.convert_model(
        folder / case["model"], input=[80, 40] if folder.name == "hey_snips" else None
    )


def replay(case, source, folder, **changes):
    """Checks the IR in `folder` against the results recorded in `source`."""
    shutil.copy(source / "data.npz", folder)
    (folder / "case.json").write_text(
        json.dumps({**case, "model": "model.xml", "signature": None, **changes})
    )
    result = subprocess.run([COMMAND, "check", folder], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def without(names, unwanted):
    return {name: key for name, key in names.items() if name not in unwanted}


@pytest.mark.parametrize("name", CONVERTIBLE)
def test_recorded_model(tmp_path, name):
    case, model = read_case(CORPUS / name)
    save(model, tmp_path)
    replay(case, CORPUS / name, tmp_path)


@pytest.mark.parametrize(
    "name", ["dtln_part1", "dtln_part2", "fireredvad_stream", "gtcrn", "silero_vad_openvino_16k"]
)
def test_recorded_model_after_make_stateful(tmp_path, name):
    case, model = read_case(CORPUS / name)
    pairs = case["state"]
    assert len(weir.load(save(transformed(model, MakeStateful(pairs)), tmp_path)).state) == len(pairs)
    inputs, outputs = without(case["inputs"], pairs), without(case["outputs"], pairs.values())
    replay(case, CORPUS / name, tmp_path, state={}, inputs=inputs, outputs=outputs)


@pytest.mark.parametrize("name", CONVERTIBLE)
def test_recorded_model_after_low_latency(tmp_path, name):
    """Where a layer now keeps its state, only the first step is as recorded. OpenVINO gives the rest."""
    case, model = read_case(CORPUS / name)
    if name == "precise_marvin":
        pytest.skip("LowLatency2 itself fails on this model's loop")
    path = save(transformed(model, LowLatency2()), tmp_path)
    if not model.get_sinks():
        replay(case, CORPUS / name, tmp_path)
        return
    replay(case, CORPUS / name, tmp_path, steps=1)
    data = np.load(CORPUS / name / "data.npz")
    stream, request = weir.load(path).stream(), compiled(path)
    for step in range(10):
        inputs = {
            name: data[f"{0 if name in case['state'] else step}/{key}"]
            for name, key in case["inputs"].items()
        }
        expected = request.infer(inputs)
        for output, got in stream.step(inputs).items():
            np.testing.assert_allclose(got, expected[output], 1e-3, 1e-4)


@pytest.mark.parametrize(
    "generate", [networks.mobilenet_v2, networks.resnet_50, networks.encoder_of_varying_length]
)
def test_large_network(tmp_path, generate):
    source = tmp_path / "source"
    source.mkdir()
    generate(source)
    case, model = read_case(source)
    save(model, tmp_path)
    replay(case, source, tmp_path, steps=min(case["steps"], 3))


@pytest.mark.parametrize("fused", [False, True])
def test_a_stateful_decoder_decodes_512_tokens_with_one_plan(tmp_path, fused):
    weights = onnx_decoder.make_weights()
    onnx.save(onnx_decoder.make_model(weights, fused), tmp_path / "decoder.onnx")
    model = ov.convert_model(tmp_path / "decoder.onnx")
    caches = dict.fromkeys(onnx_decoder.STATE, [1, onnx_decoder.HEADS, -1, onnx_decoder.HEAD_SIZE])
    model.reshape({"tokens": [1, -1], **caches})
    path = save(transformed(model, MakeStateful(onnx_decoder.STATE)), tmp_path)

    stream = weir.load(path).stream()
    tokens = [3, 1, 4, 1, 5]
    logits = list(stream.step({"tokens": [tokens]})["logits"][0])
    for _ in range(512):
        tokens.append(int(logits[-1].argmax()))
        logits.append(stream.step({"tokens": [tokens[-1:]]})["logits"][0, 0])
    np.testing.assert_allclose(logits, onnx_decoder.logits_of(weights, tokens), atol=1e-4)

    words = [COMMAND, "bench", path, "-i", "tokens=[[1]]", "--steps=20", "--profile", "--rows=999"]
    profile = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    assert f"[1,{onnx_decoder.HEADS},?,{onnx_decoder.HEAD_SIZE}]" in profile
    assert "deferred" not in profile
    assert "append" in profile and not re.search(
        rf"(concat|copy) .*\[1,{onnx_decoder.HEADS},\?,{onnx_decoder.HEAD_SIZE}\]", profile
    )


def scale_of(value):
    return np.abs(value[np.isfinite(value)].astype(float)).max(initial=1)


def matches(got, expected):
    return all(
        got[name].shape == value.shape
        and np.allclose(got[name], value, 1e-3, 1e-6 * scale_of(value), equal_nan=True)
        for name, value in expected.items()
    )


@pytest.mark.parametrize("case", node_tests.CASES, ids=lambda case: case.name.removeprefix("test_"))
def test_converted_onnx_node(tmp_path, case):
    """Weir gives ONNX's result, or what OpenVINO itself makes of the IR, or names what it lacks."""
    graph = onnx.load(case / "model.onnx").graph
    plain_types = {
        onnx.TensorProto.FLOAT,
        onnx.TensorProto.BOOL,
        *range(onnx.TensorProto.UINT8, onnx.TensorProto.STRING),
    }
    if any(value.type.tensor_type.elem_type not in plain_types for value in [*graph.input, *graph.output]):
        pytest.skip("it takes or gives other than plain numbers")
    try:
        path = save(CORE.read_model(case / "model.onnx"), tmp_path)
    except RuntimeError:
        pytest.skip("OpenVINO cannot convert it")
    inputs = node_tests.read_values(case / "test_data_set_0", "input", graph.input)
    expected = node_tests.read_values(case / "test_data_set_0", "output", graph.output)
    try:
        model = weir.load(path, outputs=list(expected))
        inputs = {port.name: value.copy() for port, value in zip(model.inputs, inputs.values())}
        got = model.stream().step(inputs)
    except weir.Error as error:
        if error.code != weir.ErrorCode.UNIMPLEMENTED:
            raise
        pytest.skip(str(error).split(": ", 1)[1])
    if not matches(got, expected):
        results = compiled(path).infer(inputs)
        assert matches(got, {name: results[name] for name in expected})
