// Element-wise functions, reductions, products and transforms.

#include <array>

#include "formats/tensorflow/export/rules.h"
#include "kernels/fourier/fourier.h"
#include "ops/vocabulary.h"
#include "transform/export/spellings.h"

namespace weir::tensorflow {

namespace {

using namespace ops;
using Context = const ExportContext&;

/// For an op whose only kernels for integers are those of 32 and 64 bits with a sign.
Expr emit_widened(Context op, std::string_view name) {
  const DType dtype = op[0].dtype();
  if (!is_integer(dtype) || dtype == DType::Int32 || dtype == DType::Int64) return op.emit(name, op.inputs());
  Exprs inputs;
  for (const Expr& input : op.inputs()) inputs.push_back(cast(input, DType::Int64));
  return cast(op.emit_as({DType::Int64, op.result().shape}, name, inputs), dtype);
}

Exprs by_type(Context op, std::string_view of_booleans, std::string_view of_numbers) {
  return op.emit(op[0].dtype() == DType::Bool ? of_booleans : of_numbers, op.inputs());
}

Expr as_number(Expr x) { return x.dtype() == DType::Bool ? cast(x, DType::Int32) : x; }

Exprs unless_unsigned(Context op, std::string_view name, Expr (*otherwise)(Expr)) {
  return is_unsigned_integer(op[0].dtype()) ? otherwise(op[0]) : op.emit(name, op.inputs());
}

/// TensorFlow clamps the count to the type's width.
Exprs shift(Context op, bool is_left) {
  const Expr last_bit = like(op[1], static_cast<double>(8 * element_size(op[0].dtype()) - 1));
  const Expr is_inside = bitwise_and(less_equal(like(op[1], 0), op[1]), less_equal(op[1], last_bit));
  const Expr shifted =
      op.emit(is_left ? "LeftShift" : "RightShift", {op[0], where(is_inside, op[1], last_bit)});
  return !is_left && is_signed_integer(op[0].dtype()) ? shifted : where(is_inside, shifted, like(shifted, 0));
}

Exprs export_reduce(Context op) {
  constexpr auto kNames = std::to_array<std::string_view>({"Sum", "Prod", "Max", "Min", "Mean"});
  const auto reduction = op.object<Reduction>("reduction");
  std::string_view name = kNames[static_cast<size_t>(reduction)];
  if (op[0].dtype() == DType::Bool) name = reduction == Reduction::Max ? "Any" : "All";
  return op.emit(name, {op[0], int32s(op.builder(), op.attr<Dims>("axes"))},
                 {{"keep_dims", op.attr<bool>("keep_dims")}});
}

Exprs export_find_extreme(Context op) {
  const auto axis = op.attr<int64_t>("axis");
  const bool is_last = op.attr<bool>("last");
  const Expr place =
      op.emit(op.object<Reduction>("reduction") == Reduction::Max ? "ArgMax" : "ArgMin",
              {is_last ? reverse(op[0], {axis}) : op[0], cast(op.builder().index(axis), DType::Int32)});
  return is_last ? dim_of(op[0], axis) - 1.0 - place : place;
}

Exprs export_accumulate(Context op) {
  const auto reduction = op.object<Reduction>("reduction");
  if (reduction != Reduction::Sum && reduction != Reduction::Product) return {};
  return op.emit(reduction == Reduction::Sum ? "Cumsum" : "Cumprod",
                 {op[0], op.builder().index(op.attr<int64_t>("axis"))},
                 {{"exclusive", op.attr<bool>("exclusive")}, {"reverse", op.attr<bool>("reverse")}});
}

Exprs export_softmax(Context op) {
  const auto axis = op.attr<int64_t>("axis");
  const Expr rows = move_axis(op[0], axis, -1);
  return move_axis(
      op.emit_as(rows.type().without_value(), op.attr<bool>("log") ? "LogSoftmax" : "Softmax", rows), -1,
      axis);
}

Exprs export_fourier(Context op) {
  constexpr auto kNames = std::to_array<std::string_view>({"FFT", "IFFT", "RFFT", "IRFFT"});
  const auto kind = op.object<FourierKind>("kind");
  const auto length = op.attr<int64_t>("length");
  const int64_t taken = kind == FourierKind::RealInverse ? length / 2 + 1 : length;
  Builder& builder = op.builder();
  const Expr x = slice(op[0], -1, 0, taken);
  Exprs after(x.rank(), builder.index(0));
  after.back() = builder.index(taken) - dim_of(x, -1);
  Exprs inputs{pad(x, builder.ints(Dims::filled(x.rank(), 0)), join_ints(after))};
  if (kind >= FourierKind::RealForward) inputs.push_back(int32s(builder, {length}));
  return op.emit(kNames[static_cast<size_t>(kind)], inputs);
}

Exprs export_assert(Context op) {
  if (!may_be_left_out(op.node())) return {};
  Exprs inputs{
      op[0].shape() == Shape::scalar() ? op[0] : reduce(Reduction::Min, reshape(op[0], Dims{-1}), {0}),
      op.builder().constant(Tensor::scalar<std::string_view>(op.attr<std::string>("message")))};
  inputs.append(op.inputs().sub(1));
  return op.emit("Assert", inputs);
}

constexpr auto kRules = std::to_array<ExportRule>({
    {"cast", "Cast"},
    {"negate", [](Context op) { return unless_unsigned(op, "Neg", [](Expr x) { return 0.0 - x; }); }},
    {"abs", [](Context op) { return unless_unsigned(op, "Abs", [](Expr x) { return x; }); }},
    {"sign",
     [](Context op) { return unless_unsigned(op, "Sign", [](Expr x) { return minimum(x, like(x, 1)); }); }},
    {"square", "Square"},
    {"reciprocal", "Reciprocal"},
    {"sqrt", "Sqrt"},
    {"rsqrt", "Rsqrt"},
    {"exp", "Exp"},
    {"expm1", "Expm1"},
    {"log", "Log"},
    {"log1p", "Log1p"},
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
    {"erfc", "Erfc"},
    {"lgamma", "Lgamma"},
    {"digamma", "Digamma"},
    {"ndtri", "Ndtri"},
    {"floor", "Floor"},
    {"ceil", "Ceil"},
    {"round", "Rint"},
    {"not", [](Context op) { return by_type(op, "LogicalNot", "Invert"); }},
    {"real", "Real"},
    {"imag", "Imag"},
    {"conjugate", "Conj"},
    {"add", "AddV2"},
    {"subtract", "Sub"},
    {"multiply", "Mul"},
    {"divide",
     [](Context op) -> Exprs {
       return op.emit(is_integer(op[0].dtype()) ? "TruncateDiv" : "RealDiv", op.inputs());
     }},
    {"floor_divide", "FloorDiv"},
    {"remainder",
     [](Context op) -> Exprs {
       return is_unsigned_integer(op[0].dtype()) ? remainder(op[0], op[1]) : emit_widened(op, "TruncateMod");
     }},
    {"floor_mod", "FloorMod"},
    {"power", [](Context op) -> Exprs { return emit_widened(op, "Pow"); }},
    {"maximum", [](Context op) { return by_type(op, "LogicalOr", "Maximum"); }},
    {"minimum", [](Context op) { return by_type(op, "LogicalAnd", "Minimum"); }},
    {"atan2", "Atan2"},
    {"hypot", [](Context op) -> Exprs { return op.emit("ComplexAbs", complex(op[0], op[1])); }},
    {"igamma", "Igamma"},
    {"igammac", "Igammac"},
    {"zeta", "Zeta"},
    {"polygamma", "Polygamma"},
    {"equal", "Equal"},
    {"not_equal", "NotEqual"},
    {"less", [](Context op) -> Exprs { return op.emit("Less", {as_number(op[0]), as_number(op[1])}); }},
    {"less_equal",
     [](Context op) -> Exprs { return op.emit("LessEqual", {as_number(op[0]), as_number(op[1])}); }},
    {"and", [](Context op) { return by_type(op, "LogicalAnd", "BitwiseAnd"); }},
    {"or", [](Context op) { return by_type(op, "LogicalOr", "BitwiseOr"); }},
    {"xor", [](Context op) { return by_type(op, "NotEqual", "BitwiseXor"); }},
    {"shift_left", [](Context op) { return shift(op, true); }},
    {"shift_right", [](Context op) { return shift(op, false); }},
    {"complex", "Complex"},
    {"select", "SelectV2"},
    {"betainc", "Betainc"},

    {"reduce", export_reduce},
    {"find_extreme", export_find_extreme},
    {"accumulate", export_accumulate},
    {"softmax", export_softmax, ExportRule::Phase::Early},
    {"matmul",
     [](Context op) -> Exprs {
       return emit_widened(op, op.result().shape.rank() == 2 ? "MatMul" : "BatchMatMulV2");
     }},
    {"fourier", export_fourier},
    {"assert", export_assert},
});

}  // namespace

std::span<const ExportRule> math_rules() { return kRules; }

}  // namespace weir::tensorflow
