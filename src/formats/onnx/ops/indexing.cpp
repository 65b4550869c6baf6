#include <array>

#include "formats/onnx/ops/arguments.h"

namespace weir::onnx {
namespace {

Combine reduction_attribute(const OpContext& op) {
  return choice<Combine>(op, "reduction",
                         {{"none", Combine::Replace},
                          {"add", Combine::Add},
                          {"mul", Combine::Multiply},
                          {"max", Combine::Max},
                          {"min", Combine::Min}});
}

Exprs lower_tensor_scatter(OpContext& op) {
  const Expr cache = op[0];
  const Expr update = op[1];
  const int axis = cache.axis(op.attr<int64_t>("axis"));
  check(axis > 0, "the sequence axis cannot be the batch axis");
  Expr places = along_axis(arange(dim_of(update, axis)), cache, axis);
  if (op[2]) places = places + along_axis(cast(op[2], DType::Int64), cache, 0);
  if (choice<bool>(op, "mode", {{"linear", false}, {"circular", true}})) {
    places = ops::remainder(places, dim_of(cache, axis));
  }
  // Whole rows move at once.
  const Expr rows = slice(shape_of(update), 0, 0, axis + 1);
  Exprs coordinates;
  for (int leading = 0; leading < axis; ++leading) {
    coordinates.push_back(along_axis(arange(dim_of(update, leading)), cache, leading));
  }
  coordinates.push_back(places);
  for (Expr& coordinate : coordinates) {
    const int trailing = cache.rank() - axis - 1;
    coordinate = broadcast_to(squeeze(coordinate, axes_from(coordinate, coordinate.rank() - trailing)), rows);
  }
  return scatter_nd(cache, stack(coordinates, -1), update, Combine::Replace, OutOfRange::Error);
}

Exprs lower_compress(OpContext& op) {
  const Expr kept = flattened(argwhere(flattened(op[1])));
  return op.has("axis") ? gather(op[0], kept, op.attr<int64_t>("axis")) : gather(flattened(op[0]), kept, 0);
}

Exprs lower_one_hot(OpContext& op) {
  const Expr depth = as_index(op[1]);
  const Expr is_hot = one_hot(from_either_end(op[0], depth), depth, op.attr<int64_t>("axis"));
  return where(is_hot, take(op[2], 0, 1), take(op[2], 0, 0));
}

Exprs lower_top_k(OpContext& op) {
  const Expr k = op.has("k") ? op.builder().index(op.attr<int64_t>("k")) : as_index(op[1]);
  return top_k(op[0], k, op.attr<int64_t>("axis"), op.attr<bool>("largest"));
}

Exprs lower_unique(OpContext& op) {
  const bool sorted = op.attr<bool>("sorted");
  return op.has("axis") ? unique(op[0], op.attr<int64_t>("axis"), sorted)
                        : unique(flattened(op[0]), 0, sorted);
}

Exprs lower_scatter_elements(OpContext& op) {
  return put_along_axis(op[0], op[1], op[2], op.attr<int64_t>("axis"), reduction_attribute(op));
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Gather(data: T, indices) -> (output: T) {axis: int = 0}",
     [](OpContext& op) -> Exprs { return gather(op[0], op[1], op.attr<int64_t>("axis")); }},
    {"GatherElements(data: T, indices) -> (output: T) {axis: int = 0}",
     [](OpContext& op) -> Exprs { return take_along_axis(op[0], op[1], op.attr<int64_t>("axis")); }},
    {"GatherND(data: T, indices) -> (output: T) {batch_dims: int = 0}",
     [](OpContext& op) -> Exprs { return gather_nd(op[0], op[1], op.attr<int>("batch_dims")); }},
    {"Scatter(data: T, indices, updates) -> (output: T) {axis: int = 0}",
     [](OpContext& op) -> Exprs { return put_along_axis(op[0], op[1], op[2], op.attr<int64_t>("axis")); }},
    {"ScatterElements(data: T, indices, updates) -> (output: T) {axis: int = 0, reduction: string = 'none'}",
     lower_scatter_elements},
    {"ScatterND(data: T, indices, updates) -> (output: T) {reduction: string = 'none'}",
     [](OpContext& op) -> Exprs { return scatter_nd(op[0], op[1], op[2], reduction_attribute(op)); }},
    {"TensorScatter(past_cache: T, update, write_indices?) -> (present_cache: T) "
     "{axis: int = -2, mode: string = 'linear'}",
     lower_tensor_scatter},
    {"ReverseSequence(input: T, sequence_lens) -> (Y: T) {batch_axis: int = 1, time_axis: int = 0}",
     [](OpContext& op) -> Exprs {
       return reverse_sequence(op[0], op[1], op.attr<int64_t>("time_axis"), op.attr<int64_t>("batch_axis"));
     }},
    {"Compress(input: T, condition) -> (output: T) {axis: int}", lower_compress},
    {"NonZero(X) -> (Y: int64)", [](OpContext& op) -> Exprs { return matrix_transpose(argwhere(op[0])); }},
    {"OneHot(indices, depth, values: T) -> (output: T) {axis: int = -1}", lower_one_hot},
    {"TopK(X: T, K?) -> (Values: T, Indices: int64) {k: int, axis: int = -1, largest: int = 1, sorted: int = "
     "1}",
     lower_top_k},
    {"Unique(X: T) -> (Y: T, indices?: int64, inverse_indices?: int64, counts?: int64) {axis: int, sorted: "
     "int = 1}",
     lower_unique},
});

}  // namespace

std::span<const OpDef> indexing_ops() { return kOps; }

}  // namespace weir::onnx
