"""Branches, loops, lists and variables, as TensorFlow's own Python builds them in both of its styles."""

import contextlib

import numpy as np
import pytest
from tf_harness import compare_graph, tf, tf1

from tensorflow.python.framework import function  # isort: skip
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2  # isort: skip
from tensorflow.python.ops import list_ops  # isort: skip

raw = tf.raw_ops
ROWS = np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)


@contextlib.contextmanager
def new_graph(style):
    (tf1.enable_control_flow_v2 if style == "functions" else tf1.disable_control_flow_v2)()
    try:
        with tf.Graph().as_default() as graph:
            yield graph
    finally:
        tf1.enable_control_flow_v2()


def branch(x, n):
    return tf.cond(n > 2, lambda: (x * 2, x[:1]), lambda: (tf.tanh(x), x[1:]))


def nested_branches(x, n):
    inner = lambda: tf.cond(n > 4, lambda: tf.reshape(x, [-1]), lambda: x[0])
    first = tf.cond(n > 0, inner, lambda: tf.zeros([2]))
    return tf.cond(n > 0, lambda: first + 1, lambda: first - 1)


def branch_gradient(x, n):
    return tf.gradients(tf.reduce_sum(tf.cond(n > 2, lambda: tf.tanh(x * x), lambda: x * 3) ** 2), x)


def many_cases(x, n):
    return tf.case([(tf.equal(n, k), lambda k=k: x + k) for k in range(4)], lambda: -x, exclusive=True)


def indexed_case(x, n):
    # A branch with an effect makes the op a Case, not a StatelessCase.
    checked = lambda: tf.debugging.check_numerics(x, "x")
    return [
        tf.switch_case(n - 1, [*(lambda k=k: x * k for k in range(3)), last]) for last in (lambda: x, checked)
    ]


def growing_loop(x, n):
    body = lambda i, rows: (i + 1, tf.concat([rows, rows[-1:] * 2], 0))
    shapes = [tf.TensorShape([]), tf.TensorShape([None, 3])]
    return tf.while_loop(lambda i, _: i < n, body, [0, x], shapes)


def loop_until_small(x, n):
    return tf.while_loop(
        lambda y: tf.reduce_max(tf.abs(y)) > 0.1, lambda y: [y / 2], [x], maximum_iterations=n
    )


def loops_and_branches_nested(x, n):
    def outer(i, y):
        step = lambda j, z: (j + 1, tf.cond(j % 2 > 0, lambda: z + 1, lambda: z * 0.5))
        inner = lambda: tf.while_loop(lambda j, _: j < i, step, [0, y])[1]
        return i + 1, tf.cond(tf.not_equal(i, 2), inner, lambda: -y)

    return tf.while_loop(lambda i, _: i < n, outer, [0, x])


def loop_gradient(x, n):
    _, y = tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, tf.tanh(y * x)), [0, x])
    return tf.gradients(y, x)


def scans(x, n):
    backwards = tf.scan(lambda total, row: total * 0.5 + row, x, reverse=True)
    return backwards, tf.foldl(tf.maximum, x), tf.map_fn(lambda row: tf.map_fn(tf.sin, row), x[: n + 1])


def dynamic_array(x, n):
    array = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False, element_shape=[None, 3])
    _, array = tf.while_loop(lambda i, _: i <= n, lambda i, a: (i + 1, a.write(i, x[:i])), [0, array])
    return array.concat(), array.size()


def array_pieces(x, n):
    pieces = tf.TensorArray(tf.float32, 2, infer_shape=False, clear_after_read=False).split(x, [n, 6 - n])
    order = [5, 0, 3, 1, 4, 2]
    shuffled = tf.TensorArray(tf.float32, 6, clear_after_read=False).scatter(order, x)
    sparse = tf.TensorArray(tf.float32, 6, element_shape=[3]).write(n, x[0])
    return pieces.read(1), shuffled.gather([n, 0]), shuffled.stack(), sparse.stack()


def lists(x, n):
    common = dict(element_dtype=tf.float32)
    rows = list_ops.tensor_list_from_tensor(x, [3])
    shorter, last = list_ops.tensor_list_pop_back(rows, **common)
    pushed = list_ops.tensor_list_push_back(list_ops.empty_tensor_list([3], tf.float32), last)
    placed = raw.TensorListScatter(tensor=x[:2], indices=[n + 1, 0], element_shape=[3])
    sized = list_ops.tensor_list_scatter(x[:1], [n], [3])
    resized = raw.TensorListResize(input_handle=shorter, size=n + 2)
    stacks = [list_ops.tensor_list_stack(items, **common) for items in (pushed, placed, sized, resized)]
    described = list_ops.tensor_list_element_shape(rows, tf.int32), list_ops.tensor_list_length(shorter)
    return stacks, described, raw.TensorListConcat(input_handle=shorter, element_shape=[3], **common)


def optionals(x, n):
    value = raw.OptionalFromValue(components=[x, x[:n]])
    parts = raw.OptionalGetValue(optional=value, output_types=[x.dtype] * 2, output_shapes=[None, None])
    return parts, raw.OptionalHasValue(optional=value), raw.OptionalHasValue(optional=raw.OptionalNone())


def truth_values(x, n):
    return [raw.ToBool(input=value) for value in (x[:n], n, x[0, 0], tf.constant(""), tf.constant("0"))]


def calls(x, n):
    @function.Defun(tf.float32, tf.float32)
    def sum_and_product(a, b):
        return a + b, a * b

    @function.Defun(tf.int32, tf.float32)
    def add_index(index, y):
        return sum_and_product(y, tf.cast(index, tf.float32))[0]

    counted = raw.For(start=n, limit=-2, delta=-2, input=[x], body=add_index)
    return sum_and_product(x, x), counted, tf.function(lambda y: tf.function(tf.square)(y) + 1)(x)


def passing_values_on(x, n):
    passes = [tf.stop_gradient, tf.guarantee_const, lambda y: tf.debugging.check_numerics(y, "bad")]
    passes += [
        lambda y, op=op: op(input=y) for op in (raw.Snapshot, raw.PreventGradient, raw.DebugGradientIdentity)
    ]
    passes += [lambda y: raw.CheckNumericsV2(tensor=y, message="bad"), lambda y: tf1.Print(y, [n], first_n=0)]
    with tf.control_dependencies([tf.Assert(n >= 0, [n]), raw.PrintV2(input=""), raw.ControlTrigger()]):
        results = [apply(x) for apply in passes]
    default = tf1.placeholder_with_default(n + 1, [])
    return (
        results,
        tf.identity_n([x, n]),
        default,
        raw.DeviceIndex(device_names=["GPU", "CPU"]),
        tf.shape(raw.FakeParam(dtype=tf.float32, shape=[2])),
    )


PROGRAMS = [
    branch,
    nested_branches,
    branch_gradient,
    many_cases,
    indexed_case,
    growing_loop,
    loop_until_small,
    loops_and_branches_nested,
    loop_gradient,
    scans,
    dynamic_array,
    array_pieces,
    lists,
    optionals,
    truth_values,
    calls,
    passing_values_on,
]


@pytest.mark.parametrize("count_type", ["int32", "float32"], ids=["specialised", "computed"])
@pytest.mark.parametrize("style", ["frames", "functions"])
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.__name__)
def test_program(program, style, count_type):
    with new_graph(style) as graph:
        x, count = tf1.placeholder(tf.float32, [None, 3]), tf1.placeholder(count_type, [])
        fetches = [tf.identity(result) for result in tf.nest.flatten(program(x, tf.cast(count, tf.int32)))]
    for n in (0, 1, 3, 5):
        compare_graph(graph, {x: ROWS, count: np.asarray(n, count_type)}, fetches)


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.__name__)
def test_frozen_function(program):
    """Freezing turns functions back into frames, Switch and Merge, in other shapes than Python builds."""
    flat = lambda x, count: tf.nest.flatten(program(x, tf.cast(count, tf.int32)))
    traced = tf.function(flat, autograph=False).get_concrete_function(
        tf.TensorSpec([None, 3]), tf.TensorSpec([])
    )
    frozen = convert_variables_to_constants_v2(traced)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(frozen.graph.as_graph_def(), name="")
    for n in (0, 1, 3, 5):
        compare_graph(graph, {"x:0": ROWS, "count:0": np.float32(n)}, frozen.outputs)


@pytest.mark.parametrize("is_resource", [False, True], ids=["reference", "resource"])
@pytest.mark.parametrize("style", ["frames", "functions"])
def test_variable_in_loops_and_branches(style, is_resource):
    if style == "functions" and not is_resource:
        pytest.skip("TensorFlow cannot pass a reference to a function")
    with new_graph(style) as graph:
        n = tf1.placeholder(tf.float32, [])
        total = tf1.Variable([1.0, 2.0], use_resource=is_resource)
        double = tf1.Variable(
            tf.cond(tf1.is_variable_initialized(total), total.value, lambda: tf.ones([2])) * 2
        )

        def body(i):
            change = tf.cond(i > 1, lambda: total.assign_add([i, 1]), lambda: total.assign_sub(double))
            with tf.control_dependencies([change]):
                return [i + 1]

        with tf.control_dependencies(tf.nest.flatten(tf.while_loop(lambda i: i < n, body, [0.0]))):
            result = total.read_value() + 0
    compare_graph(graph, {n: np.float32(5)}, [result], init=[total.initializer, double.initializer], steps=3)


def test_batch_function():
    with tf.Graph().as_default() as graph:
        x = tf1.placeholder(tf.float32, [None, 3])
        y = tf.nondifferentiable_batch_function(1, 6, 100, autograph=False)(tf.tanh)(x)
    compare_graph(graph, {x: ROWS}, [y])


def test_reference_as_a_loop_variable():
    with new_graph("frames") as graph:
        count = tf1.Variable(0, use_resource=False)
        reference = count.op.outputs[0]
        body = lambda i, count: (i + 1, tf1.assign_add(count, i))
        result = tf.while_loop(lambda i, _: i < 6, body, [0, reference])[1] + 0
    assert "RefMerge" in {node.type for node in graph.get_operations()}
    compare_graph(graph, {}, [result], init=[count.initializer], steps=2)


def test_ops_of_old_files():
    """TensorFlow runs these only in a graph that says that it is old."""
    graph = tf.Graph()
    with graph.as_default():
        tf.import_graph_def(tf1.GraphDef(versions=dict(producer=12)))
        x = raw.PlaceholderV2(dtype=tf.float32, shape=[6, 3])
        floats = dict(dtype=tf.float32)
        rows, pieces = (raw.TensorArrayV2(size=size, clear_after_read=False, **floats) for size in (7, 2))
        flow = raw.TensorArrayScatterV2(handle=rows, indices=[5, 4, 3, 2, 1, 0], value=x, flow_in=0.0)
        flow = raw.TensorArrayWriteV2(handle=rows, index=6, value=-x[0], flow_in=flow)
        flow = raw.TensorArraySplitV2(handle=pieces, value=x, lengths=[2, 4], flow_in=flow)
        stack, new_stack = raw.Stack(elem_type=tf.float32), raw.StackV2(max_size=-1, elem_type=tf.float32)
        with tf.control_dependencies([raw.StackPush(handle=stack, elem=x)]):
            popped = raw.StackPop(handle=stack, elem_type=tf.float32)
        results = [
            popped,
            raw.TensorArraySizeV2(handle=rows, flow_in=flow),
            raw.TensorArrayGatherV2(handle=rows, indices=[6, 1], flow_in=flow, **floats),
            raw.TensorArrayReadV2(handle=pieces, index=1, flow_in=flow, **floats),
            *raw.TensorArrayConcatV2(handle=pieces, flow_in=flow, **floats),
        ]
        with tf.control_dependencies(results):
            closed = [raw.TensorArrayCloseV2(handle=rows), raw.StackClose(handle=stack)]
            closed += [
                raw.StackCloseV2(handle=new_stack),
                raw.TensorArrayCloseV3(handle=raw.TensorArrayV3(size=1, **floats)[0]),
            ]
        constant = tf.constant([1, 2]).op.node_def.attr
        with tf.control_dependencies(closed):
            results += graph.create_op("HostConst", [], [tf.int32], attrs=dict(constant)).outputs
    compare_graph(graph, {x: ROWS}, results)


def test_rarer_variable_ops():
    with tf.Graph().as_default() as graph:
        old = raw.Variable(shape=[], dtype=tf.int32)
        new = tf1.Variable(3, use_resource=True)
        scratch = raw.TemporaryVariable(shape=[2], dtype=tf.float32, var_name="scratch")
        scratch = raw.AssignAdd(ref=raw.Assign(ref=scratch, value=[1.0, 2.0]), value=[3.0, 4.0])
        doomed = tf1.Variable(1.0, use_resource=True)
        with tf.control_dependencies([raw.DestroyResourceOp(resource=doomed.handle)]):
            survives = raw.VarIsInitializedOp(resource=doomed.handle)
        with tf.control_dependencies([raw.DisableCopyOnRead(resource=new.handle)]):
            shape = raw.VariableShape(input=new.handle)
        fetches = [
            raw.CountUpTo(ref=raw.RefIdentity(input=old), limit=9),
            raw.ResourceCountUpTo(resource=new.handle, limit=9, T=tf.int32),
            raw.DestroyTemporaryVariable(ref=scratch, var_name="scratch"),
            shape,
            survives,
        ]
        init = [raw.Assign(ref=old, value=1).op, new.initializer, doomed.initializer]
    compare_graph(graph, {}, fetches, init=init, steps=2)
