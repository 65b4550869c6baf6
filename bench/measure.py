"""Times every engine on one workload."""

import contextlib
import json
import math
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench.engines import Engine, Runner, RunnerError
from bench.peers import ROOT
from bench.workloads import Workload

ROUND_SECONDS = 0.1
LOADS = 3


@dataclass
class Result:
    #: Of the best round.
    step_seconds: float = math.nan
    load_seconds: float = math.nan
    peak_bytes: float = math.nan
    flags: str = ""
    error: str = ""


class BestSettings:
    """Finds each peer's fastest setting for a workload, and remembers it, since loading in each is slow."""

    def __init__(self, file: Path, retune: bool) -> None:
        self._file = file
        self._retune = retune
        self._known: dict[str, list[str]] = json.loads(file.read_text()) if file.exists() else {}

    def find(self, engine: Engine, workload: Workload) -> list[str]:
        settings = engine.settings(workload)
        if len(settings) == 1:
            return settings[0]
        case = workload.batched[0] if workload.batched else workload
        key = f"{engine.key} {case.folder.name}" + (f"_{case.threads}_threads" if case.threads > 1 else "")
        if self._retune or key not in self._known:
            self._known[key] = min(settings, key=lambda flags: self._trial(engine, workload, flags))
            self._file.write_text(json.dumps(self._known, indent=1))
        return self._known[key]

    @staticmethod
    def _trial(engine: Engine, workload: Workload, flags: list[str]) -> float:
        try:
            with Runner(engine, workload, flags) as runner:
                return min(runner.time(ROUND_SECONDS) for _ in range(3))
        except RunnerError:
            return math.inf


def start(engine: Engine, workload: Workload, flags: list[str]) -> tuple[Runner, Result]:
    """Where load time is reported, it is the best of several processes."""
    loads = []
    for _ in range(LOADS - 1 if workload.reports_load else 0):
        with Runner(engine, workload, flags) as runner:
            loads.append(runner.load_seconds)
    runner = Runner(engine, workload, flags)
    return runner, Result(math.inf, min([runner.load_seconds, *loads]), runner.peak_bytes, " ".join(flags))


def measure(workload: Workload, engines: list[Engine], best: BestSettings, rounds: int) -> dict[str, Result]:
    """The engines take turns, so that a slow spell of the machine meets all of them."""
    results: dict[str, Result] = {}
    runners: dict[str, Runner] = {}
    with contextlib.ExitStack() as running:
        for engine in engines:
            if not engine.settings(workload):
                continue
            try:
                runner, results[engine.key] = start(engine, workload, best.find(engine, workload))
                runners[engine.key] = running.enter_context(runner)
            except RunnerError as error:
                results[engine.key] = Result(error=str(error))
        for _ in range(rounds):
            for key, runner in runners.items():
                results[key].step_seconds = min(results[key].step_seconds, runner.time(ROUND_SECONDS))
    return results


def cost_of_streams(workload: Workload, count: int) -> str:
    command = [ROOT / "build/bin/weir", "bench", workload.folder, f"--streams={count}", "--steps=1", "--json"]
    figures = json.loads(subprocess.check_output(list(map(str, command))))
    megabytes = figures["bytes a stream"] * count / 1e6
    return (
        f"{count:,} streams of `{workload.folder.name}` take {megabytes:.1f} MB beyond the model, "
        f"and each opens in {figures['opening a stream'] * 1e6:.2f} µs."
    )
