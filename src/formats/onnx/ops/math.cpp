#include <array>

#include "formats/onnx/ops/arguments.h"
#include "ops/linalg.h"
#include "ops/strings.h"

namespace weir::onnx {
namespace {

template <Expr (*kCombine)(Expr, Expr)>
Exprs fold_inputs(OpContext& op) {
  Expr result = op[0];
  for (const Expr input : op.inputs().sub(1)) result = kCombine(result, input);
  return result;
}

Exprs lower_mean(OpContext& op) { return fold_inputs<add>(op)[0] / static_cast<double>(op.inputs().size()); }

Exprs lower_pow(OpContext& op) {
  const DType dtype = op[0].dtype();
  if (op[1].dtype() == dtype || (is_integer(dtype) && is_integer(op[1].dtype()))) {
    return power(op[0], cast(op[1], dtype));
  }
  const Expr base = widened(op[0]);
  return cast(power(base, cast(op[1], base.dtype())), dtype);
}

Exprs lower_mod(OpContext& op) {
  return op.attr<bool>("fmod") ? ops::fmod(op[0], op[1]) : ops::remainder(op[0], op[1]);
}

Exprs lower_bit_shift(OpContext& op) {
  const auto shift =
      choice<Expr (*)(Expr, Expr)>(op, "direction", {{"LEFT", left_shift}, {"RIGHT", right_shift}});
  return shift(op[0], op[1]);
}

Exprs lower_is_inf(OpContext& op) {
  const auto flag = [&](std::string_view name) {
    return op.builder().scalar(op.attr<bool>(name) ? 1 : 0, DType::Bool);
  };
  const Expr is_wanted = where(less(op[0], like(op[0], 0)), flag("detect_negative"), flag("detect_positive"));
  return bitwise_and(ops::isinf(op[0]), is_wanted);
}

Exprs lower_clip(OpContext& op) {
  const auto bound = [&](std::string_view name, int index) {
    return op.has(name) ? like(op[0], op.attr<double>(name)) : as_scalar(given(op[index]));
  };
  return clip(op[0], bound("min", 1), bound("max", 2));
}

Exprs lower_gemm(OpContext& op) {
  expect_rank(op[0], 2, "A");
  expect_rank(op[1], 2, "B");
  const auto scaled = [&](Expr x, std::string_view name) {
    const auto factor = op.attr<double>(name);
    return factor == 1 ? x : cast(widened(x) * factor, x.dtype());
  };
  const Expr a = op.attr<bool>("transA") ? matrix_transpose(op[0]) : op[0];
  const Expr b = op.attr<bool>("transB") ? matrix_transpose(op[1]) : op[1];
  const Expr product = scaled(matmul(a, b), "alpha");
  return op[2] && op.attr<double>("beta") != 0 ? product + scaled(op[2], "beta") : product;
}

Expr to_strings(Expr x) {
  if (x.dtype() == DType::Bool) x = cast(x, DType::Int32);
  if (is_integer(x.dtype())) return format_numbers(x, {});
  const auto word = [&](std::string_view text) { return string_scalar(x.builder(), text); };
  const Expr infinity = where(less(x, like(x, 0)), word("-INF"), word("INF"));
  const Expr finite = format_numbers(widened(x), {.precision = 8});
  return where(ops::isnan(x), word("NaN"), where(ops::isinf(x), infinity, finite));
}

Expr convert(Expr x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (dtype == DType::String) return to_strings(x);
  if (x.dtype() == DType::String) x = parse_numbers(x, is_integer(dtype) ? dtype : DType::Float64);
  return cast(x, dtype);
}

Exprs lower_bit_cast(OpContext& op) {
  const DType dtype = type_attribute(op, "to");
  check(element_size(dtype) == element_size(op[0].dtype()), "{} and {} differ in width", op[0].dtype(),
        dtype);
  return bitcast(op[0], dtype);
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Abs(X: T) -> (Y: T)", unary<ops::abs>},
    {"Acos(input: T) -> (output: T)", unary<arccos>},
    {"Acosh(input: T) -> (output: T)", unary<arccosh>},
    {"Asin(input: T) -> (output: T)", unary<arcsin>},
    {"Asinh(input: T) -> (output: T)", unary<arcsinh>},
    {"Atan(input: T) -> (output: T)", unary<arctan>},
    {"Atanh(input: T) -> (output: T)", unary<arctanh>},
    {"Ceil(X: T) -> (Y: T)", unary<ops::ceil>},
    {"Cos(input: T) -> (output: T)", unary<ops::cos>},
    {"Cosh(input: T) -> (output: T)", unary<ops::cosh>},
    {"Erf(input: T) -> (output: T)", unary<ops::erf>},
    {"Exp(input: T) -> (output: T)", unary<ops::exp>},
    {"Floor(X: T) -> (Y: T)", unary<ops::floor>},
    {"Log(input: T) -> (output: T)", unary<ops::log>},
    {"Neg(X: T) -> (Y: T)", unary<negative>},
    {"Reciprocal(X: T) -> (Y: T)", unary<reciprocal>},
    {"Round(X: T) -> (Y: T)", unary<ops::rint>},
    {"Sign(input: T) -> (output: T)", unary<sign>},
    {"Sin(input: T) -> (output: T)", unary<ops::sin>},
    {"Sinh(input: T) -> (output: T)", unary<ops::sinh>},
    {"Sqrt(X: T) -> (Y: T)", unary<ops::sqrt>},
    {"Tan(input: T) -> (output: T)", unary<ops::tan>},
    {"Tanh(input: T) -> (output: T)", unary<ops::tanh>},
    {"IsNaN(X) -> (Y: bool)", unary<ops::isnan>},
    {"IsInf(X) -> (Y: bool) {detect_negative: int = 1, detect_positive: int = 1}", lower_is_inf},
    {"Clip(input: T, min?, max?) -> (output: T) {min: float, max: float}", lower_clip},

    {"Add(A: T, B) -> (C: T)", binary<add>},
    {"Sub(A: T, B) -> (C: T)", binary<subtract>},
    {"Mul(A: T, B) -> (C: T)", binary<multiply>},
    {"Div(A: T, B) -> (C: T)", binary<divide>},
    {"Mod(A: T, B) -> (C: T) {fmod: int = 0}", lower_mod},
    {"Pow(X: T, Y) -> (Z: T)", lower_pow},
    {"Max(data...) -> (max)", fold_inputs<maximum>},
    {"Min(data...) -> (min)", fold_inputs<minimum>},
    {"Sum(data...) -> (sum)", fold_inputs<add>},
    {"Mean(data...) -> (mean)", lower_mean},

    {"Equal(A, B) -> (C: bool)", binary<equal>},
    {"Greater(A, B) -> (C: bool)", binary<greater>},
    {"GreaterOrEqual(A, B) -> (C: bool)", binary<greater_equal>},
    {"Less(A, B) -> (C: bool)", binary<less>},
    {"LessOrEqual(A, B) -> (C: bool)", binary<less_equal>},
    {"Where(condition, X: T, Y) -> (output: T)",
     [](OpContext& op) -> Exprs { return where(op[0], op[1], op[2]); }},

    {"And(A, B) -> (C: bool)", binary<bitwise_and>},
    {"Or(A, B) -> (C: bool)", binary<bitwise_or>},
    {"Xor(A, B) -> (C: bool)", binary<bitwise_xor>},
    {"Not(X) -> (Y: bool)", unary<invert>},
    {"BitwiseAnd(A: T, B) -> (C: T)", binary<bitwise_and>},
    {"BitwiseOr(A: T, B) -> (C: T)", binary<bitwise_or>},
    {"BitwiseXor(A: T, B) -> (C: T)", binary<bitwise_xor>},
    {"BitwiseNot(X: T) -> (Y: T)", unary<invert>},
    {"BitShift(X: T, Y) -> (Z: T) {direction: string}", lower_bit_shift},

    {"MatMul(A: T, B) -> (Y: T)", binary<matmul>},
    {"Gemm(A: T, B, C?) -> (Y: T) {alpha: float = 1, beta: float = 1, transA: int = 0, transB: int = 0}",
     lower_gemm},
    {"Einsum(Inputs...) -> (Output) {equation: string}",
     [](OpContext& op) -> Exprs { return einsum(op.attr<std::string>("equation"), op.inputs()); }},
    {"Det(X: T) -> (Y: T)", unary<det>},

    // "saturate" and "round_mode" concern only 8-bit floats.
    {"Cast(input) -> (output) {to: int, saturate: int = 1, round_mode: string = 'up'}",
     [](OpContext& op) -> Exprs { return convert(op[0], type_attribute(op, "to")); }},
    {"CastLike(input, target_type: T) -> (output: T) {saturate: int = 1, round_mode: string = 'up'}",
     [](OpContext& op) -> Exprs { return convert(op[0], op[1].dtype()); }},
    {"BitCast(input) -> (output) {to: int}", lower_bit_cast},
});

}  // namespace

std::span<const OpDef> math_ops() { return kOps; }

}  // namespace weir::onnx
