#include <array>

#include "formats/onnx/ops/arguments.h"
#include "formats/onnx/ops/subgraphs.h"
#include "ops/list.h"
#include "ops/loops.h"

namespace weir::onnx {
namespace {

Expr position_in(Expr list, Expr position) { return from_either_end(as_scalar(position), list_length(list)); }

Exprs lower_insert(OpContext& op) {
  return op[2] ? list_insert(op[0], position_in(op[0], op[2]), op[1]) : list_append(op[0], op[1]);
}

Exprs lower_erase(OpContext& op) {
  return list_erase(op[0], op[1] ? position_in(op[0], op[1]) : list_length(op[0]) - 1);
}

Exprs lower_split(OpContext& op) {
  const Expr x = op[0];
  const int axis = x.axis(op.attr<int64_t>("axis"));
  if (!op[1] && !op.attr<bool>("keepdims")) return list_unstack(move_axis(x, axis, 0));
  if (op[1] && op[1].rank() > 0) return list_split(x, op[1], axis);
  const Expr size = op[1] ? as_index(op[1]) : op.builder().index(1);
  const Expr total = dim_of(x, axis);
  return list_split(x, minimum(total - arange(like(size, 0), total, size), size), axis);
}

Exprs lower_concat(OpContext& op) {
  const auto axis = op.attr<int64_t>("axis");
  return op.attr<bool>("new_axis") ? move_axis(list_stack(op[0]), 0, axis) : list_concat(op[0], axis)[0];
}

Exprs lower_map(OpContext& op) {
  const auto item_count = static_cast<int>(op.attr<Subgraph>("body")->outputs().size());
  return collect_for(list_length(op[0]), {}, item_count, [&](Expr trip, const Exprs& /*carried*/) {
    Exprs arguments = own_inputs(op);
    for (Expr& argument : arguments) {
      if (argument.dtype() == DType::List) argument = list_get(argument, trip);
    }
    return call_subgraph(op, "body", arguments);
  });
}

constexpr auto kOps = std::to_array<OpDef>({
    {"SequenceEmpty() -> (output) {dtype: int = 1}",
     [](OpContext& op) -> Exprs { return list_of(op.builder(), {}, type_attribute(op, "dtype")); }},
    {"SequenceConstruct(inputs...) -> (output_sequence)",
     [](OpContext& op) -> Exprs { return list_of(op.builder(), op.inputs(), op[0].dtype()); }},
    {"SequenceLength(input_sequence) -> (length: int64)", unary<list_length>},
    {"SequenceAt(input_sequence, position) -> (tensor)",
     [](OpContext& op) -> Exprs { return list_get(op[0], position_in(op[0], op[1])); }},
    {"SequenceInsert(input_sequence, tensor, position?) -> (output_sequence)", lower_insert},
    {"SequenceErase(input_sequence, position?) -> (output_sequence)", lower_erase},
    {"SplitToSequence(input, split?) -> (output_sequence) {axis: int = 0, keepdims: int = 1}", lower_split},
    {"ConcatFromSequence(input_sequence) -> (concat_result) {axis: int, new_axis: int = 0}", lower_concat},
    {"SequenceMap(input_sequence, additional_inputs...) -> (out_sequence...) {body: graph}", lower_map,
     OpRole::Calls},
});

}  // namespace

std::span<const OpDef> sequence_ops() { return kOps; }

}  // namespace weir::onnx
