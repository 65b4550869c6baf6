#include <array>

#include "formats/openvino/export/exporter.h"
#include "ops/indexing.h"
#include "ops/vocabulary.h"
#include "transform/export/operands.h"
#include "transform/export/spellings.h"

namespace weir::openvino {
namespace {

using Context = const ExportContext&;

bool gives_zeros(Context op) {
  return op.object<ops::OutOfRange>("out_of_range") == ops::OutOfRange::WrapOrZero;
}

Exprs with_ints(Context op, std::string_view name, std::string_view attribute) {
  return op.emit(name, {op[0], op.builder().ints(op.attr<Dims>(attribute))});
}

Exprs slice(Context op) {
  const SliceOperands cut(op);
  return op.emit("Slice", {op[0], cut.begin, cut.end, cut.steps, cut.axes});
}

Exprs pad(Context op) {
  const auto mode = op.object<ops::PadMode>("mode");
  if (mode == ops::PadMode::Constant)
    return op.emit("Pad", {op[0], op[1], op[2], ops::reshape(op[3], Dims{})}, {{"pad_mode", "constant"}});
  if (mode != ops::PadMode::Reflect || !pads_by_less_than_size(op)) return {};
  return op.emit("Pad", op.inputs().sub(0, 3), {{"pad_mode", "reflect"}});
}

/// Gather gives zeros for an index out of range.
Exprs gather(Context op) {
  return op.emit("Gather", {op[0], op[1], op.builder().index(op.attr<int>("axis"))},
                 {{"batch_dims", op.attr<int>("batch_dims")}});
}

Exprs gather_nd(Context op) {
  if (gives_zeros(op)) return {};
  const int batch_dims = op.attr<int>("batch_dims");
  return op.emit("GatherND", {op[0], wrapped_nd_indices(op[1], op[0], batch_dims)},
                 {{"batch_dims", batch_dims}});
}

Exprs scatter_nd(Context op) {
  constexpr std::array<std::string_view, 7> kReductions{"none", "sum", "sub", "prod", "", "max", "min"};
  const std::string reduction(kReductions.at(static_cast<size_t>(op.object<ops::Combine>("combine"))));
  return reduction.empty() || gives_zeros(op)
             ? Exprs{}
             : op.emit("ScatterNDUpdate", op.inputs(), {{"reduction", reduction}});
}

Exprs top_k(Context op) {
  return op.emit_all("TopK", {op[0], ops::reshape(op[1], Dims{})},
                     {{"axis", op[0].rank() - 1},
                      {"mode", op.attr<bool>("largest") ? "max" : "min"},
                      {"sort", "value"},
                      {"index_element_type", DType::Int64},
                      {"stable", true}},
                     {op.result(0), op.result(1)});
}

Exprs argwhere(Context op) {
  if (op[0].rank() == 0) return {};
  return ops::matrix_transpose(op.emit_as({DType::Int64, Dims{op[0].rank(), kUnknownDim}}, "NonZero", op[0],
                                          {{"output_type", DType::Int64}}));
}

Exprs unique(Context op) {
  const std::vector<ValueType> types{
      {op[0].dtype(), Shape::of_rank(op[0].rank())}, op.result(0), op.result(1), op.result(2)};
  return op
      .emit_all("Unique", {op[0], op.builder().index(0)},
                {{"sorted", op.attr<bool>("sorted")},
                 {"index_element_type", DType::Int64},
                 {"count_element_type", DType::Int64}},
                types)
      .sub(1);
}

constexpr auto kRules = std::to_array<ExportRule>({
    {"shape_of",
     [](Context op) -> Exprs { return op.emit("ShapeOf", op[0], {{"output_type", DType::Int64}}); }},
    {"reshape",
     [](Context op) -> Exprs { return op.emit("Reshape", op.inputs(), {{"special_zero", false}}); }},
    {"expand_dims", [](Context op) { return with_ints(op, "Unsqueeze", "axes"); }},
    {"squeeze", [](Context op) { return with_ints(op, "Squeeze", "axes"); }},
    {"transpose", [](Context op) { return with_ints(op, "Transpose", "permutation"); }},
    {"broadcast", [](Context op) -> Exprs { return op.emit("Broadcast", op.inputs(), {{"mode", "numpy"}}); }},
    {"concat",
     [](Context op) -> Exprs { return op.emit("Concat", op.inputs(), {{"axis", op.attr<int>("axis")}}); }},
    {"arange",
     [](Context op) -> Exprs { return op.emit("Range", op.inputs(), {{"output_type", op.result().dtype}}); }},
    {"slice", slice},
    {"pad", pad},
    {"gather", gather},
    {"gather_nd", gather_nd},
    {"scatter_nd", scatter_nd},
    {"top_k", top_k},
    {"argwhere", argwhere},
    {"unique", unique},
});

}  // namespace

std::span<const ExportRule> array_rules() { return kRules; }

}  // namespace weir::openvino
