#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "ops/builder.h"
#include "transform/rewrites/arithmetic_patterns.h"
#include "transform/rewrites/elementwise.h"

namespace weir::rewrites {
namespace {

using Op = ElementOp;
using Kind = Activation::Kind;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Activation make_activation(Kind kind, double alpha, double beta = 0) {
  return {kind, static_cast<float>(alpha), static_cast<float>(beta)};
}

bool is_f32(Expr root, Op op) { return is(root, op) && root.dtype() == DType::Float32; }

Expr clamp(Expr x, float low, float high) {
  if (const auto inner = activation_of(x); inner && inner->kind == Kind::Clamp && x.has_one_use()) {
    return clamp(x.input(0), std::clamp(inner->alpha, low, high), std::clamp(inner->beta, low, high));
  }
  if (low == -kInfinity && high == kInfinity) return x;
  if (low == 0 && high == 1 && x.has_one_use()) {
    // Steep lines far from the origin would lose digits in this form.
    const Affine line = affine_of(x);
    if (line.x != x && line.x.shape() == x.shape() && std::isnormal(static_cast<float>(line.scale)) &&
        std::abs(line.offset) <= 1) {
      return activate(line.x, make_activation(Kind::HardSigmoid, line.scale, line.offset));
    }
  }
  return activate(x, {Kind::Clamp, low, high});
}

/// `y / x`, if `y` is a product with `x`.
Expr cofactor(Expr y, Expr x) {
  if (!is(y, Op::Multiply)) return {};
  if (y.input(0) == x) return y.input(1);
  return y.input(1) == x ? y.input(0) : Expr();
}

/// The function that is `x` above zero and `below` elsewhere.
Exprs rectifier(Expr root, Expr x, Expr below) {
  if (const Expr slope = cofactor(below, x)) {
    const auto number = single_number(slope);
    return if_same_shape(root, number ? activate(x, make_activation(Kind::LeakyRelu, *number))
                                      : root.builder().apply(prim::of(Op::LeakyRelu), {x, slope}));
  }
  const Affine scaled = affine_of(below);
  const bool is_expm1 = is(scaled.x, Op::Expm1) && scaled.offset == 0;
  if (!is_expm1 && !(is(scaled.x, Op::Exp) && scaled.offset == -scaled.scale)) return {};
  Expr exponent = scaled.x.input(0);
  if (activation_of(exponent) == Activation{Kind::Clamp, -kInfinity, 0}) exponent = exponent.input(0);
  if (exponent != x) return {};
  return if_same_shape(root, activate(x, make_activation(Kind::Elu, scaled.scale, 1)));
}

/// The activation that `x * gate` is.
std::optional<Activation> gated_activation(Expr x, const Affine& gate) {
  if (!element_op(gate.x.node())) return {};
  const auto argument = cubic_of(gate.x.input(0), x);
  if (!argument) return {};
  const auto [constant, linear, quadratic, cubic] = *argument;
  const bool is_line = quadratic == 0 && cubic == 0;

  if (is_close(gate.scale, 0.5) && is_close(gate.offset, 0.5) && constant == 0 && quadratic == 0) {
    constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    if (is(gate.x, Op::Erf) && is_line && is_close(linear, std::numbers::sqrt2 / 2))
      return Activation{Kind::Gelu};
    if (is(gate.x, Op::Tanh) && is_close(linear, kRootOfTwoOverPi) &&
        is_close(cubic, 0.044715 * kRootOfTwoOverPi)) {
      return Activation{Kind::GeluTanh};
    }
  }
  const auto step = activation_of(gate.x);
  if (!step || !is_line || gate.offset != 0) return {};
  if (step->kind == Kind::Sigmoid && gate.scale == 1 && constant == 0)
    return make_activation(Kind::Swish, linear);
  if (step->kind == Kind::HardSigmoid && gate.scale == 1) {
    return make_activation(Kind::HardSwish, step->alpha * linear, step->alpha * constant + step->beta);
  }
  if (step->kind == Kind::Clamp && step->alpha == 0 && is_close(step->beta * gate.scale, 1)) {
    return make_activation(Kind::HardSwish, linear * gate.scale, constant * gate.scale);
  }
  return {};
}

}  // namespace

Exprs recognize_clamp(Expr root) {
  const bool is_lower_bound = is_f32(root, Op::Maximum);
  if (!is_lower_bound && !is_f32(root, Op::Minimum)) return {};
  for (const int side : {0, 1}) {
    const Expr x = root.input(1 - side);
    const auto number = single_number(root.input(side));
    if (!number || std::isnan(*number) || !keeps_shape(x, root.input(side))) continue;
    const auto bound = static_cast<float>(*number);
    return is_lower_bound ? clamp(x, bound, kInfinity) : clamp(x, -kInfinity, bound);
  }
  return {};
}

Exprs recognize_rectifier(Expr root) {
  if (is_f32(root, Op::Maximum)) {
    for (const int side : {0, 1}) {
      const Expr slope = cofactor(root.input(side), root.input(1 - side));
      const auto number = slope ? single_number(slope) : std::nullopt;
      if (number > 0 && number < 1) return rectifier(root, root.input(1 - side), root.input(side));
    }
  }
  if (!is_f32(root, Op::Select)) return {};
  const Expr test = root.input(0);
  if (!is(test, Op::Less) && !is(test, Op::LessEqual)) return {};
  if (test.input(0).is_all(0) && test.input(1) == root.input(1))
    return rectifier(root, root.input(1), root.input(2));
  if (test.input(1).is_all(0) && test.input(0) == root.input(2))
    return rectifier(root, root.input(2), root.input(1));
  return {};
}

Exprs recognize_gated_activation(Expr root) {
  if (!is_f32(root, Op::Multiply) && !is_f32(root, Op::Divide)) return {};
  const Product product = product_of(root);
  if (product.factors.size() != 2 || !product.divisors.empty()) return {};
  for (const int side : {0, 1}) {
    const Expr x = product.factors[side];
    Affine gate = affine_of(product.factors[1 - side]);
    gate.scale *= product.coefficient;
    gate.offset *= product.coefficient;
    if (const auto activation = gated_activation(x, gate))
      return if_same_shape(root, activate(x, *activation));
  }
  return {};
}

}  // namespace weir::rewrites
