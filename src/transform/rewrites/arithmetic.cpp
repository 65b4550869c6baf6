#include <algorithm>

#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "transform/rewrites/arithmetic_patterns.h"
#include "transform/rewrites/elementwise.h"

namespace weir::rewrites {
namespace {

using Op = ElementOp;

Exprs simplify_power(Expr x, Expr exponent) {
  const auto number = single_number(exponent);
  if (!number || !keeps_shape(x, exponent)) return {};
  if (number == 2) return ops::square(x);
  if (number == 3) return ops::square(x) * x;
  if (number == 4) return ops::square(ops::square(x));
  if (number == 0.5) return ops::sqrt(x);
  if (number == -0.5) return ops::rsqrt(x);
  if (number == -1) return ops::reciprocal(x);
  return {};
}

/// A real or imaginary part. Null is zero, which costs no arithmetic.
struct Part {
  Expr value;

  Part operator-() const { return {value ? -value : value}; }
  Part operator*(Part other) const {
    if (!value || !other.value) return {};
    return {value * other.value};
  }
  Part operator+(Part other) const {
    if (!value || !other.value) return value ? *this : other;
    return {value + other.value};
  }
  Part operator-(Part other) const {
    return value && other.value ? Part{value - other.value} : *this + -other;
  }
};

struct Parts {
  Part real;
  Part imaginary;
};

Parts parts_of(Expr z) {
  const auto part = [](Expr x) { return Part{single_number(x) == 0 ? Expr() : x}; };
  if (is(z, Op::Complex)) return {part(z.input(0)), part(z.input(1))};
  return {part(ops::real(z)), part(ops::imag(z))};
}

std::optional<Parts> complex_result(Op op, Expr root) {
  if (op == Op::Cast && root.input(0).dtype() == DType::Float32) return Parts{{root.input(0)}, {}};
  if (op != Op::Negate && op != Op::Conjugate && op != Op::Exp && op != Op::Square && op != Op::Add &&
      op != Op::Subtract && op != Op::Multiply) {
    return {};
  }
  const auto [a, b] = parts_of(root.input(0));
  if (op == Op::Negate) return Parts{-a, -b};
  if (op == Op::Conjugate) return Parts{a, -b};
  if (op == Op::Exp) {
    const Part size = {a.value ? ops::exp(a.value) : root.builder().scalar(1, DType::Float32)};
    if (!b.value) return Parts{size, {}};
    return Parts{size * Part{ops::cos(b.value)}, size * Part{ops::sin(b.value)}};
  }
  const auto [c, d] = parts_of(root.inputs().back());
  if (op == Op::Add) return Parts{a + c, b + d};
  if (op == Op::Subtract) return Parts{a - c, b - d};
  return Parts{a * c - b * d, a * d + b * c};
}

}  // namespace

Exprs simplify_arithmetic(Expr root) {
  const auto op = element_op(root.node());
  if (!op || !is_float(root.dtype())) return {};
  const Expr a = root.input(0);
  const Expr b = root.input(root.node().input_count() - 1);
  if (op == Op::Power) return simplify_power(a, b);
  if (op == Op::Multiply && a == b) return ops::square(a);
  if (op == Op::Reciprocal && is(a, Op::Sqrt)) return ops::rsqrt(a.input(0));
  if (op == Op::Square && is(a, Op::Negate)) return ops::square(a.input(0));
  if (op == Op::Divide && a.is_all(1) && keeps_shape(b, a)) return ops::reciprocal(b);
  if ((op == Op::Add || op == Op::Subtract) && b.is_all(0) && keeps_shape(a, b)) return a;
  if (op == Op::Add && a.is_all(0) && keeps_shape(b, a)) return b;
  return {};
}

Exprs drop_broadcast_operand(Expr root) {
  if (!element_op(root.node()) || !root.shape().is_static()) return {};
  Exprs inputs = root.inputs();
  const auto is_broadcast = [](Expr x) { return x.is(prim::kBroadcast); };
  if (std::ranges::none_of(inputs, is_broadcast)) return {};
  for (Expr& input : inputs) {
    if (is_broadcast(input)) input = input.input(0);
  }
  const Expr result = root.builder().apply(*root.node().primitive, inputs, root.attributes());
  return result.shape() == root.shape() ? result : ops::broadcast_to(result, root.dims());
}

Exprs split_complex_arithmetic(Expr root) {
  const auto op = element_op(root.node());
  if (!op || root.dtype() != DType::Complex64) return {};
  const auto parts = complex_result(*op, root);
  // With neither part, nothing would have the shape.
  if (!parts || (!parts->real.value && !parts->imaginary.value)) return {};
  const auto whole = [&](Part part) {
    return part.value ? part.value : root.builder().scalar(0, DType::Float32);
  };
  return if_same_shape(root, ops::complex(whole(parts->real), whole(parts->imaginary)));
}

Exprs unroll_pair_sum(Expr root) {
  if (!root.is(prim::kReduce) || root.attributes().object<Reduction>("reduction") != Reduction::Sum)
    return {};
  const auto axes = root.attributes().get<Dims>("axes");
  const Expr x = root.input(0);
  if (axes.size() != 1 || x.dims()[axes[0]] != 2) return {};
  const bool squares = is(x, Op::Square) && x.has_one_use();
  const auto term = [&](int64_t index) {
    const Expr source = squares ? x.input(0) : x;
    const Expr part = root.rank() == x.rank() ? ops::slice(source, axes[0], index, index + 1)
                                              : ops::take(source, axes[0], index);
    return squares ? ops::square(part) : part;
  };
  return term(0) + term(1);
}

}  // namespace weir::rewrites
