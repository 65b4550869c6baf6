#include <array>

#include "formats/onnx/export/exporter.h"
#include "ops/vocabulary.h"
#include "transform/export/operands.h"

namespace weir::onnx {
namespace {

using Context = const ExportContext&;

Exprs logical(Context op, std::string_view name) {
  return op.emit(op[0].dtype() == DType::Bool ? std::string(name) : "Bitwise" + std::string(name),
                 op.inputs());
}

Exprs shift(Context op, const char* direction) {
  return is_unsigned_integer(op[0].dtype()) ? op.emit("BitShift", op.inputs(), {{"direction", direction}})
                                            : Exprs{};
}

Exprs maximum(Context op) {
  if (const Expr x = relu_operand(op)) return op.emit("Relu", x);
  return op.emit("Max", op.inputs());
}

Exprs negate(Context op) { return is_unsigned_integer(op[0].dtype()) ? 0.0 - op[0] : op.emit("Neg", op[0]); }

/// Runtimes compute the `fmod` of integers in floating point, which loses large values.
Exprs remainder(Context op) {
  return is_float(op[0].dtype()) ? op.emit("Mod", op.inputs(), {{"fmod", 1}}) : op[0] - op[0] / op[1] * op[1];
}

Exprs reduce(Context op) {
  if (op[0].dtype() == DType::Bool) return {};
  constexpr std::array kNames{"ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceMean"};
  return op.emit(kNames.at(static_cast<size_t>(op.object<Reduction>("reduction"))),
                 {op[0], op.builder().ints(op.attr<Dims>("axes"))},
                 {{"keepdims", op.attr<bool>("keep_dims")}});
}

Exprs find_extreme(Context op) {
  return op.emit(
      op.object<Reduction>("reduction") == Reduction::Max ? "ArgMax" : "ArgMin", op[0],
      {{"axis", op.attr<int>("axis")}, {"keepdims", 0}, {"select_last_index", op.attr<bool>("last")}});
}

Exprs accumulate(Context op) {
  if (op.object<Reduction>("reduction") != Reduction::Sum) return {};
  return op.emit("CumSum", {op[0], op.builder().index(op.attr<int>("axis"))},
                 {{"exclusive", op.attr<bool>("exclusive")}, {"reverse", op.attr<bool>("reverse")}});
}

constexpr auto kRules = std::to_array<ExportRule>({
    {"cast", [](Context op) -> Exprs { return op.emit("Cast", op[0], {{"to", op.result().dtype}}); }},
    {"negate", negate},
    {"abs", "Abs"},
    {"sign", "Sign"},
    {"reciprocal", "Reciprocal"},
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
    {"softplus", "Softplus"},
    {"erf", "Erf"},
    {"floor", "Floor"},
    {"ceil", "Ceil"},
    {"round", "Round"},
    {"add", "Add"},
    {"subtract", "Sub"},
    {"multiply", "Mul"},
    {"divide", "Div"},
    {"power", "Pow"},
    {"remainder", remainder},
    {"floor_mod", [](Context op) { return is_float(op[0].dtype()) ? Exprs{} : op.emit("Mod", op.inputs()); }},
    {"maximum", maximum},
    {"minimum", "Min"},
    {"equal", "Equal"},
    {"less", "Less"},
    {"less_equal", "LessOrEqual"},
    {"not", [](Context op) { return logical(op, "Not"); }},
    {"and", [](Context op) { return logical(op, "And"); }},
    {"or", [](Context op) { return logical(op, "Or"); }},
    {"xor", [](Context op) { return logical(op, "Xor"); }},
    {"shift_left", [](Context op) { return shift(op, "LEFT"); }},
    {"shift_right", [](Context op) { return shift(op, "RIGHT"); }},
    {"select",
     [](Context op) { return op[1].dtype() == DType::Bool ? Exprs{} : op.emit("Where", op.inputs()); }},
    {"reduce", reduce},
    {"find_extreme", find_extreme},
    {"accumulate", accumulate},
});

}  // namespace

std::span<const ExportRule> arithmetic_rules() { return kRules; }

}  // namespace weir::onnx
