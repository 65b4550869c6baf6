"""The tables of docs/performance.md."""

import math
import os
import re
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from bench import chart
from bench.engines import ENGINES, WEIR, Engine
from bench.measure import Result
from bench.workloads import GROUPS, Workload

Figure = Callable[[Result], float]


def step_seconds(result: Result) -> float:
    return result.step_seconds


def load_seconds(result: Result) -> float:
    return result.load_seconds


def peak_bytes(result: Result) -> float:
    return result.peak_bytes


@dataclass
class Row:
    workload: Workload
    results: dict[str, Result]
    note: str = ""

    def own_results(self) -> list[Result]:
        return [self.results[e.key] for e in ENGINES if not e.is_peer and e.key in self.results]

    def figure(self, key: str, figure: Figure = step_seconds) -> float:
        return figure(self.results.get(key, Result()))

    def best_peer(self, figure: Figure = step_seconds) -> float:
        figures = (self.figure(engine.key, figure) for engine in ENGINES if engine.is_peer)
        return min((value for value in figures if not math.isnan(value)), default=math.nan)

    def lead(self, figure: Figure = step_seconds) -> float:
        return self.best_peer(figure) / self.figure(WEIR.key, figure)

    def cell(self, engine: Engine, figure: Figure, unit: float) -> str:
        if engine.key not in self.results:
            return ""
        return "fails" if self.results[engine.key].error else number(self.figure(engine.key, figure) / unit)

    def progress_line(self) -> str:
        cells = [f"{e.key} {self.cell(e, step_seconds, 1e-6)}" for e in ENGINES if e.key in self.results]
        return f"{self.workload.name}: {', '.join(cells)} (µs a step)"


def number(value: float) -> str:
    """With three digits, or all before the point."""
    return "" if math.isnan(value) else f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def times(ratio: float) -> str:
    return "" if math.isnan(ratio) else f"{number(ratio)}×"


def markdown_table(headings: list[str], rows: Iterable[list[str]]) -> str:
    alignment = ["---", *["---:"] * (len(headings) - 1)]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [headings, alignment, *rows])


def comparison(rows: list[Row], figure: Figure, unit: float) -> str:
    engines = [engine for engine in ENGINES if any(row.cell(engine, figure, unit) for row in rows)]
    lines = [
        [f"`{row.workload.name}`", *(row.cell(e, figure, unit) for e in engines), times(row.lead(figure))]
        for row in rows
    ]
    leads = [row.lead(figure) for row in rows if not math.isnan(row.lead(figure))]
    if len(leads) > 1:
        mean = times(statistics.geometric_mean(leads))
        lines.append([f"geometric mean of {len(leads)}", *[""] * len(engines), f"**{mean}**"])
    return markdown_table(["", *(engine.title for engine in engines), "best peer ÷ Weir"], lines)


def headline(rows: list[Row]) -> str:
    """OpenVINO reads neither original file, so its time on other exports of the same networks is shown."""
    by_name = {row.workload.name: row for row in rows}
    lines = []
    for title, original, peer, exports in [
        ("DTLN, SavedModel", "dtln_saved_model", "tensorflow", ["dtln_part1", "dtln_part2"]),
        ("Silero VAD, ONNX", "silero_vad", "onnxruntime", ["silero_vad_openvino_16k"]),
    ]:
        if original not in by_name or not all(name in by_name for name in exports):
            continue
        own, native = by_name[original].figure(WEIR.key), by_name[original].figure(peer)
        reworked = sum(by_name[name].figure("openvino") for name in exports)
        peer_title = next(engine.title for engine in ENGINES if engine.key == peer)
        native_cells = [f"{number(native * 1e6)} ({peer_title})", times(native / own)]
        lines.append([title, number(own * 1e6), *native_cells, number(reworked * 1e6), times(reworked / own)])
    headings = ["", "Weir", "its own runtime", "÷ Weir", "OpenVINO on a reworked export", "÷ Weir"]
    return markdown_table(headings, lines) if lines else ""


def tables(rows: list[Row]) -> str:
    sections = {"Headline: µs a step": headline(rows)}
    for group, title in GROUPS.items():
        if members := [row for row in rows if row.workload.group == group]:
            notes = [row.note for row in members if row.note]
            sections[title] = "\n\n".join([comparison(members, step_seconds, 1e-6), *notes])
    if loaded := [row for row in rows if row.workload.reports_load]:
        sections["Load to first result: ms"] = comparison(loaded, load_seconds, 1e-3)
        sections["Peak memory of the process: MB"] = comparison(loaded, peak_bytes, 1e6)
    return "\n\n".join(f"### {title}\n\n{table}" for title, table in sections.items() if table)


def conditions() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"Measured on {len(os.sched_getaffinity(0))} logical cores of {next(iter(names), 'an unnamed CPU')}, "
        f"with TensorFlow {version('tensorflow')}, ONNX Runtime {version('onnxruntime')} "
        f"and OpenVINO {version('openvino')}."
    )


def write_documentation(rows: list[Row], text: str, docs: Path) -> None:
    """Replaces what stands between the two markers."""
    leads = {
        GROUPS[group].partition(":")[0]: {
            r.workload.name: r.lead() for r in rows if r.workload.group == group
        }
        for group in ("stateful", "stateless")
    }
    chart.draw(leads, docs / "performance.svg")
    page = docs / "performance.md"
    before, start, rest = page.read_text().partition("<!-- ./dev bench writes from here -->\n")
    _, end, after = rest.partition("<!-- to here -->\n")
    page.write_text(f"{before}{start}\n{conditions()}\n\n{text}\n\n{end}{after}")
