#include "ops/elementwise.h"

#include <limits>
#include <numbers>

#include "ops/elementwise_primitives.h"
#include "ops/movement.h"

namespace weir::ops {
namespace {

using Op = ElementOp;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Expr apply(Op op, const Exprs& inputs) { return inputs[0].builder().apply(prim::of(op), inputs); }

Expr round_with(Op op, Expr x) { return is_integer(x.dtype()) ? x : apply(op, x); }

}  // namespace

Expr in_full_precision(Expr x, FunctionRef<Expr(Expr)> function) {
  return is_half(x.dtype()) ? cast(function(cast(x, DType::Float32)), x.dtype()) : function(x);
}

Expr cast(Expr x, DType dtype) {
  return x.dtype() == dtype ? x : x.builder().apply(prim::of(Op::Cast), x, {{"dtype", dtype}});
}

Expr where(Expr condition, Expr if_true, Expr if_false) {
  return apply(Op::Select, {condition, if_true, if_false});
}
Expr betainc(Expr a, Expr b, Expr x) { return apply(Op::Betainc, {a, b, x}); }

Expr add(Expr a, Expr b) { return apply(Op::Add, {a, b}); }
Expr subtract(Expr a, Expr b) { return apply(Op::Subtract, {a, b}); }
Expr multiply(Expr a, Expr b) { return apply(Op::Multiply, {a, b}); }
Expr divide(Expr a, Expr b) { return apply(Op::Divide, {a, b}); }
Expr floor_divide(Expr a, Expr b) { return apply(Op::FloorDivide, {a, b}); }
Expr remainder(Expr a, Expr b) { return apply(Op::FloorMod, {a, b}); }
Expr fmod(Expr a, Expr b) { return apply(Op::Remainder, {a, b}); }
Expr power(Expr a, Expr b) { return apply(Op::Power, {a, b}); }
Expr maximum(Expr a, Expr b) { return apply(Op::Maximum, {a, b}); }
Expr minimum(Expr a, Expr b) { return apply(Op::Minimum, {a, b}); }
Expr arctan2(Expr y, Expr x) { return apply(Op::Atan2, {y, x}); }
Expr equal(Expr a, Expr b) { return apply(Op::Equal, {a, b}); }
Expr not_equal(Expr a, Expr b) { return apply(Op::NotEqual, {a, b}); }
Expr less(Expr a, Expr b) { return apply(Op::Less, {a, b}); }
Expr less_equal(Expr a, Expr b) { return apply(Op::LessEqual, {a, b}); }
Expr bitwise_and(Expr a, Expr b) { return apply(Op::And, {a, b}); }
Expr bitwise_or(Expr a, Expr b) { return apply(Op::Or, {a, b}); }
Expr bitwise_xor(Expr a, Expr b) { return apply(Op::Xor, {a, b}); }
Expr left_shift(Expr x, Expr count) { return apply(Op::ShiftLeft, {x, count}); }
Expr right_shift(Expr x, Expr count) { return apply(Op::ShiftRight, {x, count}); }
Expr polygamma(Expr order, Expr x) { return apply(Op::Polygamma, {order, x}); }
Expr zeta(Expr x, Expr q) { return apply(Op::Zeta, {x, q}); }
Expr igamma(Expr a, Expr x) { return apply(Op::Igamma, {a, x}); }
Expr igammac(Expr a, Expr x) { return apply(Op::Igammac, {a, x}); }
Expr complex(Expr real, Expr imaginary) { return apply(Op::Complex, {real, imaginary}); }
Expr greater(Expr a, Expr b) { return less(b, a); }
Expr greater_equal(Expr a, Expr b) { return less_equal(b, a); }

Expr negative(Expr x) { return apply(Op::Negate, x); }
Expr sign(Expr x) { return apply(Op::Sign, x); }
Expr square(Expr x) { return apply(Op::Square, x); }
Expr sqrt(Expr x) { return apply(Op::Sqrt, x); }
Expr rsqrt(Expr x) { return apply(Op::Rsqrt, x); }
Expr exp(Expr x) { return apply(Op::Exp, x); }
Expr expm1(Expr x) { return apply(Op::Expm1, x); }
Expr log(Expr x) { return apply(Op::Log, x); }
Expr log1p(Expr x) { return apply(Op::Log1p, x); }
Expr sin(Expr x) { return apply(Op::Sin, x); }
Expr cos(Expr x) { return apply(Op::Cos, x); }
Expr tan(Expr x) { return apply(Op::Tan, x); }
Expr arcsin(Expr x) { return apply(Op::Asin, x); }
Expr arccos(Expr x) { return apply(Op::Acos, x); }
Expr arctan(Expr x) { return apply(Op::Atan, x); }
Expr sinh(Expr x) { return apply(Op::Sinh, x); }
Expr cosh(Expr x) { return apply(Op::Cosh, x); }
Expr tanh(Expr x) { return apply(Op::Tanh, x); }
Expr arcsinh(Expr x) { return apply(Op::Asinh, x); }
Expr arccosh(Expr x) { return apply(Op::Acosh, x); }
Expr arctanh(Expr x) { return apply(Op::Atanh, x); }
Expr invert(Expr x) { return apply(Op::Not, x); }
Expr erf(Expr x) { return apply(Op::Erf, x); }
Expr erfc(Expr x) { return apply(Op::Erfc, x); }
Expr ndtri(Expr x) { return apply(Op::Ndtri, x); }
Expr lgamma(Expr x) { return apply(Op::Lgamma, x); }
Expr digamma(Expr x) { return apply(Op::Digamma, x); }
Expr sigmoid(Expr x) { return apply(Op::Sigmoid, x); }
Expr softplus(Expr x) { return apply(Op::Softplus, x); }

Expr abs(Expr x) { return is_complex(x.dtype()) ? apply(Op::Hypot, {real(x), imag(x)}) : apply(Op::Abs, x); }
Expr reciprocal(Expr x) { return is_integer(x.dtype()) ? 1.0 / x : apply(Op::Reciprocal, x); }
Expr floor(Expr x) { return round_with(Op::Floor, x); }
Expr ceil(Expr x) { return round_with(Op::Ceil, x); }
Expr rint(Expr x) { return round_with(Op::Round, x); }
Expr trunc(Expr x) { return where(less(x, like(x, 0)), ceil(x), floor(x)); }

Expr isnan(Expr x) { return not_equal(x, x); }

Expr isinf(Expr x) {
  if (is_complex(x.dtype())) return bitwise_or(isinf(real(x)), isinf(imag(x)));
  return is_float(x.dtype()) ? equal(abs(x), like(x, kInfinity)) : not_equal(x, x);
}

Expr isfinite(Expr x) {
  if (is_complex(x.dtype())) return bitwise_and(isfinite(real(x)), isfinite(imag(x)));
  return is_float(x.dtype()) ? less(abs(x), like(x, kInfinity)) : equal(x, x);
}

Expr real(Expr x) { return is_complex(x.dtype()) ? apply(Op::Real, x) : x; }
Expr imag(Expr x) { return is_complex(x.dtype()) ? apply(Op::Imag, x) : full_like(x, 0); }
Expr conj(Expr x) { return is_complex(x.dtype()) ? apply(Op::Conjugate, x) : x; }
Expr angle(Expr x) { return arctan2(imag(x), real(x)); }

Expr clip(Expr x, Expr low, Expr high) {
  if (low) x = maximum(x, low);
  return high ? minimum(x, high) : x;
}

Expr relu(Expr x) { return maximum(like(x, 0), x); }
Expr leaky_relu(Expr x, Expr slope) { return where(greater(x, like(x, 0)), x, slope * x); }

Expr hard_sigmoid(Expr x, double alpha, double beta) {
  return in_full_precision(
      x, [&](Expr wide) { return clip(wide * alpha + beta, like(wide, 0), like(wide, 1)); });
}

Expr softsign(Expr x) {
  return in_full_precision(x, [](Expr wide) { return wide / (abs(wide) + 1.0); });
}

Expr elu(Expr x, double alpha) {
  return in_full_precision(x, [&](Expr wide) {
    // The bound keeps an overflow in the branch not taken out of gradients.
    const Expr zero = like(wide, 0);
    return where(greater(wide, zero), wide, expm1(minimum(wide, zero)) * alpha);
  });
}

Expr gelu(Expr x, bool tanh_approximation) {
  return in_full_precision(x, [&](Expr wide) {
    constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    const Expr step = tanh_approximation ? tanh((wide + square(wide) * wide * 0.044715) * kRootOfTwoOverPi)
                                         : erf(wide * (std::numbers::sqrt2 / 2));
    return wide * 0.5 * (step + 1.0);
  });
}

}  // namespace weir::ops
