"""The engines, the settings worth trying for each, and the process that runs one."""

import contextlib
import os
import subprocess
import sys
from dataclasses import dataclass

from bench.peers import ROOT
from bench.workloads import Workload

# Peers get ten times a case's tolerance, so that none drops out of the comparison over rounding.
PEER_TOLERANCE_FACTOR = 10


@dataclass(frozen=True)
class Engine:
    key: str
    title: str
    #: What the build must make.
    target: str
    is_peer: bool

    def settings(self, workload: Workload) -> list[list[str]]:
        """Each is a list of the runner's flags. There is none if the engine does not read the format."""
        if self.key == "tensorflow" and not workload.is_onnx:
            return [[], ["onednn"], ["single-threaded"], ["onednn", "single-threaded"]]
        if self.key == "c_api" and not workload.is_onnx and not workload.flags and workload.threads == 1:
            return [[]]
        if self.key == "xla" and workload.has_xla_signature:
            return [["xla"]]
        if self.key == "onnxruntime" and workload.is_onnx:
            return [[], ["reuse-outputs"]]
        if self.key == "openvino":
            return [
                [],
                ["static"],
                *([["static", "stateful"], ["no-snippets"]] if workload.has_state_pairs else []),
            ]
        if self is WEIR:
            return [list(workload.flags)]
        return [[]] if self is WEIR_PYTHON and not workload.flags else []


WEIR = Engine("weir", "Weir", "run_weir", is_peer=False)
WEIR_PYTHON = Engine("python", "Weir from Python", "weir_python", is_peer=False)
ENGINES = [
    WEIR,
    WEIR_PYTHON,
    Engine("c_api", "Weir as libtensorflow", "run_c_api", is_peer=False),
    Engine("tensorflow", "TensorFlow", "run_tensorflow", is_peer=True),
    Engine("xla", "TensorFlow with XLA", "run_tensorflow", is_peer=True),
    Engine("onnxruntime", "ONNX Runtime", "run_onnxruntime", is_peer=True),
    Engine("openvino", "OpenVINO", "run_openvino", is_peer=True),
]


class RunnerError(Exception):
    """The engine did not load the model, or gave a wrong result."""


class Runner(contextlib.AbstractContextManager["Runner"]):
    """A process that has loaded a workload, checked its results, and waits to be timed."""

    def __init__(self, engine: Engine, workload: Workload, flags: list[str]) -> None:
        self._streams = 1
        if engine.is_peer and workload.batched:
            workload, self._streams = workload.batched
        program = [str(ROOT / "build/bin" / engine.target)]
        if engine is WEIR_PYTHON:
            program = [sys.executable, str(ROOT / "bench/run_weir_python.py")]
        factor = PEER_TOLERANCE_FACTOR if engine.is_peer else 1
        threads = str(workload.threads)
        environment = {
            "TF_ENABLE_ONEDNN_OPTS": str(int("onednn" in flags)),
            "TF_NUM_INTRAOP_THREADS": threads,
            "OMP_NUM_THREADS": threads,
        }
        self._process = subprocess.Popen(
            [*program, workload.folder, threads, str(factor), *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, **environment},
            text=True,
            errors="replace",
        )
        _, load_seconds, peak_bytes = self._answer().split()
        self.load_seconds = float(load_seconds)
        self.peak_bytes = float(peak_bytes)

    def time(self, seconds: float) -> float:
        """Steps for about this long, and returns the seconds a step."""
        print(seconds, file=self._process.stdin, flush=True)
        return float(self._answer()) / self._streams

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        self._process.communicate()

    def _answer(self) -> str:
        assert self._process.stdout is not None
        line: str = self._process.stdout.readline().strip()
        if not line or line.startswith("error "):
            self.__exit__()
            raise RunnerError(line.removeprefix("error ") or "the process ended without a result")
        return line
