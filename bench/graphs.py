"""Times an eager op, and building, editing and compiling long chains. Each runs in a process of its own."""

import importlib
import os
import subprocess
import sys
import time
import timeit

import numpy as np

from bench.peers import ROOT
from bench.report import markdown_table, number, times

TARGETS = ["run_eager", "weir_python"]
CHAIN_LENGTHS = (10_000, 100_000)


def time_add(package: str) -> list[float]:
    module = importlib.import_module(package)
    convert = module.asarray if package == "weir" else module.constant
    a, b = convert(np.arange(4, dtype=np.float32)), convert(np.ones(4, np.float32))
    assert module.add(a, b).numpy().tolist() == [1, 2, 3, 4]
    calls = 500
    return [
        min(timeit.repeat("add(a, b)", number=calls, repeat=200, globals={"add": module.add, "a": a, "b": b}))
        / calls
    ]


def time_chain(length: int) -> list[float]:
    import weir

    marks = [time.process_time()]
    graph = weir.Graph()
    values = [graph.input("x", "float32", [4])]
    for _ in range(length):
        values.append(weir.tanh(values[-1]))
    graph.output("y", values[-1])
    marks.append(time.process_time())
    for value in values[::10]:
        graph.insert(value, weir.negative)
    marks.append(time.process_time())
    weir.load(graph).stream().step({"x": np.ones(4, np.float32)})
    marks.append(time.process_time())
    return list(np.diff(marks))


def seconds(*command: str) -> list[float]:
    environment = {
        **os.environ,
        "PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'build/python'}",
        "TF_CPP_MIN_LOG_LEVEL": "3",
    }
    return [float(word) for word in subprocess.check_output(command, env=environment).split()]


def tables() -> str:
    this = [sys.executable, "-m", "bench.graphs"]
    [native], [python], [peer] = (
        seconds(str(ROOT / "build/bin/run_eager")),
        seconds(*this, "weir"),
        seconds(*this, "tensorflow"),
    )
    eager = markdown_table(
        ["", "Weir from C++", "Weir from Python", "TensorFlow from Python", "÷ Weir"],
        [["add of 4 floats", *(number(each * 1e6) for each in (native, python, peer)), times(peer / python)]],
    )
    chains = markdown_table(
        ["nodes", "building", "inserting after every tenth", "loading and the first step"],
        [
            [f"{length:,}", *(number(each * 1e3) for each in seconds(*this, str(length)))]
            for length in CHAIN_LENGTHS
        ],
    )
    return f"### An eager op: µs\n\n{eager}\n\n### A chain of nodes, from Python: ms\n\n{chains}"


if __name__ == "__main__":
    print(*(time_chain(int(sys.argv[1])) if sys.argv[1].isdigit() else time_add(sys.argv[1])))
