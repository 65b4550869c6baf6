#include <array>

#include "formats/openvino/ops/arguments.h"
#include "formats/openvino/ops/families.h"
#include "ops/layers.h"
#include "ops/linalg.h"
#include "ops/vocabulary.h"

namespace weir::openvino {
namespace {

/// An index out of range gives zeros. Before opset8 a negative one is out of range.
Exprs gather(OpContext& op) {
  Expr indices = op[1];
  int64_t batch_dims = op.version() >= 7 ? op.attr<int64_t>("batch_dims") : 0;
  if (batch_dims < 0) batch_dims += indices.rank();
  check(batch_dims >= 0 && batch_dims <= kMaxRank, "batch_dims {} is out of range",
        op.attr<int64_t>("batch_dims"));
  if (op.version() < 8) {
    indices = ops::cast(indices, DType::Int64);
    indices = ops::where(ops::less(indices, like(indices, 0)), op.builder().index(ops::kPastEnd), indices);
  }
  return ops::gather(op[0], indices, op[2].to_int(), static_cast<int>(batch_dims),
                     ops::OutOfRange::WrapOrZero);
}

/// Before opset8 the batch axes come out merged.
Exprs gather_nd(OpContext& op) {
  const int batch_dims = op.attr<int>("batch_dims");
  const Expr y = ops::gather_nd(op[0], op[1], batch_dims);
  return op.version() < 8 && batch_dims > 1 ? ops::merge_axes(y, 0, batch_dims) : y;
}

Exprs scatter_update(OpContext& op) {
  const int axis = op[0].axis(op[3].to_int());
  const Expr updates = ops::move_axis(ops::merge_axes(op[2], axis, axis + op[1].rank()), axis, 0);
  const Expr rows =
      ops::scatter_nd(ops::move_axis(op[0], axis, 0), ops::reshape(op[1], Dims{-1, 1}), updates);
  return ops::move_axis(rows, 0, axis);
}

ops::Combine combination(const OpContext& op) {
  using ops::Combine;
  return choose<Combine>(op, "reduction",
                         {{"none", Combine::Replace},
                          {"sum", Combine::Add},
                          {"mean", Combine::Add},
                          {"sub", Combine::Subtract},
                          {"prod", Combine::Multiply},
                          {"min", Combine::Min},
                          {"max", Combine::Max}});
}

Exprs scatter_nd_update(OpContext& op) {
  if (word(op, "reduction") == "mean") unsupported("reduction 'mean'");
  return ops::scatter_nd(op[0], op[1], op[2], combination(op));
}

Exprs scatter_elements_update(OpContext& op) {
  const auto put = [&op](Expr x, Expr updates, ops::Combine combine) {
    return ops::put_along_axis(x, op[1], updates, op[3].to_int(), combine);
  };
  const ops::Combine combine = combination(op);
  const Expr updates = op[2];
  const bool uses_old_values = op.attr<bool>("use_init_val");
  Expr x = op[0];
  if (!uses_old_values) {
    // Each place that is updated starts from something that changes no result.
    const bool picks = combine != ops::Combine::Add && combine != ops::Combine::Multiply;
    x = put(x, picks ? updates : ops::full_like(updates, combine == ops::Combine::Add ? 0 : 1),
            ops::Combine::Replace);
  }
  const Expr y = put(x, updates, combine);
  if (word(op, "reduction") != "mean") return y;
  const Expr counts =
      put(ops::full_like(x, uses_old_values ? 1 : 0), ops::full_like(updates, 1), ops::Combine::Add);
  const Expr divisors = ops::maximum(counts, like(counts, 1));
  return is_integer(y.dtype()) ? ops::floor_divide(y, divisors) : y / divisors;
}

Exprs one_hot(OpContext& op) {
  Expr indices = ops::cast(op[0], DType::Int64);
  const Expr depth = ops::cast(as_scalar(op[1]), DType::Int64);
  if (choose<bool>(op, "negative_indices_mode", {{"ignore_negative", false}, {"normalize", true}})) {
    indices = ops::where(ops::less(indices, like(indices, 0)), indices + depth, indices);
  }
  return ops::where(ops::one_hot(indices, depth, op.attr<int64_t>("axis")), as_scalar(op[2]),
                    as_scalar(op[3]));
}

/// From opset4 on the bounds may have any types, and are first rounded towards zero for integer results.
Exprs range(OpContext& op) {
  const DType dtype = op.version() >= 4 ? op.attr<DType>("output_type") : op[0].dtype();
  const auto bound = [&](int index) { return ops::cast(as_scalar(op[index]), dtype); };
  return ops::arange(bound(0), bound(1), bound(2));
}

Exprs eye(OpContext& op) {
  const auto number = [&op](int index) { return ops::cast(as_scalar(op[index]), DType::Int64); };
  const Expr matrix = ops::cast(ops::equal(ops::diagonal_numbers(number(0), number(1)), number(2)),
                                op.attr<DType>("output_type"));
  return op[3] ? ops::broadcast_to(matrix, ops::join_ints({op[3], ops::shape_of(matrix)})) : matrix;
}

/// Ties always keep their order, which `stable` asks for and its absence allows.
Exprs top_k(OpContext& op) {
  const auto axis = op.attr<int64_t>("axis");
  const Expr k = ops::minimum(ops::cast(as_scalar(op[1]), DType::Int64), ops::dim_of(op[0], axis));
  Exprs found = ops::top_k(op[0], k, axis, choose<bool>(op, "mode", {{"max", true}, {"min", false}}));
  if (choose<bool>(op, "sort", {{"value", false}, {"none", false}, {"index", true}})) {
    found[1] = ops::top_k(found[1], k, axis, false)[0];
    found[0] = ops::take_along_axis(op[0], found[1], axis);
  }
  return {found[0], ops::cast(found[1], op.attr<DType>("index_element_type"))};
}

Exprs non_zero(OpContext& op) {
  const Expr x = op[0].rank() == 0 ? ops::expand_dims(op[0], {0}) : op[0];
  return ops::cast(ops::matrix_transpose(ops::argwhere(x)), op.attr<DType>("output_type"));
}

Exprs unique(OpContext& op) {
  const Exprs found = ops::unique(op[1] ? op[0] : ops::reshape(op[0], Dims{-1}), op[1] ? op[1].to_int() : 0,
                                  op.attr<bool>("sorted"));
  const auto index_type = op.attr<DType>("index_element_type");
  return {found[0], ops::cast(found[1], index_type), ops::cast(found[2], index_type),
          ops::cast(found[3], op.attr<DType>("count_element_type"))};
}

Exprs bucketize(OpContext& op) {
  const Expr places = ops::search_sorted(ops::cast(op[1], DType::Float64), ops::cast(op[0], DType::Float64),
                                         !op.attr<bool>("with_right_bound"));
  return ops::cast(places, op.attr<DType>("output_type"));
}

Exprs search_sorted(OpContext& op) {
  return ops::cast(ops::search_sorted(op[0], op[1], op.attr<bool>("right_mode")),
                   op.attr<DType>("output_type"));
}

Exprs reverse_sequence(OpContext& op) {
  // Converters spell a plain reversal this way.
  const int axis = op[0].axis(op.attr<int64_t>("seq_axis"));
  const int64_t length = op[0].dims()[axis];
  if (length != kUnknownDim && op[1].is_all(static_cast<double>(length))) return ops::reverse(op[0], {axis});
  return ops::reverse_sequence(op[0], ops::cast(op[1], DType::Int64), axis, op.attr<int64_t>("batch_axis"));
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Gather(x, indices, axis) -> (y) {batch_dims: int = 0}", gather},
    {"GatherElements(x, indices) -> (y) {axis: int}",
     [](OpContext& op) -> Exprs { return ops::take_along_axis(op[0], op[1], op.attr<int64_t>("axis")); }},
    {"GatherND(x, indices) -> (y) {batch_dims: int = 0}", gather_nd},
    {"ScatterUpdate(x, indices, updates, axis) -> (y) {}", scatter_update},
    {"ScatterNDUpdate(x, indices, updates) -> (y) {reduction: string = 'none'}", scatter_nd_update},
    {"ScatterElementsUpdate(x, indices, updates, axis) -> (y) {reduction: string = 'none', use_init_val: "
     "bool = true}",
     scatter_elements_update},
    {"OneHot(indices, depth, on, off) -> (y) {axis: int, negative_indices_mode: string = 'ignore_negative'}",
     one_hot},
    {"Range(start, stop, step) -> (y) {output_type: type}", range},
    {"Eye(rows, columns, diagonal, batch_shape?) -> (y) {output_type: type}", eye},
    {"TopK(x, k) -> (values, indices) {axis: int, mode: string, sort: string, index_element_type: type = "
     "int32, "
     "stable: bool = false}",
     top_k},
    {"NonZero(x) -> (indices) {output_type: type = int64}", non_zero},
    {"Unique(x, axis?) -> (values, indices, inverse, counts) {sorted: bool = true, index_element_type: type "
     "= int64, "
     "count_element_type: type = int64}",
     unique},
    {"Bucketize(x, bounds) -> (y) {output_type: type = int64, with_right_bound: bool = true}", bucketize},
    {"SearchSorted(sorted, values) -> (y) {right_mode: bool = false, output_type: type = int64}",
     search_sorted},
    {"ReverseSequence(x, lengths) -> (y) {batch_axis: int = 0, seq_axis: int = 1}", reverse_sequence},
});

}  // namespace

std::span<const OpDef> indexing_ops() { return kOps; }

}  // namespace weir::openvino
