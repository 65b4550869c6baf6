"""Shapes, slices, joins, gathers, scatters, segments and searches."""

import numpy as np
import pytest
from tf_harness import (
    COMPLEX,
    INDICES,
    WIDE_FLOATS,
    Parameter,
    Row,
    Variable,
    check_row,
    each,
    rows,
    run_weir,
    tf,
    tf1,
)


def anything(name, **attributes):
    return lambda draw: {name: draw.tensor(draw.shape()), **attributes}


def shape_query(draw):
    return dict(input=draw.tensor(draw.shape()), out_type=draw.index_type)


def two_shapes(draw):
    shape = draw.shape()
    return {name: draw.index(draw.broadcastable(shape), draw.dtype) for name in ("s0", "s1")}


def reshape(draw):
    x = draw.tensor(draw.shape())
    shape = [*draw.rng.permutation(x.shape), *[1] * draw.integer(0, 1)]
    if shape and draw.chance(0.7):
        shape[draw.axis(len(shape))] = -1
    return dict(tensor=x, shape=draw.index(shape))


def expand_dims(draw):
    x = draw.tensor(draw.shape())
    return dict(input=x, axis=draw.index(draw.axis(x.ndim + 1)))


def squeeze(draw):
    shape = [draw.choice([1, size]) for size in draw.shape()]
    return dict(input=draw.tensor(shape), axis=[axis for axis in draw.axes(len(shape)) if shape[axis] == 1])


def ensure_shape(draw):
    x = draw.tensor(draw.shape())
    return dict(input=x, shape=[draw.choice([size, None]) for size in x.shape])


def broadcast_to(draw):
    shape = draw.shape()
    return dict(input=draw.tensor(draw.broadcastable(shape)), shape=draw.index(shape))


def arithmetic_range(draw):
    start, delta = draw.tensor([], None, -9, 9), draw.tensor([], None, 0.3, 3)
    limit = np.asarray(start + draw.tensor([], None, 0, 20))
    if draw.chance():
        return dict(start=limit, limit=start, delta=-delta)
    return dict(start=start, limit=limit, delta=delta)


def one_hot(draw):
    indices = draw.tensor(draw.shape(0, 3), draw.choice(["int32", "int64", "uint8"]), -1, 5)
    values = dict(on_value=draw.tensor([]), off_value=draw.tensor([]))
    return dict(values, indices=indices, depth=draw.integer(0, 5), axis=draw.integer(-1, indices.ndim))


def resized(shape, axis, size):
    shape = list(shape)
    shape[axis] = size
    return shape


def shapes_to_join(draw):
    shape = draw.shape(1)
    axis = draw.axis(len(shape))
    return [resized(shape, axis, draw.integer(0, 4)) for _ in range(draw.integer(2, 4))], axis


def concat(axis_name):
    def arguments(draw):
        shapes, axis = shapes_to_join(draw)
        return {"values": [draw.tensor(shape) for shape in shapes], axis_name: axis}

    return arguments


def concat_offset(draw):
    shapes, axis = shapes_to_join(draw)
    return dict(concat_dim=axis, shape=shapes)


def parallel_concat(draw):
    count, shape = draw.integer(1, 3), draw.shape(0, 3, empty=False)
    return dict(values=[draw.tensor([1, *shape]) for _ in range(count)], shape=[count, *shape])


def pack(draw):
    shape = draw.shape(0, 3)
    return dict(
        values=[draw.tensor(shape) for _ in range(draw.integer(1, 4))], axis=draw.axis(len(shape) + 1)
    )


def unpack(draw):
    shape = draw.shape(1)
    axis, count = draw.axis(len(shape)), draw.integer(1, 4)
    return dict(value=draw.tensor(resized(shape, axis, count)), num=count, axis=axis)


def split(draw):
    shape = draw.shape(1)
    axis, count = draw.axis(len(shape)), draw.integer(1, 4)
    return dict(axis=axis, value=draw.tensor(resized(shape, axis, shape[axis] * count)), num_split=count)


def split_by_sizes(draw):
    shape, sizes = draw.shape(1), draw.integers(draw.integer(1, 4), 0, 3)
    axis = draw.axis(len(shape))
    x = draw.tensor(resized(shape, axis, sum(sizes)))
    if draw.chance():
        sizes[draw.axis(len(sizes))] = -1
    return dict(value=x, size_splits=draw.index(sizes), axis=axis, num_split=len(sizes))


def with_parameters(data, min_rank=0, **parameters):
    """One tensor, and index parameters that depend on its shape."""

    def arguments(draw):
        x = draw.tensor(draw.shape(min_rank))
        return {data: x} | {name: draw.index(make(draw, x.shape)) for name, make in parameters.items()}

    return arguments


def reverse_flagged(draw):
    x = draw.tensor(draw.shape())
    return dict(tensor=x, dims=Parameter(draw.tensor([x.ndim], "bool")))


def reverse_sequence(draw):
    x = draw.tensor(draw.shape(2))
    time, batch = map(int, draw.rng.permutation(x.ndim)[:2])
    lengths = draw.indices([x.shape[batch]], x.shape[time] + 1)
    return dict(input=x, seq_lengths=lengths, seq_dim=time, batch_dim=batch)


def roll(draw):
    x, count = draw.tensor(draw.shape(1)), draw.integer(1, 3)
    axes = draw.integers(count, -x.ndim, x.ndim - 1)
    return dict(input=x, shift=draw.index(draw.integers(count, -9, 9)), axis=draw.index(axes))


pad = with_parameters("input", paddings=lambda draw, shape: draw.indices([len(shape), 2], 3))


def mirror_pad(draw):
    x, mode = draw.tensor(draw.shape()), draw.choice(["REFLECT", "SYMMETRIC"])
    limits = np.reshape(x.shape, [-1, 1]) + (mode == "SYMMETRIC")
    return dict(input=x, paddings=draw.index(draw.indices([x.ndim, 2], limits)), mode=mode)


def slice_by_size(draw):
    x = draw.tensor(draw.shape())
    begin = [draw.integer(0, size // 2) for size in x.shape]
    sizes = [draw.integer(-1, size - start) for size, start in zip(x.shape, begin)]
    return dict(input=x, begin=draw.index(begin), size=draw.index(sizes))


def python_index(draw, shape):
    """What could stand between the brackets of `x[...]`."""

    def entry(size):
        if size and draw.chance(0.25):
            return draw.axis(size)
        bound = lambda: None if draw.chance() else draw.integer(-size - 2, size + 2)
        return slice(bound(), bound(), draw.choice([1, 1, 1, 2, 3, -1, -2]))

    index = [entry(size) for size in shape]
    first = draw.integer(0, len(index))
    if draw.chance():
        index[first : draw.integer(first, len(index))] = [...]
    elif draw.chance():
        del index[first:]
    for _ in range(draw.choice([0, 0, 1, 2])):
        index.insert(draw.integer(0, len(index)), None)
    return tuple(index)


def strided(operands):
    """`operands` takes the whole tensor and one shaped like the slice."""

    def arguments(draw):
        x = draw.tensor(draw.shape())
        index = python_index(draw, x.shape)
        mask = lambda test: sum(1 << place for place, entry in enumerate(index) if test(entry))
        spans = [e if isinstance(e, slice) else slice(e if isinstance(e, int) else 7, 1, 1) for e in index]
        return dict(
            operands(draw, x, draw.tensor(np.zeros(x.shape)[index].shape)),
            begin=draw.index([span.start or 0 for span in spans]),
            end=draw.index([span.stop or 0 for span in spans]),
            strides=draw.index([span.step for span in spans]),
            begin_mask=mask(lambda entry: isinstance(entry, slice) and entry.start is None),
            end_mask=mask(lambda entry: isinstance(entry, slice) and entry.stop is None),
            ellipsis_mask=mask(lambda entry: entry is ...),
            new_axis_mask=mask(lambda entry: entry is None),
            shrink_axis_mask=mask(lambda entry: isinstance(entry, int)),
        )

    return arguments


def gather_rows(draw):
    x = draw.tensor(draw.shape(1))
    return dict(params=x, indices=draw.indices(draw.shape(0, 2), len(x) + draw.chance(0.1)))


def gather_batched(draw):
    x = draw.tensor(draw.shape(1))
    axis = draw.axis(x.ndim)
    batch_dims = draw.integer(0, axis % x.ndim)
    indices = draw.indices([*x.shape[:batch_dims], *draw.shape(0, 2)], x.shape[axis])
    return dict(params=x, indices=indices, axis=draw.index(axis), batch_dims=batch_dims)


def resource_gather(draw):
    x = draw.tensor(draw.shape(1, empty=False))
    batch_dims = draw.integer(0, x.ndim - 1)
    indices = draw.indices([*x.shape[:batch_dims], *draw.shape(0, 2)], x.shape[batch_dims])
    return dict(resource=Variable(x), indices=indices, dtype=draw.dtype, batch_dims=batch_dims)


def addresses(draw, shape, may_ignore=True):
    """Rows of indices into `shape`, with the policy for those that are out of range."""
    depth = draw.integer(1, len(shape))
    indices = draw.indices([*draw.shape(1, 2), depth], shape[:depth])
    if may_ignore and draw.chance(0.3):
        return dict(indices=indices + draw.integer(-1, 1), bad_indices_policy="IGNORE")
    return dict(indices=indices)


def gather_nd(draw):
    x = draw.tensor(draw.shape(1))
    return dict(addresses(draw, x.shape), params=x)


def resource_gather_nd(draw):
    x = draw.tensor(draw.shape(1))
    return dict(addresses(draw, x.shape, may_ignore=False), resource=Variable(x), dtype=draw.dtype)


def scatter_nd(target, wrap=lambda draw, x: x):
    def arguments(draw):
        x = draw.tensor(draw.shape(1, 3))
        chosen = addresses(draw, x.shape)
        *outer, depth = chosen["indices"].shape
        return chosen | {
            target: wrap(draw, x),
            "updates": draw.tensor([*outer, *x.shape[depth:]], None, -2, 2),
        }

    return arguments


def scatter_rows(target):
    def arguments(draw):
        x = draw.tensor(draw.shape(1, 3), None, -50, 50)
        indices = draw.indices(draw.integers(draw.integer(0, 2), 0, 2), len(x))
        updates = draw.tensor([] if draw.chance(0.2) else indices.shape + x.shape[1:], None, 1, 2)
        return {target: Variable(x), "indices": indices, "updates": updates}

    return arguments


def update_rows(draw):
    x = draw.tensor(draw.shape(1, 3, empty=False))
    chosen = draw.indices([draw.integer(0, 3)], len(x), "int32")
    return dict(x=x, i=chosen, v=draw.tensor(chosen.shape + x.shape[1:]))


def between_formats(operand):
    def arguments(draw):
        source = draw.choice(["NHWC", "NCHW", "NDHWC"])
        target = "".join(draw.rng.permutation(list(source)))
        return dict(x=operand(draw, len(source)), src_format=source, dst_format=target)

    return arguments


def greedy_decoding(draw):
    time, batch, classes = draw.integers(3, 1, 6)
    return dict(
        inputs=draw.tensor([time, batch, classes]),
        sequence_length=draw.indices([batch], time + 1, "int32"),
        merge_repeated=draw.chance(),
        blank_index=draw.axis(classes),
    )


def sorted_segments(draw):
    x = draw.tensor([draw.integer(0, 7), *draw.shape(0, 2)], None, -2, 2)
    return dict(data=x, segment_ids=np.sort(draw.indices([len(x)], 5)))


def unsorted_segments(draw):
    x, count = draw.tensor(draw.integers(draw.integer(1, 3), 0, 4), None, -2, 2), draw.integer(1, 6)
    ids = draw.indices(x.shape[: draw.integer(1, x.ndim)], count + 1) - 1
    return dict(data=x, segment_ids=ids, num_segments=draw.index(count))


def partition(draw):
    x, count = draw.tensor(draw.shape()), draw.integer(1, 4)
    parts = draw.indices(x.shape[: draw.integer(0, x.ndim)], count, "int32")
    return dict(data=x, partitions=parts, num_partitions=count)


def stitch(draw):
    order, inner = draw.rng.permutation(9).astype(np.int32), draw.shape(0, 2)
    indices = [order[0], order[1:5].reshape(2, 2), order[5:], order[:0]]
    return dict(indices=indices, data=[draw.tensor([*part.shape, *inner]) for part in indices])


def bincount(draw):
    numbers = draw.indices(draw.shape(0, 2), 7, "int32")
    return dict(arr=numbers, size=draw.integer(0, 8), weights=draw.tensor(draw.choice([numbers.shape, [0]])))


def dense_bincount(draw):
    numbers, weighted = draw.indices(draw.shape(1, 2), 7), draw.chance()
    weights = draw.tensor(numbers.shape if weighted else [0])
    binary = not weighted and draw.chance()
    return dict(input=numbers, size=draw.index(draw.integer(1, 8)), weights=weights, binary_output=binary)


def histogram(draw):
    limits = np.stack([draw.tensor([], None, 0, 5), draw.tensor([], None, 10, 30)])
    values = draw.tensor(draw.shape(), None, -10, 40)
    return dict(values=values, value_range=limits, nbins=draw.integer(1, 7), dtype=draw.index_type)


def top_k(draw):
    x = draw.tensor(draw.shape(1))
    return dict(input=x, k=draw.integer(0, x.shape[-1]))


def nth_element(draw):
    x = draw.tensor(draw.shape(1, empty=False))
    return dict(input=x, n=draw.integer(0, x.shape[-1] - 1), reverse=draw.chance())


def in_top_k(wrap):
    def arguments(draw):
        scores = draw.tensor(draw.shape(2, 2), "float32", special=draw.chance(0.3)).round()
        targets = draw.indices([len(scores)], scores.shape[1] + 1)
        return dict(predictions=scores, targets=targets, k=wrap(draw, draw.integer(0, 4)))

    return arguments


def bound(draw):
    count, length = draw.shape(2, 2)
    ascending = np.sort(draw.tensor([count, length], "int32", 0, 9)).astype(draw.tensor([]).dtype)
    values = draw.tensor([count, draw.integer(1, 6)], "int32", 0, 9).astype(ascending.dtype)
    return dict(sorted_inputs=ascending, values=values, out_type=draw.index_type)


def unravel(draw):
    dims = draw.shape(1, empty=False)
    return dict(indices=draw.indices(draw.shape(0, 1), np.prod(dims)), dims=draw.index(dims))


def with_repeats(draw, shape):
    return draw.tensor([4], special=True)[draw.indices(shape, 4)]


def unique(draw):
    return dict(x=with_repeats(draw, [draw.integer(0, 12)]), out_idx=draw.index_type)


def unique_slices(draw):
    x = draw.tensor([2])[draw.indices(draw.integers(draw.integer(1, 3), 1, 4), 2)]
    return dict(x=x, axis=draw.index([draw.axis(x.ndim)]), out_idx=draw.index_type)


def list_difference(draw):
    pool = draw.tensor([6])
    x, y = (pool[draw.indices([draw.integer(0, 8)], 6)] for _ in range(2))
    return dict(x=x, y=y, out_idx=draw.index_type)


def set_operation(draw):
    outer = draw.integers(draw.integer(1, 2), 1, 3)
    sets = {name: draw.tensor([*outer, draw.integer(1, 5)]) for name in ("set1", "set2")}
    return dict(sets, set_operation=draw.choice(["a-b", "b-a", "intersection", "union"]))


as_variable = lambda draw, x: Variable(x)
UPDATES = ["Update", "Add", "Sub", "Max", "Min"]
SEGMENT_REDUCTIONS = ["Sum", "Prod", "Max", "Min"]

ROWS = [
    *rows("Shape Size", shape_query),
    Row("ShapeN", lambda draw: dict(input=[draw.tensor(draw.shape()) for _ in range(3)])),
    Row("Rank", anything("input")),
    *rows("BroadcastArgs BroadcastGradientArgs", two_shapes, types=INDICES),
    Row("ConcatOffset", concat_offset, INDICES),
    Row("EnsureShape", ensure_shape),
    Row("Reshape", reshape),
    Row("ExpandDims", expand_dims),
    Row("Squeeze", squeeze),
    Row("BroadcastTo", broadcast_to),
    Row("Fill", lambda draw: dict(dims=draw.index(draw.shape()), value=draw.tensor([]))),
    Row("Empty", lambda draw: dict(shape=draw.shape(), dtype=draw.dtype, init=True), type_attribute="dtype"),
    *rows("ZerosLike OnesLike DeepCopy", anything("x")),
    Row("Range", arithmetic_range, type_attribute="Tidx"),
    Row("LinSpace", lambda draw: dict(start=draw.tensor([]), stop=draw.tensor([]), num=draw.integer(1, 9))),
    Row("OneHot", one_hot),
    Row("Concat", concat("concat_dim")),
    Row("ConcatV2", concat("axis")),
    Row("ParallelConcat", parallel_concat, ("float32", "float64", "int32", "int64")),
    Row("Pack", pack),
    Row("Unpack", unpack),
    Row("Split", split),
    Row("SplitV", split_by_sizes),
    Row("Tile", with_parameters("input", multiples=lambda draw, shape: draw.integers(len(shape), 0, 3))),
    *rows(
        "Transpose ConjugateTranspose",
        with_parameters("x", perm=lambda draw, shape: draw.rng.permutation(len(shape))),
    ),
    Row(
        "InvertPermutation", lambda draw: dict(x=draw.rng.permutation(draw.integer(0, 7)).astype(draw.dtype))
    ),
    Row("Reverse", reverse_flagged),
    Row("ReverseV2", with_parameters("tensor", axis=lambda draw, shape: draw.axes(len(shape)))),
    Row("ReverseSequence", reverse_sequence),
    Row("Roll", roll),
    Row("DataFormatDimMap", between_formats(lambda draw, rank: draw.tensor([5], None, -rank, rank - 1))),
    Row(
        "DataFormatVecPermute",
        between_formats(lambda draw, rank: draw.tensor([rank - 2 * draw.chance(), *[2] * draw.chance()])),
    ),
    Row("Pad", pad),
    Row("PadV2", lambda draw: dict(pad(draw), constant_values=draw.tensor([]))),
    Row("MirrorPad", mirror_pad),
    Row("Slice", slice_by_size),
    *(Row("StridedSlice", strided(lambda draw, x, part: dict(input=x)), label=label) for label in "abcd"),
    Row("StridedSliceGrad", strided(lambda draw, x, part: dict(shape=draw.index(x.shape), dy=part))),
    Row("TensorStridedSliceUpdate", strided(lambda draw, x, part: dict(input=x, value=part))),
    *rows(
        "StridedSliceAssign ResourceStridedSliceAssign",
        strided(lambda draw, x, part: dict(ref=Variable(x), value=part)),
    ),
    Row("Gather", gather_rows, type_attribute="Tparams"),
    Row("GatherV2", gather_batched, type_attribute="Tparams"),
    Row("GatherNd", gather_nd, type_attribute="Tparams"),
    Row("ResourceGather", resource_gather, type_attribute="dtype"),
    Row("ResourceGatherNd", resource_gather_nd, type_attribute="dtype"),
    Row("ScatterNd", scatter_nd("shape", lambda draw, x: draw.index(x.shape)), slack=4),
    Row("ScatterNdNonAliasingAdd", scatter_nd("input"), slack=4),
    *(Row(f"TensorScatter{name}", scatter_nd("tensor"), slack=4) for name in UPDATES),
    *(Row(f"ScatterNd{name}", scatter_nd("ref", as_variable), slack=4) for name in UPDATES),
    *(Row(f"ResourceScatterNd{name}", scatter_nd("ref", as_variable), slack=4) for name in UPDATES),
    *(Row(f"Scatter{name}", scatter_rows("ref")) for name in [*UPDATES, "Mul", "Div"]),
    *(
        Row(f"ResourceScatter{name}", scatter_rows("resource"), type_attribute="dtype")
        for name in [*UPDATES, "Mul", "Div"]
    ),
    *(Row(f"Segment{name}", sorted_segments) for name in [*SEGMENT_REDUCTIONS, "Mean"]),
    *(Row(f"UnsortedSegment{name}", unsorted_segments, slack=2) for name in SEGMENT_REDUCTIONS),
    *rows("InplaceUpdate InplaceAdd InplaceSub", update_rows, types=WIDE_FLOATS + INDICES + COMPLEX),
    Row("DynamicPartition", partition),
    *rows("DynamicStitch ParallelDynamicStitch", stitch),
    Row("Bincount", bincount, slack=4),
    Row("DenseBincount", dense_bincount, slack=4),
    Row("HistogramFixedWidth", histogram),
    Row("TopK", top_k, version=6, reference=tf.raw_ops.TopKV2),
    Row("TopKV2", lambda draw: dict(top_k(draw), index_type=draw.index_type)),
    Row("NthElement", nth_element),
    Row("InTopK", in_top_k(lambda draw, k: k)),
    Row("InTopKV2", in_top_k(lambda draw, k: draw.index(k))),
    Row("CTCGreedyDecoder", greedy_decoding),
    Row("Where", lambda draw: dict(condition=draw.tensor(draw.shape(1), None, -1, 1, special=True))),
    *rows("LowerBound UpperBound", bound),
    Row("Bucketize", anything("input", boundaries=[-2.0, 0.0, 0.0, 1.5, 3.0])),
    Row("UnravelIndex", unravel, INDICES),
    *rows("Unique UniqueWithCounts", unique),
    *rows("UniqueV2 UniqueWithCountsV2", unique_slices),
    Row("ListDiff", list_difference),
    Row("DenseToDenseSetOperation", set_operation),
]


@each(ROWS)
def test_op(row):
    check_row(row)


@pytest.mark.parametrize(
    ("x", "index", "expected"),
    [
        ([[1, 2, 3]], dict(begin=[0, 0], end=[0, 1], begin_mask=1, end_mask=1, shrink_axis_mask=2), [1]),
        ([10], dict(begin=[1], end=[0], end_mask=1), []),
    ],
)
def test_strided_slice_masks_decide_the_shape(x, index, expected):
    with tf.Graph().as_default() as graph:
        result = tf.strided_slice(tf1.placeholder(tf.int32, name="x"), **index)
    [[actual]] = run_weir(graph, {"x:0": np.int32(x)}, [result.name])
    assert actual.shape == (len(expected),)
    assert actual.tolist() == expected
