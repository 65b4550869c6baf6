"""Sparse and ragged tensors."""

import numpy as np
from tf_harness import Parameter, Row, check_row, each, rows


def sparse(draw, shape=None, *, ordered=True):
    """Coordinates, values and shape."""
    shape = draw.shape(1, 3, empty=False) if shape is None else shape
    coordinates = np.argwhere(draw.rng.random(shape) < draw.choice([0, 0.3, 0.3, 0.7]))
    if not ordered:
        coordinates = draw.rng.permutation(coordinates)
    return coordinates, draw.tensor([len(coordinates)]), np.array(shape, np.int64)


def named(names, values):
    return dict(zip(names.split(), values, strict=True))


def to_dense(draw):
    coordinates, values, shape = sparse(draw)
    if len(shape) == 1 and draw.chance():
        coordinates = coordinates[:, 0]
    return dict(
        sparse_indices=coordinates.astype(draw.index_type),
        output_shape=draw.index(shape),
        sparse_values=draw.choice([values, draw.tensor([])]),
        default_value=draw.tensor([]),
    )


def fill_empty_rows(draw):
    return dict(
        named("indices values dense_shape", sparse(draw, ordered=draw.chance())),
        default_value=draw.tensor([]),
    )


def reshape(draw):
    coordinates, _, shape = sparse(draw)
    new_shape = draw.choice([[-1], [*draw.rng.permutation(shape)], [1, -1, shape[0]]])
    return dict(input_indices=coordinates, input_shape=shape, new_shape=draw.index(new_shape, "int64"))


def concat(draw):
    shape = draw.shape(1, 3, empty=False)
    axis, parts = draw.axis(len(shape)), []
    for _ in range(draw.integer(2, 3)):
        shape[axis] = draw.integer(1, 4)
        parts.append(sparse(draw, shape))
    return dict(named("indices values shapes", map(list, zip(*parts, strict=True))), concat_dim=axis)


def slice_of(draw):
    x = sparse(draw)
    rank = len(x[2])
    bounds = [draw.index(draw.integers(rank, low, high), "int64") for low, high in [(0, 2), (1, 5)]]
    return named("indices values shape start size", [*x, *bounds])


def split(draw):
    x = sparse(draw)
    axis = draw.axis(len(x[2]))
    return dict(
        named("indices values shape", x), split_dim=axis, num_split=draw.integer(1, min(3, x[2][axis]))
    )


def segments(draw):
    data, count = draw.tensor(draw.shape(1, 3, empty=False)), draw.integer(0, 9)
    ids = np.sort(draw.indices([count], 5, draw.choice(["int32", "int64"])))
    return dict(data=data, indices=draw.indices([count], len(data)), segment_ids=ids)


def counted_segments(draw):
    return dict(segments(draw), num_segments=draw.index(draw.integer(5, 7), "int32"))


def dense_add(draw):
    coordinates, values, shape = sparse(draw)
    given = [coordinates.astype(draw.index_type), values, shape.astype(draw.index_type), draw.tensor(shape)]
    return named("a_indices a_values a_shape b", given)


def matmul(draw):
    height, inner, width = draw.integers(3, 1, 5)
    adjoint_a, adjoint_b = draw.chance(), draw.chance()
    a = sparse(draw, [inner, height] if adjoint_a else [height, inner])
    b = draw.tensor([width, inner] if adjoint_b else [inner, width])
    return dict(named("a_indices a_values a_shape", a), b=b, adjoint_a=adjoint_a, adjoint_b=adjoint_b)


def with_dense(draw):
    x = sparse(draw)
    return dict(
        named("sp_indices sp_values sp_shape", x),
        dense=draw.tensor(draw.broadcastable(list(x[2])), None, 1, 4),
    )


def add(draw):
    a = sparse(draw)
    given = [*a, *sparse(draw, a[2]), np.asarray(np.abs(draw.tensor([], None, 0, 2)))]
    return named("a_indices a_values a_shape b_indices b_values b_shape thresh", given)


def reduce(draw):
    x = sparse(draw, ordered=False)
    axes = draw.index(draw.axes(len(x[2])) or [0], "int32")
    return dict(
        named("input_indices input_values input_shape", x), reduction_axes=axes, keep_dims=draw.chance()
    )


def softmax(draw):
    return named("sp_indices sp_values sp_shape", sparse(draw, draw.shape(2, 3, empty=False), ordered=False))


def counting(draw, count):
    weights = draw.tensor([draw.choice([0, count])])
    return dict(
        values=draw.indices([count], 6), size=draw.index(4), weights=weights, binary_output=draw.chance()
    )


def sparse_bincount(draw):
    coordinates, _, shape = sparse(draw, draw.shape(1, 2, empty=False))
    return dict(indices=coordinates, dense_shape=shape, **counting(draw, len(coordinates)))


def nested_splits(draw, depth, dtype):
    """The row splits of each ragged axis."""
    count, nested = draw.integer(1, 4), []
    for _ in range(depth):
        nested.append(np.cumsum([0, *draw.integers(count, 0, 3)]).astype(dtype))
        count = nested[-1][-1]
    return nested


def ragged(draw):
    splits = nested_splits(draw, draw.integer(1, 3), draw.index_type)
    return splits, draw.tensor([splits[-1][-1], *draw.shape(0, 2, empty=False)])


def ragged_bincount(draw):
    [splits] = nested_splits(draw, 1, "int64")
    return dict(splits=splits, **counting(draw, splits[-1]))


def ragged_range(draw):
    shape = lambda: draw.choice([[], [3]])
    deltas = draw.tensor(shape(), None, 1, 3) * draw.choice([1, -1])
    bounds = dict(starts=draw.tensor(shape()), limits=draw.tensor(shape()))
    return dict(**bounds, deltas=np.asarray(deltas), Tsplits=draw.index_type)


def ragged_gather(draw):
    splits, values = ragged(draw)
    indices = draw.indices(draw.shape(1, 3, empty=False), len(splits[0]) - 1)
    return dict(
        params_nested_splits=splits,
        params_dense_values=values,
        indices=indices,
        OUTPUT_RAGGED_RANK=len(splits) + indices.ndim - 1,
    )


def ragged_to_tensor(draw):
    partitions, values = ragged(draw)
    kinds = ["ROW_SPLITS"] * len(partitions)
    sizes = [draw.choice([-1, draw.integer(1, 4)]) for _ in range(len(partitions) + values.ndim)]
    if draw.chance():
        row_ids = [
            np.repeat(np.arange(len(each) - 1), np.diff(each)).astype(each.dtype) for each in partitions
        ]
        kinds = ["FIRST_DIM_SIZE"] + ["VALUE_ROWIDS"] * len(partitions)
        partitions = [np.asarray(len(partitions[0]) - 1, draw.index_type), *row_ids]
    return dict(
        shape=Parameter(np.array(draw.choice([-1, sizes]))),
        values=values,
        default_value=draw.tensor(draw.choice([[], [1] * (values.ndim - 1)])),
        row_partition_tensors=partitions,
        row_partition_types=kinds,
    )


ROWS = [
    Row("SparseToDense", to_dense),
    Row("SparseFillEmptyRows", fill_empty_rows),
    Row("SparseReshape", reshape, ["float32"]),
    Row(
        "SparseReorder",
        lambda draw: named("input_indices input_values input_shape", sparse(draw, ordered=False)),
    ),
    Row("SparseConcat", concat),
    Row("SparseSlice", slice_of),
    Row("SparseSplit", split),
    *rows("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", segments),
    *rows(
        "SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments",
        counted_segments,
    ),
    Row("SparseTensorDenseAdd", dense_add),
    Row("SparseTensorDenseMatMul", matmul, slack=4),
    *rows("SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv", with_dense),
    Row("SparseAdd", add),
    *rows("SparseReduceSum SparseReduceMax SparseReduceSumSparse SparseReduceMaxSparse", reduce, slack=4),
    Row("SparseSoftmax", softmax),
    Row("SparseBincount", sparse_bincount),
    Row("RaggedBincount", ragged_bincount),
    Row("RaggedRange", ragged_range),
    Row("RaggedGather", ragged_gather, type_attribute="Tvalues"),
    Row("RaggedTensorToSparse", lambda draw: named("rt_nested_splits rt_dense_values", ragged(draw))),
    Row("RaggedTensorToTensor", ragged_to_tensor),
]


@each(ROWS)
def test_op(row):
    check_row(row)
