#include <array>

#include "formats/onnx/export/exporter.h"
#include "ops/indexing.h"
#include "ops/vocabulary.h"
#include "transform/export/operands.h"

namespace weir::onnx {
namespace {

using Context = const ExportContext&;

bool gives_zeros(Context op) {
  return op.object<ops::OutOfRange>("out_of_range") == ops::OutOfRange::WrapOrZero;
}

Exprs with_axes(Context op, std::string_view name) {
  return op.emit(name, {op[0], op.builder().ints(op.attr<Dims>("axes"))});
}

/// Without `allowzero`, a zero stands for the input's size.
Exprs reshape(Context op) {
  const bool may_have_zero = !op[1].is_constant() || Dims(op[1].ints()).contains(0);
  return op.emit("Reshape", {op[0], ops::as_indices(op[1])},
                 may_have_zero ? Attributes{{"allowzero", 1}} : Attributes{});
}

Exprs slice(Context op) {
  const SliceOperands cut(op);
  return op.emit("Slice", {op[0], cut.begin, cut.end, cut.axes, cut.steps});
}

Exprs pad(Context op) {
  const auto mode = op.object<ops::PadMode>("mode");
  const Expr amounts = ops::join_ints({op[1], op[2]});
  if (mode == ops::PadMode::Constant) return op.emit("Pad", {op[0], amounts, ops::reshape(op[3], Dims{})});
  if (mode != ops::PadMode::Reflect || !pads_by_less_than_size(op)) return {};
  return op.emit("Pad", {op[0], amounts}, {{"mode", "reflect"}});
}

Exprs gather(Context op) {
  if (op.attr<int>("batch_dims") != 0 || gives_zeros(op)) return {};
  return op.emit("Gather", {op[0], ops::as_indices(op[1])}, {{"axis", op.attr<int>("axis")}});
}

Exprs gather_nd(Context op) {
  return gives_zeros(op) ? Exprs{}
                         : op.emit("GatherND", op.inputs(), {{"batch_dims", op.attr<int>("batch_dims")}});
}

Exprs scatter_nd(Context op) {
  constexpr std::array<std::string_view, 7> kReductions{"none", "add", "", "mul", "", "max", "min"};
  const std::string reduction(kReductions.at(static_cast<size_t>(op.object<ops::Combine>("combine"))));
  return reduction.empty() || gives_zeros(op) ? Exprs{}
                                              : op.emit("ScatterND", op.inputs(), {{"reduction", reduction}});
}

Exprs top_k(Context op) {
  return op.emit_all("TopK", {op[0], ops::join_ints(op[1])}, {{"largest", op.attr<bool>("largest")}},
                     {op.result(0), op.result(1)});
}

Exprs argwhere(Context op) {
  if (op[0].rank() == 0) return {};
  return ops::matrix_transpose(op.emit_as({DType::Int64, Dims{op[0].rank(), kUnknownDim}}, "NonZero", op[0]));
}

Exprs unique(Context op) {
  const std::vector<ValueType> types{
      {op[0].dtype(), Shape::of_rank(op[0].rank())}, op.result(0), op.result(1), op.result(2)};
  return op.emit_all("Unique", op[0], {{"axis", 0}, {"sorted", op.attr<bool>("sorted")}}, types).sub(1);
}

constexpr auto kRules = std::to_array<ExportRule>({
    {"shape_of", "Shape"},
    {"reshape", reshape},
    {"expand_dims", [](Context op) { return with_axes(op, "Unsqueeze"); }},
    {"squeeze", [](Context op) { return with_axes(op, "Squeeze"); }},
    {"transpose",
     [](Context op) -> Exprs {
       return op.emit("Transpose", op[0], {{"perm", op.attr<Dims>("permutation")}});
     }},
    {"broadcast", [](Context op) -> Exprs { return op.emit("Expand", {op[0], ops::as_indices(op[1])}); }},
    {"concat",
     [](Context op) -> Exprs { return op.emit("Concat", op.inputs(), {{"axis", op.attr<int>("axis")}}); }},
    {"slice", slice},
    {"pad", pad},
    {"gather", gather},
    {"gather_nd", gather_nd},
    {"scatter_nd", scatter_nd},
    {"arange", "Range"},
    {"top_k", top_k},
    {"argwhere", argwhere},
    {"unique", unique},
});

}  // namespace

std::span<const ExportRule> array_rules() { return kRules; }

}  // namespace weir::onnx
