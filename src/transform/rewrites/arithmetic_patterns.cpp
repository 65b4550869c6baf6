#include "transform/rewrites/arithmetic_patterns.h"

#include <cmath>

namespace weir::rewrites {
namespace {

using Op = ElementOp;

/// No pattern is deeper, and the bound keeps the search of a long chain short.
constexpr int kMaxDepth = 6;

void collect_factors(Expr x, int depth, Product& product) {
  const bool opens = depth == 0 || (depth < kMaxDepth && x.has_one_use());
  if (const auto number = single_number(x)) {
    product.coefficient *= *number;
  } else if (opens && is(x, Op::Multiply)) {
    collect_factors(x.input(0), depth + 1, product);
    collect_factors(x.input(1), depth + 1, product);
  } else if (opens && is(x, Op::Negate)) {
    product.coefficient = -product.coefficient;
    collect_factors(x.input(0), depth + 1, product);
  } else if (opens && is(x, Op::Divide)) {
    collect_factors(x.input(0), depth + 1, product);
    if (const auto divisor = single_number(x.input(1))) {
      product.coefficient /= *divisor;
    } else {
      product.divisors.push_back(x.input(1));
    }
  } else {
    product.factors.push_back(x);
  }
}

/// The one node that makes `y`, if it is arithmetic with a single number.
std::optional<Affine> affine_step(Expr y) {
  const auto op = element_op(y.node());
  if (op == Op::Negate) return Affine{y.input(0), -1};
  if (op != Op::Add && op != Op::Subtract && op != Op::Multiply && op != Op::Divide) return {};
  for (const int side : {1, 0}) {
    const auto number = single_number(y.input(side));
    if (!number) continue;
    const Expr x = y.input(1 - side);
    if (op == Op::Add) return Affine{x, 1, *number};
    if (op == Op::Subtract) return side == 1 ? Affine{x, 1, -*number} : Affine{x, -1, *number};
    if (op == Op::Multiply) return Affine{x, *number};
    if (side == 1) return Affine{x, 1 / *number};
  }
  return {};
}

std::optional<Cubic> multiply(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return {};
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

std::optional<Cubic> cubic_within(int depth, Expr y, Expr x) {
  if (y == x) return Cubic{0, 1};
  if (const auto number = single_number(y)) return Cubic{*number};
  const auto op = element_op(y.node());
  if (depth == 0 || (op != Op::Add && op != Op::Multiply && op != Op::Divide && op != Op::Square)) return {};
  const auto a = cubic_within(depth - 1, y.input(0), x);
  if (!a) return {};
  if (op == Op::Square) return multiply(*a, *a);
  if (op == Op::Divide) {
    const auto divisor = single_number(y.input(1));
    return divisor ? multiply(*a, {1 / *divisor}) : std::nullopt;
  }
  auto b = cubic_within(depth - 1, y.input(1), x);
  if (!b) return {};
  if (op == Op::Multiply) return multiply(*a, *b);
  for (size_t i = 0; i < a->size(); ++i) (*b)[i] += (*a)[i];
  return b;
}

}  // namespace

std::optional<double> single_number(Expr x) {
  if (!x.is_constant() || !is_float(x.dtype()) || x.constant().size() != 1) return {};
  return x.to_double();
}

bool is_close(double actual, double expected) {
  return std::abs(actual - expected) <= 5e-7 * std::abs(expected);
}

Product product_of(Expr x) {
  Product product;
  collect_factors(x, 0, product);
  return product;
}

Affine affine_of(Expr y) {
  Affine affine{y};
  for (int depth = 0; depth < kMaxDepth; ++depth) {
    const auto step = affine_step(affine.x);
    if (!step) break;
    affine = {step->x, affine.scale * step->scale, affine.scale * step->offset + affine.offset};
  }
  return affine;
}

std::optional<Cubic> cubic_of(Expr y, Expr x) { return cubic_within(kMaxDepth, y, x); }

Exprs if_same_shape(Expr root, Expr replacement) {
  return root.shape().has_rank() && root.shape() == replacement.shape() ? Exprs(replacement) : Exprs();
}

}  // namespace weir::rewrites
