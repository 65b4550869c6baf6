#include <array>

#include "formats/openvino/export/exporter.h"
#include "ops/vocabulary.h"
#include "transform/export/operands.h"

namespace weir::openvino {
namespace {

using Context = const ExportContext&;

Exprs logical(Context op, const std::string& name) {
  return op.emit((op[0].dtype() == DType::Bool ? "Logical" : "Bitwise") + name, op.inputs());
}

/// The runtime may merge conversions that follow one another, so none may change a value.
Exprs cast(Context op) {
  const DType dtype = op.result().dtype;
  if (dtype == DType::Bool) return ops::not_equal(op[0], like(op[0], 0));
  const Expr whole = is_float(op[0].dtype()) && is_integer(dtype) ? ops::trunc(op[0]) : op[0];
  return op.emit("Convert", whole, {{"destination_type", dtype}});
}

Exprs maximum(Context op) {
  if (const Expr x = relu_operand(op)) return op.emit("ReLU", x);
  return op.emit("Maximum", op.inputs());
}

Exprs reduce(Context op) {
  const auto reduction = op.object<Reduction>("reduction");
  constexpr std::array kNames{"ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceMean"};
  const char* name = kNames.at(static_cast<size_t>(reduction));
  if (op[0].dtype() == DType::Bool)
    name = reduction == Reduction::Max ? "ReduceLogicalOr" : "ReduceLogicalAnd";
  return op.emit(name, {op[0], op.builder().ints(op.attr<Dims>("axes"))},
                 {{"keep_dims", op.attr<bool>("keep_dims")}});
}

Exprs accumulate(Context op) {
  if (op.object<Reduction>("reduction") != Reduction::Sum) return {};
  return op.emit("CumSum", {op[0], op.builder().index(op.attr<int>("axis"))},
                 {{"exclusive", op.attr<bool>("exclusive")}, {"reverse", op.attr<bool>("reverse")}});
}

constexpr auto kRules = std::to_array<ExportRule>({
    {"cast", cast},
    {"negate", "Negative"},
    {"abs", "Abs"},
    {"sign", "Sign"},
    {"sqrt", "Sqrt"},
    {"exp", "Exp"},
    {"log", "Log"},
    {"sin", "Sin"},
    {"cos", "Cos"},
    {"tan", "Tan"},
    {"asin", "Asin"},
    {"acos", "Acos"},
    {"atan", "Atan"},
    {"sinh", "Sinh"},
    {"cosh", "Cosh"},
    {"tanh", "Tanh"},
    {"asinh", "Asinh"},
    {"acosh", "Acosh"},
    {"atanh", "Atanh"},
    {"sigmoid", "Sigmoid"},
    {"softplus", "SoftPlus"},
    {"erf", "Erf"},
    {"floor", "Floor"},
    {"ceil", "Ceiling"},
    {"round", [](Context op) -> Exprs { return op.emit("Round", op[0], {{"mode", "half_to_even"}}); }},
    {"add", "Add"},
    {"subtract", "Subtract"},
    {"multiply", "Multiply"},
    {"divide", [](Context op) -> Exprs { return op.emit("Divide", op.inputs(), {{"m_pythondiv", false}}); }},
    {"remainder", "Mod"},
    {"floor_mod", "FloorMod"},
    {"power", "Power"},
    {"maximum", maximum},
    {"minimum", "Minimum"},
    {"equal", "Equal"},
    {"not_equal", "NotEqual"},
    {"less", "Less"},
    {"less_equal", "LessEqual"},
    {"not", [](Context op) { return logical(op, "Not"); }},
    {"and", [](Context op) { return logical(op, "And"); }},
    {"or", [](Context op) { return logical(op, "Or"); }},
    {"xor", [](Context op) { return logical(op, "Xor"); }},
    {"shift_left", "BitwiseLeftShift"},
    {"shift_right", "BitwiseRightShift"},
    {"select", "Select"},
    {"reduce", reduce},
    {"accumulate", accumulate},
});

}  // namespace

std::span<const ExportRule> arithmetic_rules() { return kRules; }

}  // namespace weir::openvino
