import subprocess
from pathlib import Path

import onnx_models
import pytest

import weir

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build():
    """The build tree that the package under test lies in."""
    return Path(weir.__file__).absolute().parents[2]


@pytest.fixture(scope="session")
def corpus():
    folder = ROOT.parent / "shared/corpus"
    if not folder.is_dir():
        pytest.skip("there is no ../shared/corpus")
    return folder


@pytest.fixture
def command(build, tmp_path):
    """Runs `weir` in the test's folder. Returns its output, or the message of an expected failure."""

    def run(*arguments, status=0, stdin=b""):
        words = [build / "bin/weir", *map(str, arguments)]
        result = subprocess.run(words, cwd=tmp_path, input=stdin, capture_output=True, timeout=60)
        assert result.returncode == status, result.stderr
        return (result.stderr or result.stdout if status else result.stdout).decode(errors="surrogateescape")

    return run


@pytest.fixture
def model_file(tmp_path):
    """Saves a model given in ONNX's text syntax."""
    return lambda text: onnx_models.save(onnx_models.parse(text), tmp_path)


@pytest.fixture
def accumulator(model_file):
    """With `total` fed by `next`, `y` is the sum of every `x` so far."""
    return model_file("""
        accumulator (float[1,2] x, float[1,2] total) => (float[1,2] y, float[1,2] next) {
            next = Add(total, x)
            y = Identity(next)
        }""")
