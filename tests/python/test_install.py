"""What `cmake --install` gives, and the examples that use it."""

import importlib.metadata
import os
import re
import subprocess
import sys
import wave

import pytest

import weir


def output_of(*words, **options):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, **options).stdout.decode()


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", build, "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def silero():
    try:
        return importlib.metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("silero-vad is not installed")


def build_example(source, prefix):
    """Builds a C++ example as another project would."""
    folder = prefix / source.name
    output_of("cmake", "-GNinja", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", folder)
    return folder


@pytest.fixture(scope="module")
def voice_activity(root, prefix):
    return build_example(root / "examples/voice_activity", prefix) / "voice_activity"


def exported(library):
    return output_of("nm", "--dynamic", "--defined-only", "-j", library).splitlines()


def test_the_library_exports_only_its_own_symbols(prefix):
    [library] = prefix.glob("lib*/**/libweir.so")
    symbols = exported(library)
    assert any(symbol.startswith("_ZN4weir4load") for symbol in symbols)
    # Mangled: a function, const method, type information or virtual table in the namespace weir.
    assert [symbol for symbol in symbols if not re.match(r"_Z(T[ISV])?NK?4weir", symbol)] == []


def test_the_library_brings_no_heavy_dependency(prefix):
    """Each costs start-up time, and may clash with a copy in the host. Abseil's names carry its version."""
    [library] = prefix.glob("lib*/**/libweir.so")
    needed = re.findall(r"NEEDED\s+(\S+?)\.so", output_of("objdump", "-p", library))
    allowed = r"libc|libm|libstdc\+\+|libgcc_s|ld-linux.*|libabsl_.*"
    assert needed and [name for name in needed if not re.fullmatch(allowed, name)] == []


def test_the_python_module_exports_only_its_entry():
    assert exported(weir._native.__file__) == ["PyInit__native"]


def test_pkg_config(prefix):
    [description] = prefix.glob("lib*/**/weir.pc")
    flags = output_of("pkg-config", "--cflags", "--libs", description).split()
    source = b"#include <weir/model.h>\nint main() { return weir::rewrite_names().empty(); }"
    output_of("c++", "-std=c++20", "-xc++", "-", *flags, "-o", prefix / "probe", input=source)
    output_of(prefix / "probe", env={**os.environ, "LD_LIBRARY_PATH": str(description.parents[1])})


def test_the_demo_takes_noise_away(root, prefix, tmp_path):
    output = output_of(sys.executable, root / "examples/denoiser/demo.py", prefix / "bin/weir", tmp_path)
    assert float(re.search(r"fell by (\S+) dB", output)[1]) > 8


def test_the_cpp_example_hears_nothing_in_silence(voice_activity, silero):
    assert output_of(voice_activity, silero, input=bytes(32000)) == ""


def test_both_examples_hear_the_same_speech(root, corpus, voice_activity, silero):
    recording = corpus / "models/audio/speech_clean.wav"
    heard = output_of(sys.executable, root / "examples/voice_activity/voice_activity.py", recording)
    assert "speech" in heard
    with wave.open(str(recording)) as file:
        assert output_of(voice_activity, silero, input=file.readframes(file.getnframes())) == heard


def test_the_cpp_example_learns(root, prefix):
    output = output_of(build_example(root / "examples/training", prefix) / "learn_sine")
    assert float(output.split()[-1]) < 0.01
