import os
from typing import Any, TypeAlias

from numpy.typing import ArrayLike, NDArray

PortFields: TypeAlias = tuple[str, str, tuple[int | None, ...] | None]

__version__: str

class LoadOptions:
    def __init__(
        self,
        signature: str | None,
        tags: list[str],
        inputs: list[str] | None,
        outputs: list[str] | None,
        state: list[tuple[str, str]],
        init: list[str],
        threads: int,
        disabled_rewrites: list[str],
    ) -> None: ...

class Model:
    def inputs(self) -> list[PortFields]: ...
    def outputs(self) -> list[PortFields]: ...
    def state(self) -> list[PortFields]: ...

class Stream:
    def __init__(self, model: Model, /) -> None: ...
    def step(self, inputs: dict[str, ArrayLike], /) -> dict[str, NDArray[Any]]: ...
    def state(self, name: str, /) -> NDArray[Any]: ...
    def set_state(self, name: str, value: ArrayLike) -> None: ...
    def reset(self) -> None: ...

def load(path: str | os.PathLike[str], options: LoadOptions, /) -> Model: ...
def inspect(path: str | os.PathLike[str], options: LoadOptions, /) -> dict[str, Any]: ...
def supported_ops() -> dict[str, list[str]]:
    """For each format, the sorted names of the ops that Weir runs."""

def rewrite_names() -> list[str]:
    """The graph rewrites that `load` can disable."""
