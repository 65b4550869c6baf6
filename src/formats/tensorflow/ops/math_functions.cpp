// Elementary and special functions, activations, and the ops that give their gradients.

#include <array>
#include <limits>
#include <numbers>

#include "formats/tensorflow/ops/backprop.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/gradients/derivative.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

constexpr double kSeluScale = 1.0507009873554805;
constexpr double kSeluAlpha = 1.6732632423543772;

Expr round_half_to_even(Expr x) { return is_integer(x.dtype()) ? x : rint(x); }

Expr normal_quantile(Expr x) {
  const Expr is_probability = equal(x, clip(x, like(x, 0), like(x, 1)));
  return where(is_probability, ndtri(x), like(x, std::numeric_limits<double>::quiet_NaN()));
}

/// In double precision, because adding one would lose a small argument's digits.
Expr inverse_erf(Expr x) {
  return cast(normal_quantile((cast(x, DType::Float64) + 1) * 0.5) / std::numbers::sqrt2, x.dtype());
}

Expr relu6(Expr x) { return clip(x, like(x, 0), like(x, 6)); }
Expr unit_elu(Expr x) { return elu(x, 1); }
Expr selu(Expr x) { return cast(elu(widened(x), kSeluAlpha) * kSeluScale, x.dtype()); }

Expr is_positive(Expr x) { return greater(x, like(x, 0)); }
Expr is_negative(Expr x) { return less(x, like(x, 0)); }

/// The graph itself conjugates the result of a sigmoid or a tanh.
template <ElementOp kOp>
Expr gradient_from_result(Expr y, Expr dy) {
  const bool is_conjugated = kOp == ElementOp::Sigmoid || kOp == ElementOp::Tanh;
  return cast(widened(dy) * gradients::derivative(kOp, {}, widened(is_conjugated ? y : conj(y))), dy.dtype());
}

// These ops are defined otherwise than their functions' rules: by the result, or at infinities and NaNs.
Expr relu_gradient(Expr dy, Expr x) { return dy * cast(is_positive(x), dy.dtype()); }
Expr relu6_gradient(Expr dy, Expr x) { return relu_gradient(dy, x) * cast(less(x, like(x, 6)), dy.dtype()); }
Expr elu_gradient(Expr dy, Expr y) { return where(is_negative(y), (y + 1) * dy, dy); }
Expr selu_gradient(Expr dy, Expr y) {
  return dy * where(is_negative(y), y + kSeluScale * kSeluAlpha, like(y, kSeluScale));
}
Expr softsign_gradient(Expr dy, Expr x) { return dy / square(abs(x) + 1); }

Expr softplus_gradient(Expr dy, Expr x) { return dy * gradients::derivative(ElementOp::Softplus, x, {}); }

Expr leaky(const OpContext& op, Expr x) { return leaky_relu(x, like(x, op.attr<double>("alpha"))); }

constexpr auto kOps = std::to_array<OpDef>({
    {"Abs(x: T) -> (y: T) {T: type}", unary<abs>},
    {"Neg(x: T) -> (y: T) {T: type}", unary<negative>},
    {"Sign(x: T) -> (y: T) {T: type}", unary<sign>},
    {"Square(x: T) -> (y: T) {T: type}", unary<square>},
    {"Sqrt(x: T) -> (y: T) {T: type}", unary<sqrt>},
    {"Rsqrt(x: T) -> (y: T) {T: type}", unary<rsqrt>},
    {"Reciprocal(x: T) -> (y: T) {T: type}", unary<reciprocal>},
    {"Inv(x: T) -> (y: T) {T: type}", unary<reciprocal>},
    {"Exp(x: T) -> (y: T) {T: type}", unary<exp>},
    {"Expm1(x: T) -> (y: T) {T: type}", unary<expm1>},
    {"Log(x: T) -> (y: T) {T: type}", unary<log>},
    {"Log1p(x: T) -> (y: T) {T: type}", unary<log1p>},
    {"Floor(x: T) -> (y: T) {T: type}", unary<floor>},
    {"Ceil(x: T) -> (y: T) {T: type}", unary<ceil>},
    {"Rint(x: T) -> (y: T) {T: type}", unary<rint>},
    {"Round(x: T) -> (y: T) {T: type}", unary<round_half_to_even>},
    {"Sin(x: T) -> (y: T) {T: type}", unary<sin>},
    {"Cos(x: T) -> (y: T) {T: type}", unary<cos>},
    {"Tan(x: T) -> (y: T) {T: type}", unary<tan>},
    {"Asin(x: T) -> (y: T) {T: type}", unary<arcsin>},
    {"Acos(x: T) -> (y: T) {T: type}", unary<arccos>},
    {"Atan(x: T) -> (y: T) {T: type}", unary<arctan>},
    {"Atan2(y: T, x: T) -> (z: T) {T: type}", binary<arctan2>},
    {"Sinh(x: T) -> (y: T) {T: type}", unary<sinh>},
    {"Cosh(x: T) -> (y: T) {T: type}", unary<cosh>},
    {"Tanh(x: T) -> (y: T) {T: type}", unary<tanh>},
    {"Asinh(x: T) -> (y: T) {T: type}", unary<arcsinh>},
    {"Acosh(x: T) -> (y: T) {T: type}", unary<arccosh>},
    {"Atanh(x: T) -> (y: T) {T: type}", unary<arctanh>},
    {"IsNan(x: T) -> (y: bool) {T: type}", unary<isnan>},
    {"IsInf(x: T) -> (y: bool) {T: type}", unary<isinf>},
    {"IsFinite(x: T) -> (y: bool) {T: type}", unary<isfinite>},

    {"Erf(x: T) -> (y: T) {T: type}", unary<erf>},
    {"Erfc(x: T) -> (y: T) {T: type}", unary<erfc>},
    {"Erfinv(x: T) -> (y: T) {T: type}", unary<inverse_erf>},
    {"Ndtri(x: T) -> (y: T) {T: type}", unary<normal_quantile>},
    {"Lgamma(x: T) -> (y: T) {T: type}", unary<lgamma>},
    {"Digamma(x: T) -> (y: T) {T: type}", unary<digamma>},
    {"Polygamma(a: T, x: T) -> (z: T) {T: type}", binary<polygamma>},
    {"Zeta(x: T, q: T) -> (z: T) {T: type}", binary<zeta>},
    {"Igamma(a: T, x: T) -> (z: T) {T: type}", binary<igamma>},
    {"Igammac(a: T, x: T) -> (z: T) {T: type}", binary<igammac>},
    {"Betainc(a: T, b: T, x: T) -> (z: T) {T: type}",
     [](OpContext& op) -> Exprs { return betainc(op[0], op[1], op[2]); }},

    {"Sigmoid(x: T) -> (y: T) {T: type}", unary<sigmoid>},
    {"Relu(features: T) -> (activations: T) {T: type}", unary<relu>},
    {"Relu6(features: T) -> (activations: T) {T: type}", unary<relu6>},
    {"LeakyRelu(features: T) -> (activations: T) {alpha: float = 0.2, T: type = float32}",
     [](OpContext& op) -> Exprs { return leaky(op, op[0]); }},
    {"Elu(features: T) -> (activations: T) {T: type}", unary<unit_elu>},
    {"Selu(features: T) -> (activations: T) {T: type}", unary<selu>},
    {"Softplus(features: T) -> (activations: T) {T: type}", unary<softplus>},
    {"Softsign(features: T) -> (activations: T) {T: type}", unary<softsign>},

    {"ReciprocalGrad(y: T, dy: T) -> (z: T) {T: type}", binary<gradient_from_result<ElementOp::Reciprocal>>},
    {"InvGrad(y: T, dy: T) -> (z: T) {T: type}", binary<gradient_from_result<ElementOp::Reciprocal>>},
    {"SqrtGrad(y: T, dy: T) -> (z: T) {T: type}", binary<gradient_from_result<ElementOp::Sqrt>>},
    {"RsqrtGrad(y: T, dy: T) -> (z: T) {T: type}", binary<gradient_from_result<ElementOp::Rsqrt>>},
    {"SigmoidGrad(y: T, dy: T) -> (z: T) {T: type}", binary<gradient_from_result<ElementOp::Sigmoid>>},
    {"TanhGrad(y: T, dy: T) -> (z: T) {T: type}", binary<gradient_from_result<ElementOp::Tanh>>},
    {"ReluGrad(gradients: T, features: T) -> (backprops: T) {T: type}", binary<relu_gradient>},
    {"Relu6Grad(gradients: T, features: T) -> (backprops: T) {T: type}", binary<relu6_gradient>},
    {"LeakyReluGrad(gradients: T, features: T) -> (backprops: T) {alpha: float = 0.2, T: type = float32}",
     [](OpContext& op) -> Exprs { return backprop(op[1], [&](Expr x) { return leaky(op, x); }, op[0]); }},
    {"EluGrad(gradients: T, outputs: T) -> (backprops: T) {T: type}", binary<elu_gradient>},
    {"SeluGrad(gradients: T, outputs: T) -> (backprops: T) {T: type}", binary<selu_gradient>},
    {"SoftplusGrad(gradients: T, features: T) -> (backprops: T) {T: type}", binary<softplus_gradient>},
    {"SoftsignGrad(gradients: T, features: T) -> (backprops: T) {T: type}", binary<softsign_gradient>},
});

}  // namespace

std::span<const OpDef> math_function_ops() { return kOps; }

}  // namespace weir::tensorflow
