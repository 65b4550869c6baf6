"""Builds ONNX models with random weights, and records what ONNX Runtime computes for them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from bench.workloads.cases import Arrays, write_case

Shape = Sequence[int | str]


class Builder:
    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self._graph = onnx.GraphProto(name="workload")

    def input(self, name: str, shape: Shape, element_type: int = onnx.TensorProto.FLOAT) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def output(self, name: str, value: str, shape: Shape) -> None:
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))

    def constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        name = f"constant_{len(self._graph.initializer)}"
        narrowed = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._graph.initializer.append(numpy_helper.from_array(narrowed, name))
        return name

    def noise(self, *shape: int) -> np.typing.NDArray[np.float32]:
        return self.random.standard_normal(shape, np.float32)

    def weight(self, *shape: int, scale: float) -> str:
        return self.constant(self.noise(*shape) * scale)

    def node(self, op: str, inputs: Sequence[str], outputs: int, **attributes: Any) -> list[str]:
        name = f"{op}_{len(self._graph.node)}"
        names = [f"{name}_{index}" for index in range(outputs)]
        self._graph.node.append(helper.make_node(op, inputs, names, name, **attributes))
        return names

    def __call__(self, op: str, *inputs: str, **attributes: Any) -> str:
        return self.node(op, inputs, 1, **attributes)[0]

    def record(self, folder: Path, steps: list[Arrays], state: Mapping[str, str] | None = None) -> None:
        """Saves the model and its case. The first step holds the state's initial values too."""
        import onnxruntime

        state = state or {}
        model = helper.make_model(self._graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        onnx.save(model, folder / "model.onnx")
        session = onnxruntime.InferenceSession(folder / "model.onnx")
        names = [output.name for output in self._graph.output]
        carried: Arrays = {}
        outputs = []
        for inputs in steps:
            results = dict(zip(names, session.run(names, carried | inputs)))
            carried = {name: results.pop(source) for name, source in state.items()}
            outputs.append(results)
        write_case(folder, "model.onnx", steps, outputs, state=state)
