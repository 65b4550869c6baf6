from collections.abc import Mapping
from typing import NamedTuple

from weir import _native
from weir._options import Names, Path, Port, make_options, ports


class Signature(NamedTuple):
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]


class Summary(NamedTuple):
    """What a file holds, whether or not Weir can run it."""

    format: str
    signatures: dict[str, Signature]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    state: tuple[Port, ...]
    #: Inputs and outputs that look like state, in the form that `load` takes as `state`.
    likely_state: dict[str, str]
    weight_count: int
    weight_bytes: int
    #: How many nodes of each op the outputs need.
    ops: dict[str, int]
    #: Each op that Weir lacks, with one node that uses it.
    unsupported: dict[str, str]


def inspect(
    path: Path,
    signature: str | None = None,
    inputs: Names | None = None,
    outputs: Names | None = None,
    state: Mapping[str, str] | None = None,
    *,
    tags: Names | None = None,
) -> Summary:
    """Describes the model that `load` would give with the same arguments."""
    fields = _native.inspect(path, make_options(signature, tags, inputs, outputs, state).to_native())
    for field in ("inputs", "outputs", "state"):
        fields[field] = ports(fields[field])
    fields["signatures"] = {name: Signature(*map(ports, ends)) for name, ends in fields["signatures"].items()}
    return Summary(**fields)
