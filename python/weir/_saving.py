"""Saving and converting."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

from numpy.typing import ArrayLike

from weir import _native
from weir._options import Names, Path, make_options

#: For inputs and state, by name. None stands for a dimension that stays free.
Shapes: TypeAlias = Mapping[str, Iterable[int | None]]
Constants: TypeAlias = Mapping[str, ArrayLike]


def save_options(
    shapes: Shapes | None, constants: Constants | None, model: _native.Model | None
) -> _native.SaveOptions:
    dims = {name: [-1 if size is None else size for size in shape] for name, shape in (shapes or {}).items()}
    return _native.SaveOptions(dims, dict(constants or {}), model)


def convert(
    source: Path,
    target: Path,
    *,
    signature: str | None = None,
    tags: Names | None = None,
    inputs: Names | None = None,
    outputs: Names | None = None,
    state: Mapping[str, str] | None = None,
    init: Names | None = None,
    low_latency: bool = False,
    shapes: Shapes | None = None,
    constants: Constants | None = None,
) -> dict[str, str]:
    """Saves a model in the format that `target` names: .onnx, .xml, .pb, .pbtxt, or a SavedModel folder.

    `shapes` narrows the shapes of inputs and state, and `constants` fixes inputs' values. The other options
    are those of `load`. Returns the new file's state pairs, as `load` takes them.
    """
    options = make_options(signature, tags, inputs, outputs, state, init, low_latency=low_latency).to_native()
    if not constants:
        return _native.convert(source, target, options, save_options(shapes, None, None))
    model = _native.load(source, options)
    return _native.save(model, target, save_options(shapes, constants, model))
