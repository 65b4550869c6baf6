"""Times Weir beside TensorFlow, ONNX Runtime and OpenVINO. A full run rewrites docs/performance.md."""

import argparse
import dataclasses
import fnmatch
import json
import sys
from pathlib import Path

from bench import graphs, report, training
from bench.engines import ENGINES, WEIR
from bench.measure import BestSettings, cost_of_streams, measure
from bench.peers import ROOT, build_runners
from bench.workloads import all_workloads

#: Groups that time themselves, and what each is.
OWN_GROUPS = {
    "graphs": (graphs, "an eager op, and long chains of nodes"),
    "training": (training, "a training step of three small networks"),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads or groups, with wildcards (default: all)")
    parser.add_argument("--list", action="store_true", help="show the workloads and their case folders")
    keys = [engine.key for engine in ENGINES]
    parser.add_argument("--engine", action="append", choices=keys, help="time only this; may be repeated")
    parser.add_argument("--rounds", type=int, default=4, help="turns that each engine gets (default: 4)")
    parser.add_argument("--retune", action="store_true", help="search again for the peers' best settings")
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--corpus", type=Path, required=True, help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    corpus = arguments.corpus.resolve() / "models"
    if not corpus.is_dir():
        print("Skipped the published models: there is no ../shared/corpus.")
    workloads = [
        workload
        for workload in all_workloads(corpus, arguments.cache / "workloads")
        if any(fnmatch.filter([workload.name, workload.group], name) for name in arguments.names or ["*"])
    ]
    groups = {
        group: entry
        for group, entry in OWN_GROUPS.items()
        if any(fnmatch.fnmatch(group, name) for name in arguments.names or ["*"])
    }
    if not workloads and not groups:
        sys.exit(f"No workload matches {' '.join(arguments.names)}: see ./dev bench --list")
    if arguments.list:
        print(*(f"{w.group:12}{w.name:36}{w.folder}" for w in workloads), sep="\n")
        for group, (_, description) in groups.items():
            print(f"{group:12}{description}")
        return 0

    engines = [engine for engine in ENGINES if engine.key in (arguments.engine or [engine.key])]
    targets = {engine.target for engine in engines if workloads}
    targets |= {target for module, _ in groups.values() for target in module.TARGETS}
    build_runners(arguments.cache, ["weir_command", *sorted(targets)])
    best = BestSettings(arguments.cache / "settings.json", arguments.retune)
    rows = []
    for workload in workloads:
        workload.prepare()
        rows.append(report.Row(workload, measure(workload, engines, best, arguments.rounds)))
        if workload.batched and WEIR in engines:
            rows[-1].note = cost_of_streams(workload, 10_000)
        print(rows[-1].progress_line(), flush=True)

    figures = {row.workload.name: {k: dataclasses.asdict(r) for k, r in row.results.items()} for row in rows}
    (ROOT / "build/bench.json").write_text(json.dumps(figures, indent=1))
    tables = "\n\n".join(
        filter(None, [report.tables(rows), *(module.tables() for module, _ in groups.values())])
    )
    print("\n" + tables)
    failures = [(row, result) for row in rows for result in row.own_results() if result.error]
    for row, result in failures:
        print(f"Weir failed {row.workload.name}: {result.error}", file=sys.stderr)
    if not (arguments.names or arguments.engine) and corpus.is_dir():
        report.write_documentation(rows, tables, ROOT / "docs")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
