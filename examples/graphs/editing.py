"""Reads the bundled denoiser, looks at it, and gives it a volume control and a meter."""

from pathlib import Path

import numpy as np

import weir

graph = weir.read(Path(__file__).parents[1] / "denoiser/saved_model")
[(input_name, noisy)] = graph.inputs.items()
[(output_name, clean)] = graph.outputs.items()
print(f"{output_name} comes from a {clean.node.op} of '{clean.node.attr('f').name}'")
original = weir.load(graph)

gain = graph.input("gain", "float32", [])
louder = graph.insert(clean, lambda samples: samples * gain)
graph.output("peak", weir.max(abs(louder)))

frame = np.random.default_rng(0).normal(size=[size or 1 for size in noisy.shape or []]).astype(np.float32)
before = original.stream().step({input_name: frame})[output_name]
after = weir.load(graph).stream().step({input_name: frame, "gain": 2.0})
print(
    "twice as loud:",
    np.allclose(after[output_name], 2 * before),
    np.isclose(after["peak"], 2 * abs(before).max()),
)
