// Ops that group elements by number: segments, partitions and counts.

#include <array>
#include <limits>

#include "base/dispatch.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/layers.h"
#include "ops/sparse.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

/// The result for a segment with no members. Extremes start from finite values.
Expr empty_segment(Expr data, Combine combine) {
  if (combine != Combine::Max && combine != Combine::Min)
    return like(data, combine == Combine::Multiply ? 1 : 0);
  const bool lowest = combine == Combine::Max;
  if (is_half(data.dtype())) {
    const double largest = data.dtype() == DType::Float16 ? 0x1.ffcp15 : 0x1.fep127;
    return like(data, lowest ? -largest : largest);
  }
  return data.builder().constant(dispatch(kRealTypes, data.dtype(), [&]<class T>() {
    return Tensor::scalar(lowest ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max());
  }));
}

/// `count` rows of `value`, shaped like what each of `ids` stands for in `data`.
Expr rows_of(Expr value, Expr count, Expr data, Expr ids) {
  return broadcast_to(value, join_ints({count, trailing_shape(data, ids.rank())}));
}

Expr combine_rows(Expr start, Expr ids, Expr data, Combine combine) {
  return scatter_nd(start, row_addresses(ids), data, combine, OutOfRange::Error);
}

/// Members with a negative id go to an extra first segment, which is dropped.
template <Combine kCombine>
Exprs reduce_given_segments(OpContext& op) {
  const Expr ids = as_indices(op[1]);
  const Expr start = rows_of(empty_segment(op[0], kCombine), as_indices(op[2]) + 1, op[0], ids);
  return slice(combine_rows(start, maximum(ids, like(ids, -1)) + 1, op[0], kCombine), 0, 1, kPastEnd);
}

/// The ids decide how many segments there are. An empty one has zero for its extremes.
Expr reduce_sorted(Expr data, Expr ids, Combine combine) {
  Expr start = rows_of(like(data, combine == Combine::Multiply ? 1 : 0), count_covering(ids), data, ids);
  if (combine == Combine::Max || combine == Combine::Min)
    start = combine_rows(start, ids, data, Combine::Replace);
  return combine_rows(start, ids, data, combine);
}

template <Combine kCombine>
Exprs reduce_sorted_segments(OpContext& op) {
  return reduce_sorted(op[0], op[1], kCombine);
}

Exprs average_sorted_segments(OpContext& op) {
  const Expr totals = reduce_sorted(widened(op[0]), op[1], Combine::Add);
  const Expr sizes = reduce_sorted(full_like(op[1], 1), op[1], Combine::Add);
  const Expr divisors = cast(maximum(sizes, like(sizes, 1)), totals.dtype());
  return cast(totals / along_axis(divisors, totals, 0), op[0].dtype());
}

Exprs partition(OpContext& op) {
  Exprs parts;
  for (int part = 0; part < op.output_count(); ++part) {
    parts.push_back(gather_nd(op[0], argwhere(equal(op[1], like(op[1], part)))));
  }
  return parts;
}

Exprs stitch(OpContext& op) {
  Exprs indices = op.argument("indices");
  Exprs data = op.argument("data");
  check(!data.empty(), "there is nothing to stitch");
  for (size_t part = 0; part < data.size(); ++part) {
    data[part] = merge_axes(data[part], 0, indices[part].rank());
    indices[part] = flattened(indices[part]);
  }
  const Expr ids = concat(indices, 0);
  const Expr rows = concat(data, 0);
  const Expr start = zeros(rows.dtype(), join_ints({count_covering(ids), trailing_shape(rows, 1)}));
  return combine_rows(start, ids, rows, Combine::Replace);
}

/// For each row of the matrix `numbers`, `size` totals. Larger numbers go to an extra bin, which is dropped.
Expr total_by_number(Expr numbers, Expr size, Expr weights, Combine combine) {
  const Expr bins = as_indices(size);
  const Expr start = zeros(weights.dtype(), join_ints({dim_of(numbers, 0), bins + 1}));
  const Expr rows = broadcast_to(expand_dims(arange(dim_of(numbers, 0)), {1}), shape_of(numbers));
  const Expr addresses = stack({rows, minimum(as_indices(numbers), bins)}, 2);
  const Expr totals =
      scatter_nd(start, addresses, broadcast_to(weights, shape_of(numbers)), combine, OutOfRange::Error);
  return slice(totals, 1, 0, -1);
}

/// With no weights, each number counts once.
Expr weigh_by_number(Expr numbers, Expr size, Expr weights) {
  const bool is_weighted = !weights.dims().contains(0) && weights.static_dims().product() > 0;
  return total_by_number(numbers, size, is_weighted ? reshape(weights, shape_of(numbers)) : like(weights, 1),
                         Combine::Add);
}

Expr as_one_row(Expr x) { return expand_dims(flattened(x), {0}); }

Exprs count_by_row(OpContext& op) {
  const bool is_matrix = op[0].rank() == 2;
  const Expr numbers = is_matrix ? op[0] : as_one_row(op[0]);
  const Expr totals = op.attr<bool>("binary_output")
                          ? total_by_number(numbers, op[1], like(op[2], 1), Combine::Replace)
                          : weigh_by_number(numbers, op[1], op[2]);
  return is_matrix ? totals : flattened(totals);
}

/// Values outside the range count in the first and last bins.
Exprs histogram(OpContext& op) {
  const Expr low = take(op[1], 0, 0);
  const Expr bins = cast(op[2], DType::Float64);
  const Expr width = cast(take(op[1], 0, 1), DType::Float64) / bins - cast(low, DType::Float64) / bins;
  const Expr offsets = cast(maximum(op[0], low), DType::Float64) - cast(low, DType::Float64);
  const Expr numbers = cast(minimum(offsets / width, bins - 1), DType::Int64);
  const Expr one = op.builder().scalar(1, op.attr<DType>("dtype"));
  return flattened(total_by_number(as_one_row(numbers), op[2], one, Combine::Add));
}

constexpr auto kOps = std::to_array<OpDef>({
    {"SegmentSum(data: T, segment_ids: Tindices) -> (output: T) {T: type, Tindices: type}",
     reduce_sorted_segments<Combine::Add>},
    {"SegmentProd(data: T, segment_ids: Tindices) -> (output: T) {T: type, Tindices: type}",
     reduce_sorted_segments<Combine::Multiply>},
    {"SegmentMax(data: T, segment_ids: Tindices) -> (output: T) {T: type, Tindices: type}",
     reduce_sorted_segments<Combine::Max>},
    {"SegmentMin(data: T, segment_ids: Tindices) -> (output: T) {T: type, Tindices: type}",
     reduce_sorted_segments<Combine::Min>},
    {"SegmentMean(data: T, segment_ids: Tindices) -> (output: T) {T: type, Tindices: type}",
     average_sorted_segments},
    {"UnsortedSegmentSum(data: T, segment_ids: Tindices, num_segments: Tnumsegments) -> (output: T) "
     "{T: type, Tindices: type, Tnumsegments: type = int32}",
     reduce_given_segments<Combine::Add>},
    {"UnsortedSegmentProd(data: T, segment_ids: Tindices, num_segments: Tnumsegments) -> (output: T) "
     "{T: type, Tindices: type, Tnumsegments: type = int32}",
     reduce_given_segments<Combine::Multiply>},
    {"UnsortedSegmentMax(data: T, segment_ids: Tindices, num_segments: Tnumsegments) -> (output: T) "
     "{T: type, Tindices: type, Tnumsegments: type = int32}",
     reduce_given_segments<Combine::Max>},
    {"UnsortedSegmentMin(data: T, segment_ids: Tindices, num_segments: Tnumsegments) -> (output: T) "
     "{T: type, Tindices: type, Tnumsegments: type = int32}",
     reduce_given_segments<Combine::Min>},

    {"DynamicPartition(data: T, partitions: int32) -> (outputs: num_partitions*T) {num_partitions: int, "
     "T: type}",
     partition},
    {"DynamicStitch(indices: N*int32, data: N*T) -> (merged: T) {N: int, T: type}", stitch},
    {"ParallelDynamicStitch(indices: N*int32, data: N*T) -> (merged: T) {N: int, T: type}", stitch},

    {"Bincount(arr: int32, size: int32, weights: T) -> (bins: T) {T: type}",
     [](OpContext& op) -> Exprs { return flattened(weigh_by_number(as_one_row(op[0]), op[1], op[2])); }},
    {"DenseBincount(input: Tidx, size: Tidx, weights: T) -> (output: T) {Tidx: type, T: type, "
     "binary_output: bool = false}",
     count_by_row},
    {"HistogramFixedWidth(values: T, value_range: T, nbins: int32) -> (out: dtype) {T: type, "
     "dtype: type = int32}",
     histogram},
});

}  // namespace

std::span<const OpDef> segment_ops() { return kOps; }

}  // namespace weir::tensorflow
