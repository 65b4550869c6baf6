import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def write_case(
    folder: Path,
    model: str,
    inputs: list[Arrays],
    outputs: list[Arrays],
    signature: str | None = None,
    state: Mapping[str, str] | None = None,
) -> None:
    """`inputs` and `outputs` have an entry for each step. Only the first holds the inputs of state pairs."""
    arrays: dict[str, Any] = {}
    for step, (given, expected) in enumerate(zip(inputs, outputs, strict=True)):
        arrays.update({f"{step}/{name}": value for name, value in (given | expected).items()})
    np.savez(folder / "data.npz", **arrays)
    case: dict[str, Any] = {
        "model": model,
        "signature": signature,
        "init": [],
        "steps": len(inputs),
        "inputs": {name: name for name in inputs[0]},
        "outputs": {name: name for name in outputs[0]},
        "state": state or {},
        "rtol": 1e-3,
        "atol": 1e-4,
    }
    (folder / "case.json").write_text(json.dumps(case, indent=1))


def write_silero_batch(original: Path, size: int, folder: Path) -> None:
    """The case `original` with every row repeated. The batch is each array's last axis but one."""
    data = np.load(original / "data.npz")
    arrays = {key: np.repeat(array, size, -2) if array.ndim else array for key, array in data.items()}
    np.savez(folder / "data.npz", **arrays)
    case = json.loads((original / "case.json").read_text())
    shutil.copyfile(original / case["model"], folder / case["model"])
    (folder / "case.json").write_text(json.dumps(case, indent=1))
