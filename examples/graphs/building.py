"""One function, run eagerly and then traced into a model whose streams each keep their own state."""

import numpy as np

import weir


def envelope(frame: weir.Value, level: weir.Variable) -> weir.Value:
    """Follows the loudness of a signal: at once on the way up, slowly on the way down."""
    peak = weir.max(abs(frame))
    return level.assign(weir.maximum(peak, level * 0.5))


frames = np.array([[0.25, -1.0], [0.0, 0.125], [0.0, 0.0]], np.float32)

level = weir.Variable(0.0, name="level")
print("eager:", [float(envelope(weir.asarray(frame), level)) for frame in frames])

graph = weir.trace(lambda frame: envelope(frame, weir.Variable(0.0, name="level")), {"frame": frames[0]})
stream = weir.load(graph).stream()
print("model:", [float(stream.step({"frame": frame})["output"]) for frame in frames])
