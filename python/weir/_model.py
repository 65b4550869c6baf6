from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from numpy.typing import ArrayLike, NDArray

from weir import _native
from weir._error import Error, ErrorCode
from weir._options import Names, Path, Port, make_options, ports

Inputs: TypeAlias = Mapping[str, ArrayLike]
#: A value of type "list" is a Python list of arrays.
Outputs: TypeAlias = dict[str, NDArray[Any]]


def load(
    path: Path,
    signature: str | None = None,
    inputs: Names | None = None,
    outputs: Names | None = None,
    state: Mapping[str, str] | None = None,
    init: Names | None = None,
    threads: int = 1,
    *,
    tags: Names | None = None,
    disabled_rewrites: Names | None = None,
) -> "Model":
    """Reads a TensorFlow, ONNX or OpenVINO model.

    Args:
        path: A model file or a SavedModel folder.
        signature: Of a SavedModel. The default is the only one, or "serving_default".
        inputs: Signature keys where there is a signature, else tensor names, inner ones included.
        outputs: Likewise. Only the ops that these need have to be supported.
        state: Maps an input to the output that feeds it at the next step. It starts at zero.
        init: Nodes to run once, in order, before any stream opens.
        threads: How many threads may share one large kernel. With 1, no thread starts.
        tags: Chooses among MetaGraphs. The default is the only one, or the one that serves.
        disabled_rewrites: Names from `rewrite_names()`, or "all".
    """
    options = make_options(signature, tags, inputs, outputs, state, init, threads, disabled_rewrites)
    return Model(_native.load(path, options.to_native()))


class Model:
    """Weights and compiled plans, which any number of streams and threads share. `load` makes one."""

    def __init__(self, native: _native.Model) -> None:
        self._native = native
        #: What each step is fed. State pairs are not among them.
        self.inputs: tuple[Port, ...] = ports(native.inputs())
        self.outputs: tuple[Port, ...] = ports(native.outputs())
        #: The variables that each stream has its own copy of.
        self.state: tuple[Port, ...] = ports(native.state())

    def stream(self) -> "Stream":
        """A new stream in the initial state."""
        return Stream(self)

    def __repr__(self) -> str:
        inputs, outputs, state = ([port.name for port in p] for p in (self.inputs, self.outputs, self.state))
        return f"<weir.Model inputs={inputs} outputs={outputs} state={state}>"


class Stream:
    """One caller's state. A call that raises leaves the state as it was. Threads take turns on a stream."""

    __slots__ = ("__weakref__", "_native", "model")

    def __init__(self, model: Model) -> None:
        self.model = model
        self._native = _native.Stream(model._native)

    def step(self, inputs: Inputs | None = None) -> Outputs:
        """Runs one step, without the GIL, and returns new arrays by name.

        An array must have its input's element type. Python's scalars and lists are converted.
        """
        return self._native.step(inputs if type(inputs) is dict else _as_dict(inputs))

    @property
    def state(self) -> "State":
        """The variables by name, to read or write."""
        return State(self)

    def reset(self) -> None:
        """Returns every variable to its initial value."""
        self._native.reset()


def _as_dict(inputs: Inputs | None) -> dict[str, ArrayLike]:
    if inputs is not None and not isinstance(inputs, Mapping):
        raise TypeError(f"inputs must map names to arrays, but got {type(inputs).__name__}")
    return dict(inputs or {})


class _UnknownVariableError(Error, KeyError):
    """A `KeyError` too, as users of any mapping expect."""

    __str__ = Error.__str__


class State(Mapping[str, NDArray[Any]]):
    """A live view of a stream's variables. Reading gives a copy, or None before there is a value."""

    def __init__(self, stream: Stream) -> None:
        self._native = stream._native
        self._names = [port.name for port in stream.model.state]

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._native.state(self._known(name))

    def __setitem__(self, name: str, value: ArrayLike) -> None:
        self._native.set_state(self._known(name), value)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<weir.State {self._names}>"

    def _known(self, name: str) -> str:
        if name not in self._names:
            message = f"there is no variable {name!r}: the state is {self._names}"
            raise _UnknownVariableError(message, ErrorCode.NOT_FOUND)
        return name
