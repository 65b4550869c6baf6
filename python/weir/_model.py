import os
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias, overload

from numpy.typing import ArrayLike, NDArray

from weir import _native
from weir._error import Error, ErrorCode
from weir._options import Names, Options, Path, Port, make_options, ports
from weir._saving import Constants, Shapes, save_options

Inputs: TypeAlias = Mapping[str, ArrayLike]
#: A value of type "list" is a Python list of arrays.
Outputs: TypeAlias = dict[str, NDArray[Any]]


def load(
    path: Path | _native.Graph,
    signature: str | None = None,
    inputs: Names | None = None,
    outputs: Names | None = None,
    state: Mapping[str, str] | None = None,
    init: Names | None = None,
    threads: int = 1,
    *,
    tags: Names | None = None,
    low_latency: bool = False,
    disabled_rewrites: Names | None = None,
    half_weights: bool = False,
) -> "Model":
    """Reads a TensorFlow, ONNX or OpenVINO model.

    Args:
        path: A model file, a SavedModel folder, or a `Graph` as it is now.
        signature: Of a SavedModel. The default is the only one, or "serving_default".
        inputs: Signature keys where there is a signature, else tensor names, inner ones included.
        outputs: Likewise. Only the ops that these need have to be supported.
        state: Maps an input to the output that feeds it at the next step. It starts at zero.
        init: Nodes to run once, in order, before any stream opens.
        threads: How many threads may share one large kernel. With 1, no thread starts.
        tags: Chooses among MetaGraphs. The default is the only one, or the one that serves.
        low_latency: Takes a chunk of any length where the file takes a whole sequence, and keeps as state
            what its recurrent layers and loops carry.
        disabled_rewrites: Names from `rewrite_names()`, or "all".
        half_weights: Keeps large weight matrices as f16, which is quicker and less exact.
    """
    options = make_options(
        signature, tags, inputs, outputs, state, init, threads, disabled_rewrites, half_weights, low_latency
    )
    if isinstance(path, _native.Graph):
        return Model(_native.load(path, options.to_native()))
    return _load(path, options, os.urandom(16))


def _load(path: Path, options: Options, identity: bytes) -> "Model":
    model = Model(_native.load(path, options.to_native()))
    model._recipe = (os.path.abspath(path), options, identity)
    _live_models[identity] = model
    return model


class Stacked(Outputs):
    """Outputs with a row for each stream."""

    #: By position, the streams that met an error. Their rows are zero, and their state is as it was.
    errors: dict[int, Error]


class Model:
    """Weights and compiled plans, which any number of streams and threads share. `load` makes one.

    It pickles as its absolute path and options, so the file must be there wherever it is unpickled.
    """

    def __init__(self, native: _native.Model) -> None:
        self._native = native
        self._recipe: tuple[str, Options, bytes] | None = None
        #: What each step is fed. State pairs are not among them.
        self.inputs: tuple[Port, ...] = ports(self._native.inputs())
        self.outputs: tuple[Port, ...] = ports(self._native.outputs())
        #: The variables that each stream has its own copy of.
        self.state: tuple[Port, ...] = ports(self._native.state())

    def stream(self) -> "Stream":
        """A new stream in the initial state."""
        return Stream(self)

    @overload
    def step_many(self, streams: Iterable["Stream"], inputs: Inputs) -> Stacked: ...
    @overload
    def step_many(self, streams: Iterable["Stream"], inputs: Iterable[Inputs]) -> list[Outputs | Error]: ...
    def step_many(
        self, streams: Iterable["Stream"], inputs: Inputs | Iterable[Inputs]
    ) -> Stacked | list[Outputs | Error]:
        """Steps streams of this model together. Each gets what it would get alone, up to rounding.

        With inputs for each stream, returns for each its outputs or the error that it met. With one
        mapping, each array has a row for each stream, and so has each output; an input of its declared
        rank serves all streams.
        """
        natives = [stream._native for stream in streams]
        if not isinstance(inputs, Mapping):
            return _native.step_each(self._native, natives, [_as_dict(each) for each in inputs])
        outputs, errors = _native.step_stacked(self._native, natives, dict(inputs))
        stacked = Stacked(outputs)
        stacked.errors = errors
        return stacked

    @property
    def weights(self) -> Outputs:
        """Copies of the float variables that no step writes, and of the float constants that have an axis."""
        return _native.weights(self._native)

    @property
    def trainable(self) -> list[str]:
        """The weights that training changes by default: the variables, or the constants if there is none."""
        return _native.trainable(self._native)

    def with_weights(self, values: Inputs) -> "Model":
        """A model in which these weights have other values, of the same types and shapes."""
        return Model(_native.with_weights(self._native, dict(values)))

    def gradient(self, of: str | Iterable[str], wrt: str | Iterable[str]) -> "Model":
        """A model that also takes a gradient "d/<name>" for each of `of`, and gives one for each of `wrt`.

        Args:
            of: Outputs, or variables for their next values.
            wrt: Inputs, weights, or variables for their present values.
        """
        results, arguments = ([names] if isinstance(names, str) else list(names) for names in (of, wrt))
        return Model(_native.gradient(self._native, results, arguments))

    def save(
        self, path: Path, *, shapes: Shapes | None = None, constants: Constants | None = None
    ) -> dict[str, str]:
        """Saves the model in the format that `path` names, as `weir.convert` does."""
        return _native.save(self._native, path, save_options(shapes, constants, self._native))

    def __reduce__(self) -> tuple[Any, ...]:
        if self._recipe is None:
            raise TypeError("a model pickles as the path of its file: save this one, and load that")
        return _find_or_load, (*self._recipe, self.stream().snapshot())

    def __repr__(self) -> str:
        inputs, outputs, state = ([port.name for port in p] for p in (self.inputs, self.outputs, self.state))
        return f"<weir.Model inputs={inputs} outputs={outputs} state={state}>"


# Lets streams that were pickled one by one share their model again.
_live_models: "weakref.WeakValueDictionary[bytes, Model]" = weakref.WeakValueDictionary()


def _find_or_load(path: str, options: Options, identity: bytes, snapshot: bytes) -> Model:
    if (model := _live_models.get(identity)) is not None:
        return model
    model = _load(path, options, identity)
    try:
        model.stream().restore(snapshot)  # A snapshot names its model.
    except Error as error:
        del _live_models[identity]
        raise Error(f"{path} is not the model that was pickled", ErrorCode.FAILED_PRECONDITION) from error
    return model


class Stream:
    """One caller's state. A call that raises leaves the state as it was. Threads take turns on a stream."""

    __slots__ = ("__weakref__", "_native", "model")

    def __init__(self, model: Model, _original: _native.Stream | None = None) -> None:
        self.model = model
        self._native = _native.Stream(model._native, _original)

    def step(self, inputs: Inputs | None = None) -> Outputs:
        """Runs one step, without the GIL, and returns new arrays by name.

        An array must have its input's element type. Python's scalars and lists are converted.
        """
        return self._native.step(inputs if type(inputs) is dict else _as_dict(inputs))

    def run(self, inputs: Inputs) -> Outputs:
        """Runs many steps, stacked along the first axis of each input and output, faster than one by one.

        An input of its declared rank, with no such axis, serves all steps.
        """
        return self._native.run(_as_dict(inputs))

    def real_time_obstacle(self, inputs: Inputs | None = None) -> str | None:
        """Why a prepared C++ step on such inputs would allocate, lock or call the system, or None."""
        return self._native.real_time_obstacle(_as_dict(inputs))

    @property
    def state(self) -> "State":
        """The variables by name, to read or write."""
        return State(self)

    def reset(self, name: str | None = None) -> None:
        """Returns every variable, or one, to its initial value."""
        self._native.reset(name)

    def clone(self) -> "Stream":
        """Another stream in the same state."""
        return Stream(self.model, self._native)

    def save(
        self, path: Path, *, shapes: Shapes | None = None, constants: Constants | None = None
    ) -> dict[str, str]:
        """As `Model.save`, but the saved model starts in this stream's present state."""
        return self._native.save(path, save_options(shapes, constants, self.model._native))

    def snapshot(self) -> bytes:
        """The state, which any stream of the same model can restore, on any machine."""
        return self._native.snapshot()

    def restore(self, snapshot: bytes | bytearray | memoryview) -> None:
        """Refuses a damaged snapshot, or another model's."""
        self._native.restore(snapshot if type(snapshot) is bytes else bytes(memoryview(snapshot)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Stream, (self.model,), self.snapshot()

    __setstate__ = restore


def _as_dict(inputs: Inputs | None) -> dict[str, ArrayLike]:
    if type(inputs) is dict:
        return inputs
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
