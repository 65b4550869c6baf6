"""What loading and inspecting share."""

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

from weir import _native

Path: TypeAlias = str | os.PathLike[str]
#: One name, or several.
Names: TypeAlias = str | Iterable[str]


class Port(NamedTuple):
    """An input, output or variable, with what the file declares of it."""

    name: str
    #: NumPy's name for the type, or "string" or "list".
    dtype: str
    #: None stands for an unknown dimension, or for an unknown rank.
    shape: tuple[int | None, ...] | None


def ports(descriptions: Iterable["_native.PortFields"]) -> tuple[Port, ...]:
    return tuple(map(Port._make, descriptions))


def _listed(names: Names | None) -> list[str]:
    if names is None:
        return []
    return [names] if isinstance(names, str) else list(names)


class Options(NamedTuple):
    """The arguments of `load`, as plain values that pickle."""

    signature: str | None
    tags: list[str]
    inputs: list[str] | None
    outputs: list[str] | None
    state: list[tuple[str, str]]
    init: list[str]
    threads: int
    disabled_rewrites: list[str]
    half_weights: bool
    low_latency: bool

    def to_native(self) -> _native.LoadOptions:
        return _native.LoadOptions(*self)


def make_options(
    signature: str | None,
    tags: Names | None,
    inputs: Names | None,
    outputs: Names | None,
    state: Mapping[str, str] | None,
    init: Names | None = None,
    threads: int = 1,
    disabled_rewrites: Names | None = None,
    half_weights: bool = False,
    low_latency: bool = False,
) -> Options:
    return Options(
        signature,
        _listed(tags),
        None if inputs is None else _listed(inputs),
        None if outputs is None else _listed(outputs),
        list(dict(state or {}).items()),
        _listed(init),
        threads,
        _listed(disabled_rewrites),
        half_weights,
        low_latency,
    )
