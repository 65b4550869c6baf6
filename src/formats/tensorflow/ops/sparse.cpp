// Ops on sparse tensors.

#include "ops/sparse.h"

#include <array>

#include "formats/tensorflow/ops/backprop.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "formats/tensorflow/ops/sparse_tensor.h"
#include "ops/layers.h"
#include "ops/linalg.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

SparseTensor sparse_input(const OpContext& op, int first) {
  return {op[first], op[first + 1], op[first + 2]};
}

Expr scatter_at(Expr start, Expr coordinates, Expr values, Combine combine) {
  return scatter_nd(start, coordinates, values, combine, OutOfRange::Error);
}

Exprs to_dense(OpContext& op) {
  const Expr coordinates = op[0].rank() == 2 ? op[0] : reshape(op[0], Dims{-1, 1});
  const Expr values = broadcast_to(op[2], join_ints({dim_of(coordinates, 0)}));
  return scatter_at(broadcast_to(op[3], op[1]), coordinates, values, Combine::Replace);
}

Exprs fill_empty_rows(OpContext& op) {
  const Exprs filled = sparse_fill_rows(op[0], take(op[2], 0, 0));
  return {filled[0], gather(concat({op[1], expand_dims(op[3], {0})}, 0), filled[1], 0), filled[2], filled[3]};
}

enum class Average : uint8_t { None, Mean, RootOfCount };

Expr average_rows(Average average, Expr x, Expr indices, Expr segments, Expr count) {
  const Exprs sums = sum_rows(widened(x), indices, segments, count);
  if (average == Average::None) return cast(sums[0], x.dtype());
  const Expr counts = cast(maximum(sums[1], like(sums[1], 1)), sums[0].dtype());
  return cast(sums[0] / along_axis(average == Average::Mean ? counts : sqrt(counts), sums[0], 0), x.dtype());
}

/// Without a fourth input, the segments' numbers decide how many there are.
template <Average kAverage>
Exprs reduce_segments(OpContext& op) {
  return average_rows(kAverage, op[0], op[1], op[2], op[3] ? op[3] : count_covering(op[2]));
}

/// With a second output, the gradient has only the rows that were read, and that output lists them.
template <Average kAverage>
Exprs segments_gradient(OpContext& op) {
  const Exprs read = op.output_count() > 1 ? unique(op[1], 0, true) : Exprs{};
  const Expr rows = read.empty() ? as_indices(op[3]) : dim_of(read[0], 0);
  const auto forward = [&](Expr x) {
    return average_rows(kAverage, x, read.empty() ? op[1] : read[2], op[2], dim_of(op[0], 0));
  };
  const Expr gradient = backprop_linear(join_ints({rows, trailing_shape(op[0], 1)}), forward, op[0]);
  return read.empty() ? Exprs{gradient} : Exprs{gradient, read[0]};
}

Exprs sum_segments(OpContext& op) {
  if (is_float(op[0].dtype())) return reduce_segments<Average::None>(op);
  const Expr shape = join_ints({op[3] ? op[3] : count_covering(op[2]), trailing_shape(op[0], 1)});
  return scatter_at(zeros(op[0].dtype(), shape), row_addresses(op[2]),
                    gather(op[0], op[1], 0, 0, OutOfRange::Error), Combine::Add);
}

Exprs multiply_by_matrix(OpContext& op) {
  const bool is_adjoint = op.attr<bool>("adjoint_a");
  const int row_axis = is_adjoint ? 1 : 0;
  const Expr matrix = op.attr<bool>("adjoint_b") ? adjoint(op[3]) : op[3];
  const Expr rows = gather(matrix, take(op[0], 1, 1 - row_axis), 0, 0, OutOfRange::Error);
  const Expr terms = widened(rows) * widened(expand_dims(is_adjoint ? conj(op[1]) : op[1], {1}));
  const Expr start = zeros(terms.dtype(), join_ints({take(op[2], 0, row_axis), dim_of(matrix, 1)}));
  return cast(scatter_at(start, slice(op[0], 1, row_axis, row_axis + 1), terms, Combine::Add), op[1].dtype());
}

template <Expr (*kFunction)(Expr, Expr)>
Exprs with_dense(OpContext& op) {
  return kFunction(op[1], gather_nd(broadcast_to(op[3], op[2]), op[0], 0, OutOfRange::Error));
}

Exprs concatenate(OpContext& op) {
  Exprs coordinates = op.argument("indices");
  const Exprs shapes = op.argument("shapes");
  check(!shapes.empty(), "there is nothing to join");
  const int rank = static_cast<int>(shapes[0].dim(0));
  const Expr axis = op.builder().index(normalize_axis(op.attr<int64_t>("concat_dim"), rank));
  const Expr is_joined = cast(equal(arange(op.builder().index(rank)), axis), DType::Int64);
  Expr offset = full_like(shapes[0], 0);
  for (size_t part = 0; part < shapes.size(); ++part) {
    coordinates[part] = coordinates[part] + offset;
    offset = offset + shapes[part] * is_joined;
  }
  const Expr shape = offset + shapes[0] * (1 - is_joined);
  return SparseTensor{concat(coordinates, 0), concat(op.argument("values"), 0), shape}.sorted().parts();
}

SparseTensor sliced(const SparseTensor& x, Expr start, Expr size) {
  const Expr moved = x.coordinates - start;
  const Expr is_inside = bitwise_and(greater_equal(moved, like(moved, 0)), less(moved, size));
  const Expr shape = maximum(minimum(size, x.shape - start), like(size, 0));
  return SparseTensor{moved, x.values, shape}.filtered(reduce(Reduction::Min, is_inside, {1}));
}

/// The first parts are one longer where the size does not divide evenly.
Exprs split_sparse(OpContext& op) {
  const SparseTensor x = sparse_input(op, 1);
  const auto count = op.attr<int>("num_split");
  const Expr axis = op.builder().index(normalize_axis(op[0].to_int(), static_cast<int>(x.shape.dim(0))));
  const Expr is_split = equal(arange(dim_of(x.shape, 0)), axis);
  const auto start_of = [&](int part) {
    const Expr longer = minimum(remainder(x.shape, like(axis, count)), like(axis, part));
    return where(is_split, x.shape / count * part + longer, like(axis, 0));
  };
  Exprs results(op.output_count());
  for (int part = 0; part < count; ++part) {
    const Exprs parts =
        sliced(x, start_of(part), where(is_split, start_of(part + 1) - start_of(part), x.shape)).parts();
    for (size_t kind = 0; kind < parts.size(); ++kind) results[kind * count + part] = parts[kind];
  }
  return results;
}

/// The entries of a sparse tensor, grouped by equal coordinates.
class Groups {
 public:
  explicit Groups(Expr coordinates) : unique_(unique(coordinates, 0, true)) {}

  Expr coordinates() const { return unique_[0]; }
  /// By `Combine::Add` or `Combine::Max`.
  Expr combined(Expr values, Combine combine) const {
    const Expr firsts = gather(values, unique_[1], 0);
    return scatter_at(combine == Combine::Add ? full_like(firsts, 0) : firsts, row_addresses(unique_[2]),
                      values, combine);
  }
  /// Gives each entry the value of its group.
  Expr spread(Expr values) const { return gather(values, unique_[2], 0); }

 private:
  Exprs unique_;
};

/// Where both have an entry, a sum that is smaller than the threshold is dropped.
Exprs add_sparse(OpContext& op) {
  const Groups groups(concat({op[0], op[3]}, 0));
  const Expr values = concat({op[1], op[4]}, 0);
  const Expr sums = groups.combined(values, Combine::Add);
  const Expr terms = groups.combined(broadcast_to(op.builder().index(1), shape_of(values)), Combine::Add);
  const Expr keeps = bitwise_or(equal(terms, like(terms, 1)), greater_equal(abs(sums), op[6]));
  return SparseTensor{groups.coordinates(), sums, op[2]}.filtered(keeps).parts();
}

SparseTensor reduced(const OpContext& op, Combine combine) {
  const int rank = static_cast<int>(op[2].dim(0));
  std::vector<int64_t> is_kept(rank, 1);
  for (const int64_t axis : op[3].ints()) is_kept[normalize_axis(axis, rank)] = 0;
  const Expr mask = op.builder().ints(is_kept);
  const Groups groups(op[0] * mask);
  const SparseTensor result{groups.coordinates(), groups.combined(op[1], combine), op[2] * mask + (1 - mask)};
  if (op.attr<bool>("keep_dims")) return result;
  const Expr kept = flattened(argwhere(mask));
  return {gather(result.coordinates, kept, 1), result.values, gather(result.shape, kept, 0)};
}

template <Combine kCombine>
Exprs reduce_to_sparse(OpContext& op) {
  return reduced(op, kCombine).parts();
}

template <Combine kCombine>
Exprs reduce_to_dense(OpContext& op) {
  const SparseTensor result = reduced(op, kCombine);
  return scatter_at(zeros(op[1].dtype(), result.shape), result.coordinates, result.values, Combine::Replace);
}

Exprs softmax_of_entries(OpContext& op) {
  const SparseTensor x = sparse_input(op, 0).sorted();
  const Groups rows(slice(x.coordinates, 1, 0, -1));
  const Expr logits = widened(x.values);
  const Expr weights = exp(logits - rows.spread(rows.combined(logits, Combine::Max)));
  return cast(weights / rows.spread(rows.combined(weights, Combine::Add)), op[1].dtype());
}

/// For each of `count` rows, the totals of the numbers below `size` that lie in it.
Expr count_numbers(const OpContext& op, Expr rows, Expr count, Expr numbers, Expr size, Expr weights) {
  const bool is_binary = op.attr<bool>("binary_output");
  const bool is_weighted = !is_binary && weights.static_dims().product() > 0;
  const Expr bins = as_indices(size);
  const Expr totals = scatter_at(zeros(weights.dtype(), join_ints({count, bins + 1})),
                                 stack({rows, minimum(as_indices(numbers), bins)}, 1),
                                 is_weighted ? weights : broadcast_to(like(weights, 1), shape_of(numbers)),
                                 is_binary ? Combine::Replace : Combine::Add);
  return slice(totals, 1, 0, -1);
}

Exprs count_sparse(OpContext& op) {
  const Expr rows = take(op[0], 1, 0);
  if (op[2].dim(0) > 1) return count_numbers(op, rows, take(op[2], 0, 0), op[1], op[3], op[4]);
  return flattened(count_numbers(op, full_like(rows, 0), like(rows, 1), op[1], op[3], op[4]));
}

Exprs count_ragged(OpContext& op) {
  const Expr lengths = row_lengths(op[0]);
  return count_numbers(op, take(ragged_coordinates(lengths), 1, 0), dim_of(lengths, 0), op[1], op[2], op[3]);
}

constexpr auto kOps = std::to_array<OpDef>({
    {"SparseToDense(sparse_indices: Tindices, output_shape: Tindices, sparse_values: T, default_value: T) -> "
     "(dense: T) {validate_indices: bool = true, T: type, Tindices: type}",
     to_dense},
    {"SparseFillEmptyRows(indices: int64, values: T, dense_shape: int64, default_value: T) -> "
     "(output_indices: int64, output_values: T, empty_row_indicator: bool, reverse_index_map: int64) {T: "
     "type}",
     fill_empty_rows},
    {"SparseReshape(input_indices: int64, input_shape: int64, new_shape: int64) -> (output_indices: int64, "
     "output_shape: int64)",
     [](OpContext& op) { return sparse_reshape(op[0], op[1], op[2]); }},
    {"SparseReorder(input_indices: int64, input_values: T, input_shape: int64) -> (output_indices: int64, "
     "output_values: T) {T: type}",
     [](OpContext& op) { return sparse_input(op, 0).sorted().parts().sub(0, 2); }},
    {"SparseConcat(indices: N*int64, values: N*T, shapes: N*int64) -> (output_indices: int64, output_values: "
     "T, output_shape: int64) {concat_dim: int, N: int, T: type}",
     concatenate},
    {"SparseSlice(indices: int64, values: T, shape: int64, start: int64, size: int64) -> (output_indices: "
     "int64, output_values: T, output_shape: int64) {T: type}",
     [](OpContext& op) { return sliced(sparse_input(op, 0), op[3], op[4]).parts(); }},
    {"SparseSplit(split_dim: int64, indices: int64, values: T, shape: int64) -> (output_indices: "
     "num_split*int64, output_values: num_split*T, output_shape: num_split*int64) {num_split: int, T: type}",
     split_sparse},

    {"SparseSegmentSum(data: T, indices: Tidx, segment_ids: Tsegmentids) -> (output: T) {T: type, Tidx: type "
     "= int32, Tsegmentids: type = int32, sparse_gradient: bool = false}",
     sum_segments},
    {"SparseSegmentSumWithNumSegments(data: T, indices: Tidx, segment_ids: Tsegmentids, num_segments: "
     "Tnumsegments) -> (output: T) {T: type, Tidx: type = int32, Tnumsegments: type = int32, Tsegmentids: "
     "type = int32, sparse_gradient: bool = false}",
     sum_segments},
    {"SparseSegmentMean(data: T, indices: Tidx, segment_ids: Tsegmentids) -> (output: T) {T: type, Tidx: "
     "type = int32, Tsegmentids: type = int32, sparse_gradient: bool = false}",
     reduce_segments<Average::Mean>},
    {"SparseSegmentMeanWithNumSegments(data: T, indices: Tidx, segment_ids: Tsegmentids, num_segments: "
     "Tnumsegments) -> (output: T) {T: type, Tidx: type = int32, Tnumsegments: type = int32, Tsegmentids: "
     "type = int32, sparse_gradient: bool = false}",
     reduce_segments<Average::Mean>},
    {"SparseSegmentSqrtN(data: T, indices: Tidx, segment_ids: Tsegmentids) -> (output: T) {T: type, Tidx: "
     "type = int32, Tsegmentids: type = int32, sparse_gradient: bool = false}",
     reduce_segments<Average::RootOfCount>},
    {"SparseSegmentSqrtNWithNumSegments(data: T, indices: Tidx, segment_ids: Tsegmentids, num_segments: "
     "Tnumsegments) -> (output: T) {T: type, Tidx: type = int32, Tnumsegments: type = int32, Tsegmentids: "
     "type = int32, sparse_gradient: bool = false}",
     reduce_segments<Average::RootOfCount>},

    {"SparseTensorDenseAdd(a_indices: Tindices, a_values: T, a_shape: Tindices, b: T) -> (output: T) {T: "
     "type, Tindices: type}",
     [](OpContext& op) -> Exprs { return scatter_at(op[3], op[0], op[1], Combine::Add); }},
    {"SparseTensorDenseMatMul(a_indices: Tindices, a_values: T, a_shape: int64, b: T) -> (product: T) {T: "
     "type, Tindices: type = int64, adjoint_a: bool = false, adjoint_b: bool = false}",
     multiply_by_matrix},
    {"SparseDenseCwiseAdd(sp_indices: int64, sp_values: T, sp_shape: int64, dense: T) -> (output: T) {T: "
     "type}",
     with_dense<add>},
    {"SparseDenseCwiseMul(sp_indices: int64, sp_values: T, sp_shape: int64, dense: T) -> (output: T) {T: "
     "type}",
     with_dense<multiply>},
    {"SparseDenseCwiseDiv(sp_indices: int64, sp_values: T, sp_shape: int64, dense: T) -> (output: T) {T: "
     "type}",
     with_dense<divide>},
    {"SparseAdd(a_indices: int64, a_values: T, a_shape: int64, b_indices: int64, b_values: T, b_shape: "
     "int64, thresh: Treal) -> (sum_indices: int64, sum_values: T, sum_shape: int64) {T: type, Treal: type}",
     add_sparse},
    {"SparseReduceSum(input_indices: int64, input_values: T, input_shape: int64, reduction_axes: int32) -> "
     "(output: T) {keep_dims: bool = false, T: type}",
     reduce_to_dense<Combine::Add>},
    {"SparseReduceMax(input_indices: int64, input_values: T, input_shape: int64, reduction_axes: int32) -> "
     "(output: T) {keep_dims: bool = false, T: type}",
     reduce_to_dense<Combine::Max>},
    {"SparseReduceSumSparse(input_indices: int64, input_values: T, input_shape: int64, reduction_axes: "
     "int32) -> (output_indices: int64, output_values: T, output_shape: int64) {keep_dims: bool = false, T: "
     "type}",
     reduce_to_sparse<Combine::Add>},
    {"SparseReduceMaxSparse(input_indices: int64, input_values: T, input_shape: int64, reduction_axes: "
     "int32) -> (output_indices: int64, output_values: T, output_shape: int64) {keep_dims: bool = false, T: "
     "type}",
     reduce_to_sparse<Combine::Max>},
    {"SparseSoftmax(sp_indices: int64, sp_values: T, sp_shape: int64) -> (output: T) {T: type}",
     softmax_of_entries},
    {"SparseBincount(indices: int64, values: Tidx, dense_shape: int64, size: Tidx, weights: T) -> (output: "
     "T) {Tidx: type, T: type, binary_output: bool = false}",
     count_sparse},
    {"RaggedBincount(splits: int64, values: Tidx, size: Tidx, weights: T) -> (output: T) {Tidx: type, T: "
     "type, binary_output: bool = false}",
     count_ragged},
    {"SparseSegmentSumGrad(grad: T, indices: Tidx, segment_ids: Tsegmentids, output_dim0: int32) -> (output: "
     "T) {T: type, Tidx: type = int32, Tsegmentids: type = int32}",
     segments_gradient<Average::None>},
    {"SparseSegmentSumGradV2(grad: T, indices: Tidx, segment_ids: Tsegmentids, dense_output_dim0: int32) -> "
     "(output: T, sorted_unique_indices: Tidx) {T: type, Tidx: type = int32, Tsegmentids: type = int32}",
     segments_gradient<Average::None>},
    {"SparseSegmentMeanGrad(grad: T, indices: Tidx, segment_ids: Tsegmentids, output_dim0: int32) -> "
     "(output: T) {T: type, Tidx: type = int32, Tsegmentids: type = int32}",
     segments_gradient<Average::Mean>},
    {"SparseSegmentMeanGradV2(grad: T, indices: Tidx, segment_ids: Tsegmentids, dense_output_dim0: int32) -> "
     "(output: T, sorted_unique_indices: Tidx) {T: type, Tidx: type = int32, Tsegmentids: type = int32}",
     segments_gradient<Average::Mean>},
    {"SparseSegmentSqrtNGrad(grad: T, indices: Tidx, segment_ids: Tsegmentids, output_dim0: int32) -> "
     "(output: T) {T: type, Tidx: type = int32, Tsegmentids: type = int32}",
     segments_gradient<Average::RootOfCount>},
    {"SparseSegmentSqrtNGradV2(grad: T, indices: Tidx, segment_ids: Tsegmentids, dense_output_dim0: int32) "
     "-> (output: T, sorted_unique_indices: Tidx) {T: type, Tidx: type = int32, Tsegmentids: type = int32}",
     segments_gradient<Average::RootOfCount>},
});

}  // namespace

std::span<const OpDef> sparse_ops() { return kOps; }

}  // namespace weir::tensorflow
