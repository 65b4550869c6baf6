"""Weir through Python, speaking the protocol of runners/harness.cpp."""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np

import weir


def main(folder: Path, threads: int) -> None:
    case = json.loads((folder / "case.json").read_text())
    data = np.load(folder / "data.npz")
    pairs = case.get("state", {})
    keys = {name: key for name, key in case["inputs"].items() if name not in pairs}
    steps = [{name: data[f"{step}/{key}"] for name, key in keys.items()} for step in range(case["steps"])]
    initial_state = {name: data[f"0/{case['inputs'][name]}"] for name in pairs}
    model = weir.load(
        folder / case["model"], case["signature"], keys, case["outputs"], pairs, threads=threads
    )
    stream = model.stream()

    def restart() -> None:
        for name, value in initial_state.items():
            stream.state[name] = value

    restart()
    for step, inputs in enumerate(steps):
        for name, actual in stream.step(inputs).items():
            expected = data[f"{step}/{case['outputs'][name]}"]
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, case["rtol"], case["atol"])
            else:
                np.testing.assert_array_equal(actual, expected)
    print("ready nan nan", flush=True)  # The interpreter would be most of the load time and the memory.

    for line in sys.stdin:
        times: list[list[float]] = [[] for _ in steps]
        end = time.perf_counter() + float(line)
        while not times[0] or time.perf_counter() < end:
            restart()
            for inputs, of_step in zip(steps, times):
                start = time.perf_counter()
                stream.step(inputs)
                of_step.append(time.perf_counter() - start)
        print(statistics.mean(map(statistics.median_low, times)), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
