#pragma once

#include <array>
#include <optional>

#include "ops/elementwise_primitives.h"

/// Reads f32 arithmetic without regard to how a file happens to order and group it.
namespace weir::rewrites {

/// The value of a float constant with one element.
std::optional<double> single_number(Expr x);

/// Whether the two differ by no more than the rounding of a few f32 constants.
bool is_close(double actual, double expected);

/// `coefficient` times each of `factors`, divided by each of `divisors`.
struct Product {
  double coefficient = 1;
  Exprs factors;
  Exprs divisors;
};

/// Looks through products, quotients and negations that nothing else uses.
Product product_of(Expr x);

/// `scale * x + offset`
struct Affine {
  Expr x;
  double scale = 1;
  double offset = 0;
};

/// Looks through all arithmetic with single numbers.
Affine affine_of(Expr y);

/// The constant term first.
using Cubic = std::array<double, 4>;

/// `y` as a polynomial in `x`, if it is a short one.
std::optional<Cubic> cubic_of(Expr y, Expr x);

/// `replacement`, unless a constant that it leaves out gave `root` a higher rank.
Exprs if_same_shape(Expr root, Expr replacement);

}  // namespace weir::rewrites
