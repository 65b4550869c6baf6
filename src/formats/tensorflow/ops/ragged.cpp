// Ops on ragged tensors, which are flat values and, for each ragged axis, how its entries divide into rows.

#include <array>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "formats/tensorflow/ops/sparse_tensor.h"
#include "ops/sparse.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

/// For each entry of rows of these `lengths`: the start of its row plus its place times the row's step.
Expr ranges(Expr starts, Expr lengths, Expr steps) {
  const Exprs coordinates = unstack(ragged_coordinates(lengths), 1, 2);
  const auto by_row = [&](Expr values) {
    return gather(broadcast_to(values, shape_of(lengths)), coordinates[0], 0);
  };
  return by_row(starts) + cast(coordinates[1], starts.dtype()) * by_row(steps);
}

Exprs ragged_range(OpContext& op) {
  assert_that(not_equal(op[2], like(op[2], 0)), ErrorCode::InvalidArgument,
              "a range's step must not be zero");
  const Expr counts = is_integer(op[0].dtype())
                          ? -floor_divide(as_indices(op[0]) - as_indices(op[1]), as_indices(op[2]))
                          : cast(ceil((op[1] - op[0]) / op[2]), DType::Int64);
  const Expr lengths = flattened(maximum(counts, like(counts, 0)));
  return {cast(row_splits(lengths), op.attr<DType>("Tsplits")), ranges(op[0], lengths, op[2])};
}

Exprs gather_rows(OpContext& op) {
  const auto split_type = op.attr<DType>("Tsplits");
  const Expr indices = op.inputs().back();
  Exprs results;
  Expr outer = op.builder().index(1);
  for (int axis = 1; axis < indices.rank(); ++axis) {
    outer = outer * dim_of(indices, axis - 1);
    results.push_back(cast(arange(outer + 1) * dim_of(indices, axis), split_type));
  }
  Expr rows = flattened(indices);
  for (const Expr splits : op.argument("params_nested_splits")) {
    const Expr lengths = gather(row_lengths(splits), rows, 0, 0, OutOfRange::Error);
    results.push_back(cast(row_splits(lengths), split_type));
    rows = ranges(as_indices(gather(splits, rows, 0)), lengths, like(lengths, 1));
  }
  results.push_back(gather(op.argument("params_dense_values")[0], rows, 0, 0, OutOfRange::Error));
  return results;
}

/// Where each flat value lies along the outer and the ragged axes, and the least shape that holds them all.
struct Placement {
  Expr coordinates;
  Expr shape;

  /// Adds an axis whose rows, one for each entry so far, have `lengths`.
  void add_axis(Expr lengths) {
    const Expr inner = ragged_coordinates(lengths);
    if (!coordinates) {
      coordinates = inner;
      shape = shape_of(lengths);
    } else {
      coordinates =
          concat({gather(coordinates, take(inner, 1, 0), 0, 0, OutOfRange::Error), slice(inner, 1, 1, 2)}, 1);
    }
    shape = join_ints({shape, longest(lengths)});
  }
};

Exprs to_sparse(OpContext& op) {
  Placement placement;
  for (const Expr splits : op.argument("rt_nested_splits")) placement.add_axis(row_lengths(splits));
  const Expr values = op.inputs().back();
  for (int axis = 1; axis < values.rank(); ++axis) {
    const Expr outer_shape = placement.shape;
    placement.add_axis(broadcast_to(dim_of(values, axis), join_ints({dim_of(placement.coordinates, 0)})));
    placement.shape = join_ints({outer_shape, dim_of(values, axis)});
  }
  return {placement.coordinates, flattened(values), placement.shape};
}

Placement placement_by_partitions(const OpContext& op) {
  const Exprs partitions = op.argument("row_partition_tensors");
  const auto kinds = op.attr<std::vector<std::string>>("row_partition_types");
  check(kinds.size() == partitions.size(), "there are {} row partitions of {} types", partitions.size(),
        kinds.size());
  Placement placement;
  Expr row_count;
  for (size_t index = 0; index < kinds.size(); ++index) {
    if (kinds[index] == "FIRST_DIM_SIZE" && index == 0) {
      row_count = partitions[index];
      continue;
    }
    if (kinds[index] != "ROW_SPLITS" && kinds[index] != "VALUE_ROWIDS")
      unsupported("row partition '{}'", kinds[index]);
    placement.add_axis(kinds[index] == "ROW_SPLITS" ? row_lengths(partitions[index])
                                                    : row_lengths_of(partitions[index], row_count));
    row_count = dim_of(placement.coordinates, 0);
  }
  return placement;
}

/// Input 0 gives the result's shape, with -1 for a size, or for the whole, that is to fit the values.
Exprs to_dense(OpContext& op) {
  const Placement placement = placement_by_partitions(op);
  const int64_t outer_rank = placement.shape.dim(0);
  Expr shape = join_ints({placement.shape, trailing_shape(op[1], 1)});
  if (op[0].rank() > 0) shape = where(less(op[0], like(op[0], 0)), shape, as_indices(op[0]));
  Expr values = op[1];
  if (values.rank() > 1) {
    const Expr growth = slice(shape, 0, outer_rank, kPastEnd) - trailing_shape(values, 1);
    const Expr after = join_ints({op.builder().index(0), growth});
    const auto resized = [&](Expr x) { return pad(x, full_like(after, 0), after); };
    values = where(resized(broadcast_to(op.builder().scalar(1, DType::Bool), shape_of(values))),
                   resized(values), op[2]);
  }
  return scatter_nd(broadcast_to(op[2], shape), placement.coordinates, values, Combine::Replace,
                    OutOfRange::WrapOrZero);
}

constexpr auto kOps = std::to_array<OpDef>({
    {"RaggedRange(starts: T, limits: T, deltas: T) -> (rt_nested_splits: Tsplits, rt_dense_values: T) {T: "
     "type = int32, Tsplits: type = int64}",
     ragged_range},
    {"RaggedGather(params_nested_splits: PARAMS_RAGGED_RANK*Tsplits, params_dense_values: Tvalues, indices: "
     "Tindices) -> (output_nested_splits: OUTPUT_RAGGED_RANK*Tsplits, output_dense_values: Tvalues) "
     "{Tvalues: type, Tindices: type, Tsplits: type = int64, PARAMS_RAGGED_RANK: int, OUTPUT_RAGGED_RANK: "
     "int}",
     gather_rows},
    {"RaggedTensorToSparse(rt_nested_splits: RAGGED_RANK*Tsplits, rt_dense_values: T) -> (sparse_indices: "
     "int64, sparse_values: T, sparse_dense_shape: int64) {RAGGED_RANK: int, T: type, Tsplits: type = int64}",
     to_sparse},
    {"RaggedTensorToTensor(shape: Tshape, values: T, default_value: T, row_partition_tensors: "
     "num_row_partition_tensors*Tindex) -> (result: T) {T: type, Tindex: type, Tshape: type, "
     "num_row_partition_tensors: int, row_partition_types: list(string)}",
     to_dense},
});

}  // namespace

std::span<const OpDef> ragged_ops() { return kOps; }

}  // namespace weir::tensorflow
