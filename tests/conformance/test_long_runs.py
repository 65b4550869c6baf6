"""After 10,000 steps of real audio, a recurrence has not drifted from its native runtime."""

import json
import wave
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import weir

MODELS = Path(__file__).resolve().parents[3] / "shared/corpus/models"
STEPS = 10_000

pytestmark = pytest.mark.skipif(not MODELS.is_dir(), reason="there is no ../shared/corpus")


def windows(size, hop):
    with wave.open(str(MODELS / "audio/speech_noisy.wav")) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16).astype(np.float32) / 32768
    return np.lib.stride_tricks.sliding_window_view(np.resize(samples, STEPS * hop + size), size)[::hop][
        :STEPS
    ]


def spectra():
    spectrum = np.fft.rfft(windows(512, 256) * np.sqrt(np.hanning(512)))
    return np.stack([spectrum.real, spectrum.imag], axis=-1).astype(np.float32).reshape(STEPS, 1, 257, 1, 2)


def native_steps(folder, case, fed, output):
    if case["signature"]:
        import tensorflow as tf

        saved = tf.saved_model.load(str(folder / case["model"]))
        for step in fed:
            yield saved.signatures[case["signature"]](**step)[output].numpy()
        return
    session = onnxruntime.InferenceSession(folder / case["model"])
    recorded = np.load(folder / "data.npz")
    state = {name: np.zeros_like(recorded[f"0/{case['inputs'][name]}"]) for name in case["state"]}
    for step in fed:
        result, *carried = session.run([output, *case["state"].values()], step | state)
        state = dict(zip(state, carried, strict=True))
        yield result


@pytest.mark.parametrize(
    ("name", "make_inputs"),
    [
        ("silero_vad", lambda: {"input": windows(576, 512)[:, None], "sr": np.full(STEPS, 16000)}),
        ("fastenhancer_t", lambda: {"wav_in": windows(256, 256)[:, None]}),
        ("gtcrn", lambda: {"mix": spectra()}),
        ("dtln_saved_model", lambda: {"input_1": windows(512, 128)[:, None]}),
    ],
)
def test_no_drift(name, make_inputs):
    folder = MODELS / name
    case = json.loads((folder / "case.json").read_text())
    inputs = make_inputs()
    output = next(iter(case["outputs"]))
    fed = [{key: np.asarray(values[step]) for key, values in inputs.items()} for step in range(STEPS)]
    wanted = np.stack(list(native_steps(folder, case, fed, output)))
    model = weir.load(folder / case["model"], state=case["state"])
    stream = model.stream()
    for got in (np.stack([stream.step(step)[output] for step in fed]), model.stream().run(inputs)[output]):
        np.testing.assert_allclose(got, wanted, rtol=case["rtol"], atol=case["atol"])
