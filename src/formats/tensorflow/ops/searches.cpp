// Ops that sort, search and compare as sets.

#include <array>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

Exprs largest(Expr x, Expr k, DType index_type) {
  const Exprs found = top_k(x, k, -1);
  return {found[0], cast(found[1], index_type)};
}

Exprs nth_element(OpContext& op) {
  return take(top_k(op[0], op[1] + 1, -1, op.attr<bool>("reverse"))[0], -1, -1);
}

/// False for a row that is not all finite, and for a target that is no class.
Expr is_in_top_k(Expr scores, Expr targets, Expr k) {
  const Expr is_target = one_hot(targets, dim_of(scores, 1), 1);
  const Expr target_scores = sum(where(is_target, scores, like(scores, 0)), {1}, true);
  const Expr better = sum(cast(greater(scores, target_scores), DType::Int64), {1});
  const Expr can_tell =
      bitwise_and(reduce(Reduction::Max, is_target, {1}), reduce(Reduction::Min, isfinite(scores), {1}));
  return bitwise_and(can_tell, less(better, as_indices(k)));
}

template <bool kAfterEqual>
Exprs find_bound(OpContext& op) {
  return cast(search_sorted(op[0], op[1], kAfterEqual), op.attr<DType>("out_type"));
}

Exprs bucketize(OpContext& op) {
  const auto boundaries = op.attr<std::vector<float>>("boundaries");
  const DType common = op[0].dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  const Expr sorted = cast(op.builder().constant(Tensor::vector<float>(boundaries)), common);
  return cast(search_sorted(sorted, cast(op[0], common), true), DType::Int32);
}

/// `[axes, indices...]`: the coordinates that row-major `indices` have in a tensor of shape `dims`.
Expr unravel(Expr indices, Expr dims) {
  const Expr strides = accumulate(Reduction::Product, dims, 0, true, true);
  return move_axis(remainder(expand_dims(indices, {-1}) / strides, dims), -1, 0);
}

Exprs find_unique(OpContext& op) {
  const Dims axes = op[1] ? constant_dims(op[1]) : Dims{};
  check(axes.size() == 1 || (axes.empty() && op[0].rank() == 1),
        "expected a vector, or one axis to go along");
  const Exprs found = unique(op[0], axes.empty() ? 0 : axes[0], false);
  const auto index_type = op.attr<DType>("out_idx");
  return Exprs{found[0], cast(found[2], index_type), cast(found[3], index_type)}.sub(0, op.output_count());
}

/// With `y` put first, an element of `x` is missing from it if its first appearance is past `y`.
Exprs list_difference(OpContext& op) {
  const Exprs found = unique(concat({op[1], op[0]}, 0), 0, false);
  const Expr y_size = dim_of(op[1], 0);
  const Expr groups = gather(found[2], arange(dim_of(op[0], 0)) + y_size, 0);
  const Expr kept = flattened(argwhere(greater_equal(gather(found[1], groups, 0), y_size)));
  return {gather(op[0], kept, 0), cast(kept, op.attr<DType>("out_idx"))};
}

Expr combine_memberships(const std::string& operation, Expr in_a, Expr in_b) {
  if (operation == "union") return bitwise_or(in_a, in_b);
  if (operation == "intersection") return bitwise_and(in_a, in_b);
  if (operation == "a-b") return bitwise_and(in_a, invert(in_b));
  if (operation == "b-a") return bitwise_and(in_b, invert(in_a));
  fail("unknown set_operation '{}'", operation);
}

/// Each row along the last axis is a set. The result is a sparse tensor whose rows are sorted.
Exprs combine_sets(OpContext& op) {
  const int last = op[0].rank() - 1;
  check(last >= 1, "expected at least 2 axes, but got {}", op[0].type());
  const Expr both = merge_axes(concat({op[0], op[1]}, last), 0, last);
  const Exprs values = unique(flattened(both), 0, true);

  // A member is a row and a value, as one number that sorts by row first.
  const Expr value_count = dim_of(values[0], 0);
  const Expr row_starts = expand_dims(arange(dim_of(both, 0)) * value_count, {1});
  const Exprs members = unique(flattened(row_starts + reshape(values[2], shape_of(both))), 0, true);
  const Expr is_from_a = broadcast_to(less(arange(dim_of(both, 1)), dim_of(op[0], last)), shape_of(both));
  const auto occurs = [&](Expr flags) {
    return scatter_nd(zeros(DType::Bool, shape_of(members[0])), row_addresses(members[2]), flattened(flags),
                      Combine::Max);
  };
  const Expr is_kept = combine_memberships(op.attr<std::string>("set_operation"), occurs(is_from_a),
                                           occurs(invert(is_from_a)));
  const Expr kept = gather_nd(members[0], argwhere(is_kept));

  const Expr rows = kept / value_count;
  const Expr columns = places_among_equals(rows);
  const Expr leading = slice(shape_of(op[0]), 0, 0, last);
  return {matrix_transpose(concat({unravel(rows, leading), expand_dims(columns, {0})}, 0)),
          gather(values[0], remainder(kept, value_count), 0), join_ints({leading, count_covering(columns)})};
}

/// The likeliest class at each time, less blanks, as a sparse matrix. Then each row's negated score.
Exprs decode_greedily(OpContext& op) {
  const Expr scores = transpose(op[0], {1, 0, 2});
  const Expr time = arange(dim_of(scores, 1));
  const Expr is_heard = less(time, expand_dims(as_indices(op[1]), {1}));
  const Expr classes = argmax(scores, 2);
  const Expr blank = remainder(op.builder().index(op.attr<int64_t>("blank_index")), dim_of(scores, 2));
  Expr is_kept = bitwise_and(is_heard, not_equal(classes, blank));
  if (op.attr<bool>("merge_repeated")) {
    const Expr previous = pad(classes, Dims{0, 1}, Dims{0, -1}, PadMode::Constant, blank);
    is_kept = bitwise_and(is_kept, not_equal(classes, previous));
  }
  const Expr kept = argwhere(is_kept);
  const Expr rows = take(kept, 1, 0);
  const Expr columns = places_among_equals(rows);
  const Expr best = where(is_heard, reduce(Reduction::Max, scores, {2}), like(scores, 0));
  return {stack({rows, columns}, 1), gather_nd(classes, kept),
          join_ints({dim_of(scores, 0), count_covering(columns)}), -sum(best, {1}, true)};
}

constexpr auto kOps = std::to_array<OpDef>({
    {"TopK(input: T) -> (values: T, indices: int32) {k: int, sorted: bool = true, T: type}",
     [](OpContext& op) { return largest(op[0], op.builder().index(op.attr<int64_t>("k")), DType::Int32); }},
    {"TopKV2(input: T, k: Tk) -> (values: T, indices: index_type) {sorted: bool = true, T: type, "
     "Tk: type = int32, index_type: type = int32}",
     [](OpContext& op) { return largest(op[0], op[1], op.attr<DType>("index_type")); }},
    {"NthElement(input: T, n: int32) -> (values: T) {reverse: bool = false, T: type}", nth_element},
    {"InTopK(predictions: float32, targets: T) -> (precision: bool) {k: int, T: type = int32}",
     [](OpContext& op) -> Exprs {
       return is_in_top_k(op[0], op[1], op.builder().index(op.attr<int64_t>("k")));
     }},
    {"InTopKV2(predictions: float32, targets: T, k: T) -> (precision: bool) {T: type = int32}",
     [](OpContext& op) -> Exprs { return is_in_top_k(op[0], op[1], op[2]); }},
    {"CTCGreedyDecoder(inputs: T, sequence_length: int32) -> (decoded_indices: int64, "
     "decoded_values: int64, decoded_shape: int64, log_probability: T) {merge_repeated: bool = false, "
     "blank_index: int = -1, T: type = float32}",
     decode_greedily},

    {"Where(input: T) -> (index: int64) {T: type = bool}", unary<argwhere>},
    {"LowerBound(sorted_inputs: T, values: T) -> (output: out_type) {T: type, out_type: type = int32}",
     find_bound<false>},
    {"UpperBound(sorted_inputs: T, values: T) -> (output: out_type) {T: type, out_type: type = int32}",
     find_bound<true>},
    {"Bucketize(input: T) -> (output: int32) {T: type, boundaries: list(float)}", bucketize},
    {"UnravelIndex(indices: Tidx, dims: Tidx) -> (output: Tidx) {Tidx: type = int32}", binary<unravel>},

    {"Unique(x: T) -> (y: T, idx: out_idx) {T: type, out_idx: type = int32}", find_unique},
    {"UniqueV2(x: T, axis: Taxis) -> (y: T, idx: out_idx) {T: type, Taxis: type = int64, "
     "out_idx: type = int32}",
     find_unique},
    {"UniqueWithCounts(x: T) -> (y: T, idx: out_idx, count: out_idx) {T: type, out_idx: type = int32}",
     find_unique},
    {"UniqueWithCountsV2(x: T, axis: Taxis) -> (y: T, idx: out_idx, count: out_idx) {T: type, "
     "Taxis: type = int64, out_idx: type = int32}",
     find_unique},
    {"ListDiff(x: T, y: T) -> (out: T, idx: out_idx) {T: type, out_idx: type = int32}", list_difference},
    {"DenseToDenseSetOperation(set1: T, set2: T) -> (result_indices: int64, result_values: T, "
     "result_shape: int64) {set_operation: string, validate_indices: bool = true, T: type}",
     combine_sets},
});

}  // namespace

std::span<const OpDef> search_ops() { return kOps; }

}  // namespace weir::tensorflow
