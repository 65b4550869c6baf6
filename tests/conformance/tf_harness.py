"""Runs one graph in TensorFlow and in Weir, and compares what they give.

A module lists rows, each of which draws the arguments of one `tf.raw_ops` function:

    ROWS = [Row("Tile", lambda draw: dict(input=draw.tensor([2, 3]), multiples=draw.index([2, 1])))]

    @each(ROWS)
    def test_op(row):
        check_row(row)

Among the arguments, a NumPy array is data, a `Parameter` or plain numbers are an input that graphs usually
hold as a constant, a `Variable` is a variable whose last value is compared too, and the rest are attributes.
For a graph of several ops, build it yourself and call `compare_graph`.
"""

import contextlib
import copy
import dataclasses
import enum
import inspect
import os
import tempfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_registry

import weir

tf1 = tf.compat.v1

#: Both can be set in the environment, for a longer or a different search.
TRIALS = int(os.environ.get("WEIR_TRIALS", 20))
SEED = int(os.environ.get("WEIR_SEED", 0))

BOOL = ("bool",)
STRING = ("string",)
INDICES = ("int32", "int64")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
FLOATS = ("float32", "float64", "float16", "bfloat16")
COMPLEX = ("complex64", "complex128")
WIDE_FLOATS = FLOATS[:2]
NUMBERS = FLOATS + INTEGERS + COMPLEX
ALL_TYPES = NUMBERS + BOOL + STRING

#: Relative and absolute. Other types must match exactly.
TOLERANCES = {
    "float16": 4e-3,
    "bfloat16": 3e-2,
    "float32": 1e-5,
    "complex64": 1e-5,
    "float64": 1e-11,
    "complex128": 1e-11,
}

#: The ops of every graph for which TensorFlow gave results and Weir the same.
exercised_ops = set()


class Feeding(enum.Enum):
    """How a row's inputs reach its op."""

    FIXED = "data is fed with known shapes, and parameters are constants"
    UNDECLARED = "everything is fed, with no rank declared"
    COMPUTED = "the shapes of data and the values of parameters are computed during the step"
    CONSTANT = "everything is a constant"


@dataclasses.dataclass
class Parameter:
    value: np.ndarray


@dataclasses.dataclass
class Variable:
    value: np.ndarray


def numpy_type(name):
    return np.dtype({"bfloat16": ml_dtypes.bfloat16, "string": object}.get(name, name))


class Draw:
    """The random choices of one trial, which has one main element type."""

    def __init__(self, seed, dtype):
        self.rng = np.random.default_rng(seed)
        self.dtype = dtype
        self.index_type = self.choice(INDICES)

    def integer(self, low, high):
        """Both ends are included, here and below."""
        return int(self.rng.integers(low, high + 1))

    def integers(self, count, low, high):
        return [self.integer(low, high) for _ in range(count)]

    def chance(self, probability=0.5):
        return bool(self.rng.random() < probability)

    def choice(self, options):
        return options[self.integer(0, len(options) - 1)]

    def shape(self, min_rank=0, max_rank=4, *, empty=True):
        shape = self.integers(self.integer(min_rank, max_rank), 1, 5)
        if shape and self.chance(0.2):
            shape[-1] = self.integer(6, 40)
        if shape and empty and self.chance(0.12):
            shape[self.integer(0, len(shape) - 1)] = 0
        return shape

    def broadcastable(self, shape):
        """A shape that broadcasts to `shape`."""
        kept = shape[self.integer(0, len(shape)) :] if self.chance() else shape
        return [1 if self.chance(0.25) else size for size in kept]

    def axis(self, rank):
        return self.integer(-rank, rank - 1)

    def axes(self, rank):
        """Distinct, in any order, some of them negative."""
        chosen = self.rng.permutation(rank)[: self.integer(0, rank)]
        return [int(axis) - rank * self.chance() for axis in chosen]

    def index(self, values, dtype=None):
        return Parameter(np.asarray(values, dtype or self.index_type))

    def indices(self, shape, limit, dtype=None):
        """Data below `limit`, which may be a list that runs along the last axis."""
        return np.asarray(self.rng.integers(0, np.maximum(limit, 1), shape), dtype or self.index_type)

    def tensor(self, shape, dtype=None, low=-4, high=4, *, special=False):
        """With `special`, some floats are NaN, infinite, zero or whole."""
        dtype = dtype or self.dtype
        if dtype == "string":
            words = np.array([b"", b"a", b"weir", b"two words", "\u00e9t\u00e9".encode()], object)
            return np.asarray(words[self.rng.integers(0, len(words), shape)], object)
        if dtype == "bool":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype in INTEGERS:
            low = max(np.ceil(low), 0) if dtype.startswith("u") else np.ceil(low)
            return np.asarray(self.rng.integers(low, np.floor(high) + 1, shape), dtype)
        values = self.rng.uniform(low, high, shape)
        if dtype in COMPLEX:
            values = values + 1j * self.rng.uniform(low, high, shape)
        elif special:
            unusual = self.rng.choice([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.5, 2.5], shape)
            values = np.where(self.rng.random(shape) < 0.2, unusual, values)
        return np.asarray(values).astype(numpy_type(dtype))


@dataclasses.dataclass
class Row:
    op: str
    arguments: Callable[[Draw], dict]
    #: By default, every type for which TensorFlow has a CPU kernel, by the attribute `type_attribute`.
    types: Sequence[str] | None = None
    type_attribute: str = "T"
    #: Multiplies the tolerance, for an op that sums many terms or that TensorFlow computes roughly.
    slack: float = 1
    #: Replaces the op's outputs by tensors that are well defined, where the outputs are not.
    observe: Callable[[list], list] | None = None
    #: Stands in for the op on TensorFlow's side, where that has no CPU kernel for some attributes.
    reference: Callable | None = None
    #: The last version of GraphDef that has the op, if TensorFlow has retired it.
    version: int | None = None
    #: Tells apart two rows of one op.
    label: str = ""

    def element_types(self):
        if self.types:
            return list(self.types)
        registered = kernels.get_registered_kernels_for_op(self.op).kernel
        implemented = [
            item for kernel in registered if kernel.device_type == "CPU" for item in kernel.constraint
        ]
        types = ALL_TYPES
        for limits in (op_def_registry.get(self.op).attr, implemented):
            lists = [limit.allowed_values.list.type for limit in limits if limit.name == self.type_attribute]
            allowed = {tf.as_dtype(number).name for numbers in lists for number in numbers}
            types = [name for name in types if name in allowed or not allowed]
        return types


def rows(ops, arguments, **options):
    """A row for each of the names in `ops`."""
    return [Row(op, arguments, **options) for op in ops.split()]


def each(table):
    return pytest.mark.parametrize("row", table, ids=lambda row: "-".join(filter(None, [row.op, row.label])))


def run_tensorflow(graph, feeds, fetches, init=(), steps=1):
    """Gives a list of results for each step. The graph runs as written, with no optimiser."""
    config = tf1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf1.OptimizerOptions.L0
    with tf1.Session(graph=graph, config=config) as session:
        for name in init:
            session.run(name)
        # Some ops write to what they are fed.
        return [session.run(fetches, copy.deepcopy(feeds)) for _ in range(steps)]


def run_weir(graph, feeds, fetches, init=(), steps=1):
    """Takes a graph or a GraphDef."""
    graph_def = graph.as_graph_def() if isinstance(graph, tf.Graph) else graph
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "graph.pb"
        path.write_bytes(graph_def.SerializeToString())
        stream = weir.load(path, inputs=list(feeds), outputs=fetches, init=init).stream()
        return [[outputs[name] for name in fetches] for outputs in (stream.step(feeds) for _ in range(steps))]


def assert_same(actual, expected, slack=1, name=""):
    actual = np.asarray(actual)
    expected = np.asarray(expected, object if isinstance(expected, bytes) else None)
    assert actual.shape == expected.shape, f"{name} has shape {actual.shape}, not {expected.shape}"
    if expected.dtype == object:
        assert actual.tolist() == expected.tolist(), name
        return
    assert actual.dtype == expected.dtype, f"{name} has type {actual.dtype}, not {expected.dtype}"
    if expected.dtype.name not in TOLERANCES:
        np.testing.assert_array_equal(actual, expected, err_msg=name)
        return
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    tolerance = TOLERANCES[expected.dtype.name] * slack
    np.testing.assert_allclose(actual.astype(wide), expected.astype(wide), tolerance, tolerance, err_msg=name)


def note_exercised(graph_def):
    """Counts a graph's ops as tested, for a test that compares results in its own way."""
    exercised_ops.update(node.op for node in graph_def.node)
    exercised_ops.update(node.op for function in graph_def.library.function for node in function.node_def)


def _compare_results(graph, expected, feeds, fetches, init, slack):
    for actual_step, expected_step in zip(run_weir(graph, feeds, fetches, init, len(expected)), expected):
        for name, actual, wanted in zip(fetches, actual_step, expected_step):
            assert_same(actual, wanted, slack, name)
    note_exercised(graph.as_graph_def())


def compare_graph(graph, feeds, fetches, *, init=(), steps=1, slack=1):
    """Tensors and nodes may be given as objects or by name."""
    name_of = lambda item: getattr(item, "name", item)
    feeds = {name_of(tensor): value for tensor, value in feeds.items()}
    fetches, init = list(map(name_of, fetches)), list(map(name_of, init))
    _compare_results(graph, run_tensorflow(graph, feeds, fetches, init, steps), feeds, fetches, init, slack)


class _Trial:
    """A graph of one op, with what it takes to run it."""

    def __init__(self, row, function, arguments, feeding):
        self.graph = tf.Graph()
        self.feeds = {}
        self.init = []
        self._feeding = feeding
        self._readers = []
        # The Python functions rename some inputs, but keep them first.
        names = inspect.signature(getattr(tf.raw_ops, row.op)).parameters
        inputs = dict(zip(names, op_def_registry.get(row.op).input_arg))
        with self.graph.as_default():
            if row.version:
                # A graph takes on the version of an older one that it imports.
                tf1.import_graph_def(tf1.GraphDef(versions=dict(producer=row.version)))
            given = {
                name: self._input(value, inputs[name]) if name in inputs else value
                for name, value in arguments.items()
            }
            result = function(**given)
            if isinstance(result, tf.Operation):
                outputs, ran = [], [result]
            else:
                outputs = ran = tf.nest.flatten(result)
            with tf.control_dependencies(ran):
                outputs = outputs + [read() for read in self._readers]
            outputs = row.observe(outputs) if row.observe else outputs
            self.fetches = [tf.identity(output, f"out{index}").name for index, output in enumerate(outputs)]

    def _input(self, value, argument):
        if isinstance(value, list) and (argument.number_attr or argument.type_list_attr):
            return [self._single_input(item, argument) for item in value]
        return self._single_input(value, argument)

    def _single_input(self, value, argument):
        if isinstance(value, Variable):
            return self._variable(value.value, argument.is_ref)
        if isinstance(value, np.ndarray | np.generic):
            return self._data(np.asarray(value))
        if not isinstance(value, Parameter):
            value = Parameter(np.asarray(tf.make_ndarray(tf.make_tensor_proto(value, argument.type or None))))
        if self._feeding in (Feeding.FIXED, Feeding.CONSTANT):
            return tf.constant(value.value)
        if self._feeding is Feeding.COMPUTED and value.value.dtype.name in INDICES:
            return self._computed_integers(value.value)
        return self._fed(value.value, None)

    def _data(self, value):
        if self._feeding is Feeding.CONSTANT:
            return tf.constant(value, tf.as_dtype(value.dtype))
        if self._feeding is Feeding.COMPUTED:
            shape = self._computed_integers(np.array(value.shape, np.int32))
            return tf.reshape(self._fed(value.reshape(-1), [value.size]), shape)
        return self._fed(value, value.shape if self._feeding is Feeding.FIXED else None)

    def _computed_integers(self, value):
        """Weir specialises on the values of integer inputs, but never on floats."""
        return tf.cast(self._fed(value.astype(np.float64), value.shape), value.dtype)

    def _fed(self, value, shape):
        placeholder = tf1.placeholder(tf.as_dtype(value.dtype), shape, f"in{len(self.feeds)}")
        self.feeds[placeholder.name] = value
        return placeholder

    def _variable(self, value, is_reference):
        initial = tf.constant(value, tf.as_dtype(value.dtype))
        declared = dict(dtype=initial.dtype, shape=value.shape, shared_name=f"variable{len(self.init)}")
        if is_reference:
            variable = tf.raw_ops.VariableV2(**declared)
            self.init.append(tf.raw_ops.Assign(ref=variable, value=initial).op.name)
            self._readers.append(lambda: tf.identity(variable))
        else:
            variable = tf.raw_ops.VarHandleOp(**declared)
            self.init.append(tf.raw_ops.AssignVariableOp(resource=variable, value=initial).name)
            self._readers.append(lambda: tf.raw_ops.ReadVariableOp(resource=variable, dtype=initial.dtype))
        return variable


def _run_trial(row, arguments, feeding):
    """Gives TensorFlow's complaint, if it has one. Then Weir may answer or refuse, but must not crash."""
    try:
        trial = oracle = _Trial(row, getattr(tf.raw_ops, row.op), arguments, feeding)
        if row.reference:
            oracle = _Trial(row, row.reference, arguments, feeding)
    except (ValueError, TypeError, tf.errors.OpError) as complaint:
        return complaint
    try:
        expected = run_tensorflow(oracle.graph, oracle.feeds, oracle.fetches, oracle.init)
    except tf.errors.OpError as complaint:
        with contextlib.suppress(weir.Error):
            run_weir(trial.graph, trial.feeds, trial.fetches, trial.init)
        return complaint
    _compare_results(trial.graph, expected, trial.feeds, trial.fetches, trial.init, row.slack)
    return None


def _spoil_array(draw, value):
    if value.dtype.name in INDICES and value.size and draw.chance(0.6):
        extremes = [np.iinfo(np.int64).min, np.iinfo(np.int64).max] if value.dtype == np.int64 else []
        value = value.copy()
        value.flat[draw.integer(0, value.size - 1)] = draw.choice([-99, -2, -1, 0, 1, 99, *extremes])
        return value
    shape = (
        draw.shape(0, 5) if draw.chance() else [max(size + draw.integer(-1, 1), 0) for size in value.shape]
    )
    return np.resize(value, shape)


def _spoil_attribute(draw, attribute):
    number = draw.choice([-(2**63), -99, -1, 0, 1, 5, 99, 2**63 - 1])
    if attribute.HasField("i"):
        attribute.i = number
    elif draw.chance(0.8):
        attribute.list.i[draw.axis(len(attribute.list.i))] = number
    else:
        attribute.list.i.pop()


def _run_spoiled(row, arguments, draw):
    """Spoils one input or attribute. Weir may answer or refuse, but must not crash."""
    try:
        trial = _Trial(row, getattr(tf.raw_ops, row.op), arguments, Feeding.UNDECLARED)
    except (ValueError, TypeError, tf.errors.OpError):
        return
    graph_def, feeds = trial.graph.as_graph_def(), trial.feeds
    attributes = [
        value
        for node in graph_def.node
        for _, value in sorted(node.attr.items())
        if node.op == row.op and (value.HasField("i") or value.list.i)
    ]
    if attributes and draw.chance(0.3):
        _spoil_attribute(draw, draw.choice(attributes))
    elif feeds:
        name = draw.choice(list(feeds))
        feeds[name] = _spoil_array(draw, feeds[name])
    with contextlib.suppress(weir.Error):
        run_weir(graph_def, feeds, trial.fetches, trial.init)


def check_row(row):
    """Tries every element type and every way of feeding, and some arguments that make no sense."""
    types, feedings = row.element_types(), list(Feeding)
    trials = max(TRIALS, len(types))
    complaints = []
    for number in range(trials):
        lap, place = divmod(number, len(types))
        dtype, feeding = types[place], feedings[(lap + place + SEED) % len(feedings)]
        draw = Draw([SEED, zlib.crc32((row.op + row.label).encode()), number], dtype)
        arguments = row.arguments(draw)
        if number % 2:
            _run_spoiled(row, arguments, draw)
        try:
            complaints += filter(None, [_run_trial(row, arguments, feeding)])
        except (AssertionError, weir.Error) as error:
            with np.printoptions(threshold=24, edgeitems=2):
                pytest.fail(f"{dtype}, where {feeding.value}: {error}\n{arguments}", pytrace=False)
    assert len(complaints) <= trials * 2 / 3, f"TensorFlow refused most trials: {complaints[0]}"
