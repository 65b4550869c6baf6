#include <numbers>

#include "ops/elementwise_primitives.h"
#include "ops/gradients/derivative.h"
#include "ops/gradients/rules.h"
#include "ops/vocabulary.h"

namespace weir::gradients {
namespace {

using namespace ops;
using Op = ElementOp;

Expr where_true(Expr condition, Expr x) { return where(condition, x, like(x, 0)); }

/// `a / b`, and zero where `b` is.
Expr safe_divide(Expr a, Expr b) {
  const Expr is_nonzero = not_equal(b, like(b, 0));
  return where_true(is_nonzero, a / where(is_nonzero, b, like(b, 1)));
}

}  // namespace

Expr derivative(Op op, Expr x, Expr y) {
  constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;
  switch (op) {
    case Op::Square:
      return x * 2.0;
    case Op::Reciprocal:
      return -square(y);
    case Op::Sqrt:
      return 0.5 / y;
    case Op::Rsqrt:
      return square(y) * y * -0.5;
    case Op::Exp:
      return y;
    case Op::Expm1:
      return y + 1.0;
    case Op::Log:
      return reciprocal(x);
    case Op::Log1p:
      return reciprocal(x + 1.0);
    case Op::Sin:
      return cos(x);
    case Op::Cos:
      return -sin(x);
    case Op::Tan:
      return square(y) + 1.0;
    case Op::Asin:
      return reciprocal(cos(y));
    case Op::Acos:
      return -reciprocal(sin(y));
    case Op::Atan:
      return reciprocal(square(x) + 1.0);
    case Op::Sinh:
      return cosh(x);
    case Op::Cosh:
      return sinh(x);
    case Op::Tanh:
      return 1.0 - square(y);
    case Op::Asinh:
      return reciprocal(cosh(y));
    case Op::Acosh:
      return reciprocal(sinh(y));
    case Op::Atanh:
      return reciprocal(1.0 - square(x));
    case Op::Sigmoid:
      return y * (1.0 - y);
    case Op::Softplus:
      return sigmoid(x);
    case Op::Erf:
      return exp(-square(x)) * kErfSlope;
    case Op::Erfc:
      return exp(-square(x)) * -kErfSlope;
    case Op::Lgamma:
      return digamma(x);
    case Op::Digamma:
      return polygamma(like(x, 1), x);
    case Op::Ndtri:
      return exp(square(y) * 0.5) * (std::numbers::sqrt2 / std::numbers::inv_sqrtpi);
    default:
      return {};
  }
}

namespace {

/// The derivative by input `index` of an op with several inputs. Null if there is no rule.
Expr partial_derivative(Op op, const Exprs& in, Expr y, int index) {
  const Expr a = in[0];
  const Expr b = in[1];
  switch (op) {
    case Op::Multiply:
      return in[1 - index];
    case Op::Divide:
      return index == 0 ? reciprocal(b) : -y / b;
    case Op::Remainder:
      return index == 0 ? like(a, 1) : -trunc(a / b);
    case Op::FloorMod:
      return index == 0 ? like(a, 1) : -floor(a / b);
    case Op::Power: {
      if (index == 0) return b * power(a, where(equal(b, like(b, 0)), like(b, 1), b - 1.0));
      const Expr has_logarithm = is_complex(a.dtype()) ? not_equal(a, like(a, 0)) : greater(a, like(a, 0));
      return y * log(where(has_logarithm, a, like(a, 1)));
    }
    case Op::Atan2:
      return safe_divide(index == 0 ? b : -a, square(a) + square(b));
    case Op::Hypot:
      return safe_divide(in[index], y);
    case Op::Igamma:
    case Op::Igammac:
      return index == 0 ? Expr() : exp((a - 1.0) * log(b) - b - lgamma(a)) * (op == Op::Igamma ? 1.0 : -1.0);
    case Op::Zeta:
      return index == 0 ? Expr() : -a * zeta(a + 1.0, b);
    case Op::Polygamma:
      return index == 0 ? Expr() : polygamma(a + 1.0, b);
    case Op::Betainc:
      if (index < 2) return {};
      return exp((a - 1.0) * log(in[2]) + (b - 1.0) * log1p(-in[2]) + lgamma(a + b) - lgamma(a) - lgamma(b));
    default:
      return {};
  }
}

/// Whether the first operand of a maximum or a minimum takes the gradient. It does in a tie, except against
/// a constant, so that a rectifier has no slope at zero.
Expr first_wins(Op op, const Backward& backward) {
  const Expr a = backward.input(0);
  const Expr b = backward.input(1);
  const Expr larger = op == Op::Maximum ? a : b;
  const Expr smaller = op == Op::Maximum ? b : a;
  // A weight may be a constant here, but is none in the graph that is differentiated.
  return backward.node().input(1).type().constant ? greater(larger, smaller) : greater_equal(larger, smaller);
}

/// Of the result's shape. Null if it is zero.
Expr gradient_of_input(const Backward& backward, Op op, int index) {
  const Expr x = backward.input(0);
  const Expr dy = backward.gradient();
  switch (op) {
    case Op::Sign:
      if (is_complex(x.dtype())) break;
      [[fallthrough]];
    case Op::Floor:
    case Op::Ceil:
    case Op::Round:
    case Op::FloorDivide:
      return {};
    case Op::Cast:
    case Op::Real:
      return cast(dy, x.dtype());
    case Op::Imag:
      return complex(like(dy, 0), dy);
    case Op::Conjugate:
      return conj(dy);
    case Op::Complex:
      return index == 0 ? real(dy) : imag(dy);
    case Op::Abs:
      return cast(dy, x.dtype()) * sign(x);
    case Op::Negate:
      return -dy;
    case Op::Add:
      return dy;
    case Op::Subtract:
      return index == 0 ? dy : -dy;
    case Op::Maximum:
    case Op::Minimum:
    case Op::Select: {
      const bool is_select = op == Op::Select;
      const Expr takes_first = is_select ? x : first_wins(op, backward);
      return index == (is_select ? 1 : 0) ? where_true(takes_first, dy) : where(takes_first, like(dy, 0), dy);
    }
    default:
      break;
  }
  const Expr slope = operand_count(op) == 1
                         ? derivative(op, x, backward.output())
                         : partial_derivative(op, backward.inputs(), backward.output(), index);
  if (!slope) unsupported("the gradient of {} by its input {}", backward.node().op, index);
  return dy * conj(slope);
}

}  // namespace

Exprs none(const Backward& op) { return Exprs(op.inputs().size()); }

Exprs elementwise(const Backward& op) {
  const std::optional<Op> kind = element_op(op.node());
  if (!kind) unsupported("the gradient of {}", op.node().op);
  Exprs gradients = none(op);
  for (int index = 0; index < std::ssize(gradients); ++index) {
    const Expr gradient = op.wants(index) ? gradient_of_input(op, *kind, index) : Expr();
    if (gradient)
      gradients[index] = gradients.size() == 1 ? gradient : sum_to_shape_of(gradient, op.input(index));
  }
  return gradients;
}

}  // namespace weir::gradients
