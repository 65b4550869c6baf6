"""Reading, tracing, control flow and ops of the user's own."""

import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from weir import _native
from weir._error import Error, ErrorCode
from weir._native import Graph, Value
from weir._options import Names, Path, make_options
from weir._vocabulary import function_for

if TYPE_CHECKING:
    from weir._native import Operand

#: In the order of the engine's own.
AGGREGATIONS = ("none", "sum", "mean", "only_first_replica")


class FunctionName(NamedTuple):
    """An attribute that names a function of a file's library."""

    name: str
    attributes: Mapping[str, Any] | None = None


class Type(NamedTuple):
    """An element type and what is known of a shape."""

    dtype: DTypeLike
    #: None stands for an unknown dimension, or for an unknown rank.
    shape: Sequence[int | None] | None = None


def read(path: Path, signature: str | None = None, *, tags: Names | None = None) -> Graph:
    """Reads a TensorFlow, ONNX or OpenVINO model as a graph of that format's own ops."""
    return _native.read(path, make_options(signature, tags, None, None, None).to_native())


def asarray(value: "Operand", dtype: DTypeLike | None = None) -> Value:
    """An array or a number as a `Value`. Python's own floats default to float32."""
    if dtype is None:
        return _native.asarray(value)
    if not isinstance(value, Value | _native.Variable):
        return _native.asarray(np.asarray(value, dtype))
    return _native.apply("astype", (value,), {"dtype": dtype})


def apply(
    op: str,
    inputs: Iterable["Operand | None"] = (),
    attributes: Mapping[str, Any] | None = None,
    *,
    name: str = "",
    version: int = 0,
    output_count: int | None = None,
) -> list[Value]:
    """Applies any op by name: one of Weir's, a registered one, or a format's, such as "onnx.Conv".

    Args:
        name: Of the node, in a graph.
        version: The opset of an ONNX or OpenVINO op. The default is the graph's file's, or the newest.
        output_count: For an op whose signature leaves that open.
    """
    return _native.apply_all(op, tuple(inputs), attributes, name, version, output_count)


def _several(values: Any) -> list[Any]:
    if values is None:
        return []
    return list(values) if isinstance(values, tuple | list) else [values]


def _shaped_like(model: Any, values: Sequence[Value]) -> Any:
    if model is None:
        return None
    return tuple(values) if isinstance(model, tuple | list) else values[0]


def trace(function: Callable[..., Any], inputs: Mapping[str, Any]) -> Graph:
    """Records one call of a function. Variables made outside it are shared with the graph.

    Args:
        function: Takes the inputs in order. It returns a dict of named outputs, one value, which is named
            "output", or several, which are "output_0" and so on.
        inputs: For each name a `Type`, a tuple (dtype, shape), or an example.
    """

    def record(graph: Graph) -> None:
        arguments = []
        for name, given in inputs.items():
            like = Type(*given) if isinstance(given, tuple) else asarray(given)
            arguments.append(graph.input(name, like.dtype, like.shape))
        results = function(*arguments)
        if isinstance(results, tuple | list):
            results = {f"output_{index}": result for index, result in enumerate(results)}
        elif not isinstance(results, Mapping):
            results = {} if results is None else {"output": results}
        for name, result in results.items():
            graph.output(name, result)

    return _native.trace(record)


def cond(predicate: "Operand", then_branch: Callable[[], Any], else_branch: Callable[[], Any]) -> Any:
    """What one branch or the other gives: a value, a tuple of them, or None."""
    given: list[Any] = []

    def flat(branch: Callable[[], Any]) -> list[Any]:
        given.append(branch())
        return _several(given[-1])

    results = _native.cond(predicate, lambda: flat(then_branch), lambda: flat(else_branch))
    return _shaped_like(given[0], results)


def while_loop(condition: Callable[..., Any], body: Callable[..., Any], initial: Any) -> Any:
    """`while condition(*values): values = body(*values)`, from one initial value or a tuple of them."""
    results = _native.while_loop(
        lambda values: condition(*values), lambda values: _several(body(*values)), _several(initial)
    )
    return _shaped_like(initial, results)


def scan(body: Callable[[Any, Any], tuple[Any, Any]], initial: Any, sequences: Any) -> tuple[Any, Any]:
    """Calls `carried, items = body(carried, rows)` for each row. Gives what is carried, and stacked items.

    Each of these is a value, a tuple of values, or None.
    """
    last_items = None

    def trip(carried: list[Value], rows: list[Value]) -> list[Any]:
        nonlocal last_items
        following, last_items = body(_shaped_like(initial, carried), _shaped_like(sequences, rows))
        if len(_several(following)) != len(carried):
            raise Error(
                f"the scan carries {len(carried)} values, but its body gives {len(_several(following))}"
            )
        return _several(following) + _several(last_items)

    results = _native.scan(trip, _several(initial), _several(sequences))
    count = len(_several(initial))
    return _shaped_like(initial, results[:count]), _shaped_like(last_items, results[count:])


def register_op(
    signature: str,
    infer: Callable[..., Any],
    kernel: Callable[..., Any],
    gradient: Callable[..., Any] | None = None,
) -> Callable[..., Any]:
    """Adds an op for the life of the process, and returns a function that applies it.

    Each function takes the attributes as keywords, and returns one result or a list of them.

    Args:
        signature: Such as "clamp(x: T) -> (y: T) {limit: float = 1}". The name may be that of an op which a
            file uses and Weir lacks.
        infer: From each input's `Type` to each output's.
        kernel: From arrays to arrays. It must have no side effects.
        gradient: From three lists (inputs, outputs, and the outputs' gradients) to each input's gradient.
    """

    def types(inputs: list[Any], attributes: dict[str, Any]) -> list[Any]:
        results = infer(*map(Type._make, inputs), **attributes)
        return results if isinstance(results, list) else [results]

    def backward(inputs: Any, outputs: Any, seeds: Any, attributes: dict[str, Any]) -> list[Any]:
        assert gradient is not None
        return _several(gradient(inputs, outputs, seeds, **attributes))

    _native.register_op(
        signature,
        types,
        lambda inputs, attributes: _several(kernel(*inputs, **attributes)),
        None if gradient is None else backward,
    )
    return function_for(signature)


def render_svg(dot: str) -> str:
    try:
        done = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, encoding="utf-8")
    except FileNotFoundError:
        raise Error("drawing needs Graphviz's dot, which is not installed", ErrorCode.NOT_FOUND) from None
    if done.returncode != 0:
        raise Error(f"Graphviz's dot failed: {done.stderr.strip()}", ErrorCode.INTERNAL)
    return done.stdout
