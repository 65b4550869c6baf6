"""`weir run` on audio."""

import select
import signal
import struct
import subprocess
import wave

import numpy as np
import pytest

import weir

RATE = 16000
# Multiples of 1/128, which every encoding holds exactly.
SIGNAL = np.random.default_rng(0).integers(-30, 30, 1000) / 128
ENCODINGS = {
    "u8": (1, 8, lambda x: (x * 2**7 + 128).astype("u1").tobytes()),
    "s16": (1, 16, lambda x: (x * 2**15).astype("<i2").tobytes()),
    "s24": (1, 24, lambda x: (x * 2**23).astype("<i4").reshape(-1, 1).view("u1")[:, :3].tobytes()),
    "s32": (1, 32, lambda x: (x * 2**31).astype("<i4").tobytes()),
    "f32": (3, 32, lambda x: x.astype("<f4").tobytes()),
    "f64": (3, 64, lambda x: x.astype("<f8").tobytes()),
}


def wav(samples, encoding="s16", rate=RATE, extensible=False, stated_size=None, extra_chunk=b""):
    tag, bits, encode = ENCODINGS[encoding]
    channels = samples.shape[1] if samples.ndim == 2 else 1
    frame = channels * bits // 8
    layout = struct.pack("<HHIIHH", 0xFFFE if extensible else tag, channels, rate, rate * frame, frame, bits)
    if extensible:
        layout += struct.pack("<HHIH", 22, bits, 0, tag) + bytes.fromhex("000000001000800000aa00389b71")
    data = encode(samples)

    def size(content):
        return struct.pack("<I", len(content) if stated_size is None else stated_size)

    chunks = b"WAVEfmt " + struct.pack("<I", len(layout)) + layout + extra_chunk + b"data" + size(data) + data
    return b"RIFF" + size(chunks) + chunks


def read_wav(path):
    with wave.open(str(path)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2") / 2**15
        return samples.reshape(-1, file.getnchannels()).squeeze(), file.getframerate()


@pytest.fixture
def echo(model_file):
    return model_file("echo (float[B,N] x) => (float[B,N] y) { y = Identity(x) }")


@pytest.fixture
def heard(command, echo, tmp_path):
    """The samples that reach a model."""

    def run(source, *arguments, stdin=b""):
        command("run", echo, "-i", f"x={source}", "--window", 100, *arguments, "-o", "y.npy", stdin=stdin)
        return np.load(tmp_path / "y.npy").ravel()

    return run


@pytest.mark.parametrize("extensible", [False, True])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encodings(heard, tmp_path, encoding, extensible):
    notes = b"LIST" + struct.pack("<I", 18) + b"INFOISFT" + struct.pack("<I", 5) + b"weir\0\0"
    (tmp_path / "é x=1.WAV").write_bytes(wav(SIGNAL, encoding, extensible=extensible, extra_chunk=notes))
    np.testing.assert_array_equal(heard("é x=1.WAV"), SIGNAL)


@pytest.mark.parametrize("stated_size", [0, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_header_without_the_length(heard, tmp_path, stated_size):
    content = wav(SIGNAL, stated_size=stated_size)
    (tmp_path / "x.wav").write_bytes(content)
    np.testing.assert_array_equal(heard("x.wav"), SIGNAL)
    np.testing.assert_array_equal(heard("-", stdin=content), SIGNAL)


def test_flac(command, echo, heard, tmp_path):
    command("run", echo, "-i", "-", "--window", 64, "-o", "x.flac", stdin=wav(SIGNAL))
    assert (tmp_path / "x.flac").read_bytes().startswith(b"fLaC")
    np.testing.assert_array_equal(heard("x.flac"), SIGNAL)


def test_windows_start_in_silence_and_cover_the_audio(heard):
    windows = heard("-", "--hop", 30, stdin=wav(SIGNAL)).reshape(-1, 100)
    padded = np.concatenate([np.zeros(70), SIGNAL, np.zeros(20)])
    np.testing.assert_array_equal(windows, np.lib.stride_tricks.sliding_window_view(padded, 100)[::30])


@pytest.mark.parametrize("length", [1, 24, 1000, 20011])
@pytest.mark.parametrize("kept", [25, 50, 100])
def test_output_is_aligned_and_as_long_as_the_input(command, model_file, tmp_path, length, kept):
    model = model_file(f"""
        newest (float[1,100] x) => (float[1,{kept}] y)
        <int64[1] start = {{{100 - kept}}}, int64[1] end = {{100}}, int64[1] axis = {{1}}> {{
            y = Slice(x, start, end, axis)
        }}""")
    samples = np.resize(SIGNAL, length)
    (tmp_path / "x.wav").write_bytes(wav(samples))
    command("run", model, "-i", "x=x.wav", "--hop", 25, "-o", "y.wav")
    np.testing.assert_array_equal(read_wav(tmp_path / "y.wav")[0].ravel(), samples * (kept // 25))


def test_loud_output_clips_instead_of_wrapping(command, echo, tmp_path):
    command("run", echo, "-i", "-", "--window", 16, "--hop", 1, "-o", "y.wav", stdin=wav(SIGNAL))
    np.testing.assert_array_equal(read_wav(tmp_path / "y.wav")[0], np.clip(16 * SIGNAL, -1, 1 - 2**-15))


def test_each_channel_is_a_stream(command, accumulator, echo, tmp_path):
    stereo = np.stack([SIGNAL, -SIGNAL[::-1]], axis=1)
    (tmp_path / "x.wav").write_bytes(wav(stereo))
    command("run", accumulator, "-i", "x=x.wav", "--state", "total=next", "-o", "y.npz")
    sums = stereo.reshape(-1, 2, 2).cumsum(0).swapaxes(1, 2)[:, :, None]
    np.testing.assert_array_equal(np.load(tmp_path / "y.npz")["y"], sums)
    command("run", echo, "-i", "x=x.wav", "--window", 64, "-o", "y.wav")
    np.testing.assert_array_equal(read_wav(tmp_path / "y.wav")[0], stereo)


def test_other_rates_are_resampled_and_come_back(command, echo, heard, tmp_path):
    def tone(rate):
        time = np.arange(rate) / rate
        return 0.5 * np.sin(np.pi * time) * np.sin(2 * np.pi * 440 * time)

    (tmp_path / "x.wav").write_bytes(wav(tone(44100), rate=44100))
    np.testing.assert_allclose(heard("x.wav", "--rate", RATE)[:RATE], tone(RATE), atol=1e-3)
    command("run", echo, "-i", "x=x.wav", "--window", 512, "--rate", RATE, "-o", "y.wav")
    samples, rate = read_wav(tmp_path / "y.wav")
    assert rate == 44100
    np.testing.assert_allclose(samples, tone(44100), atol=1e-3)


@pytest.mark.parametrize(
    ("content", "arguments", "status", "message"),
    [
        (b"not audio at all", ["--window", 10], 1, "cannot read 'x.wav' as audio"),
        (wav(SIGNAL[:0]), ["--window", 10], 1, "holds no samples"),
        (wav(SIGNAL), [], 2, "--window"),
        (wav(SIGNAL), ["--window", 10, "--hop", 11], 2, "longer than the window"),
    ],
    ids=["garbage", "empty", "no window", "long hop"],
)
def test_errors(command, echo, tmp_path, content, arguments, status, message):
    (tmp_path / "x.wav").write_bytes(content)
    assert message in command("run", echo, "-i", "x=x.wav", *arguments, "-o", "y.wav", status=status)
    assert not (tmp_path / "y.wav").exists()


def start_on_pipes(build, model, output):
    options = ["-i", "-", "--raw", "s16le", "--rate", str(RATE), "--window", "100", "-o", output]
    words = [build / "bin/weir", "run", model, *options]
    return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


def test_a_pipe_is_answered_step_by_step(build, echo):
    with start_on_pipes(build, echo, "-") as process:
        for block in SIGNAL.reshape(-1, 100):
            pcm = ENCODINGS["s16"][2](block)
            process.stdin.write(pcm)
            assert select.select([process.stdout], [], [], 30)[0] and process.stdout.read(len(pcm)) == pcm
    assert process.returncode == 0


def test_an_interrupt_leaves_no_file(build, echo, tmp_path):
    with start_on_pipes(build, echo, tmp_path / "y.npz") as process:
        process.stdin.write(bytes(1 << 18))  # More than a pipe holds, so the steps have begun.
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == -signal.SIGTERM
    assert list(tmp_path.iterdir()) == [echo]


@pytest.mark.parametrize("output", ["y.wav", "y.npz"])
def test_memory_does_not_grow_with_the_recording(build, echo, tmp_path, output):
    with start_on_pipes(build, echo, tmp_path / output) as process:
        peaks = []
        for megabytes in (1, 10):
            process.stdin.write(bytes(megabytes << 20))
            with open(f"/proc/{process.pid}/status") as status:
                peaks += [int(line.split()[1]) for line in status if line.startswith("VmHWM")]
    assert process.returncode == 0 and peaks[1] - peaks[0] < 2000  # kB


def test_dtln_matches_its_steps(command, corpus, tmp_path):
    model, audio = (
        corpus / "models/dtln_saved_model/dtln_saved_model",
        corpus / "models/audio/speech_noisy.wav",
    )
    command("run", model, "-i", f"input_1={audio}", "--hop", 128, "-o", "clean.wav")
    noisy, stream = read_wav(audio)[0], weir.load(model).stream()
    padded = np.pad(noisy, (384, 512)).astype(np.float32)
    expected = np.zeros_like(padded)
    for start in range(0, len(noisy) + 384, 128):
        block = slice(start, start + 512)
        if block.stop <= len(padded):
            expected[block] += stream.step({"input_1": padded[None, block]})["conv1d_1"].ravel()
    np.testing.assert_allclose(read_wav(tmp_path / "clean.wav")[0], expected[384:-512], atol=1e-4)
