#include "ops/linalg.h"

#include <algorithm>
#include <limits>

#include "ops/evaluated.h"
#include "ops/linalg_primitives.h"
#include "ops/vocabulary.h"

namespace weir::ops {
namespace {

/// The matrices `x` in the type that the decompositions compute in. Their shape is then static.
Expr widened(Expr x) {
  check(is_float(x.dtype()) || is_complex(x.dtype()), "expected matrices of floats, but got {}", x.dtype());
  check(x.static_dims().size() >= 2, "expected matrices, but got shape {}", x.shape());
  return cast(x, is_complex(x.dtype()) ? DType::Complex128 : DType::Float64);
}

Expr widened_square(Expr x) {
  const Expr wide = widened(x);
  check(x.dim(-1) == x.dim(-2), "expected square matrices, but got shape {}", x.shape());
  return wide;
}

DType real_type(Expr x) { return real(like(x, 0)).dtype(); }

Dims leading_axes(Expr x) { return x.static_dims().sub(0, x.rank() - 2); }

Dims joined(Dims leading, const Dims& trailing) {
  leading.append(trailing);
  return leading;
}

/// A result with the leading axes of `x`.
Declared for_each_of(Expr x, DType dtype, const Dims& trailing) {
  return {dtype, joined(leading_axes(x), trailing)};
}

/// The matrices of a system `a x = b`, with the same leading axes.
Exprs system_of(Expr a, Expr b) {
  check(a.dtype() == b.dtype(), "the matrices differ in type: {} and {}", a.dtype(), b.dtype());
  check(a.dim(-2) == b.dim(-2), "matrices of shapes {} and {} differ in rows", a.shape(), b.shape());
  const Dims leading = broadcast_shapes(leading_axes(a), leading_axes(b)).dims();
  return {broadcast_to(a, joined(leading, {a.dim(-2), a.dim(-1)})),
          broadcast_to(b, joined(leading, {b.dim(-2), b.dim(-1)}))};
}

Exprs factor_lu(Expr x, bool refuses_singular) {
  return apply_declared(
      prim::kLu, {x},
      {{x.dtype(), x.shape()}, for_each_of(x, DType::Int64, {x.dim(-1)}), for_each_of(x, DType::Float64, {})},
      {{"refuses_singular", refuses_singular}});
}

Expr substitute(Expr a, Expr b, bool lower, bool unit_diagonal) {
  return apply_declared(prim::kSolveTriangular, {a, b}, {{b.dtype(), b.shape()}},
                        {{"lower", lower}, {"unit_diagonal", unit_diagonal}})[0];
}

/// The factors whose product is the determinant: a sign, then the pivots along a last axis.
Exprs determinant_factors(Expr x) {
  const Exprs factors = factor_lu(widened_square(x), false);
  const Expr flat = merge_axes(factors[0], x.rank() - 2, x.rank());
  return {cast(factors[2], flat.dtype()), slice(flat, -1, 0, kPastEnd, x.dim(-1) + 1)};
}

}  // namespace

Expr cholesky(Expr x) {
  const Expr wide = widened_square(x);
  return cast(apply_declared(prim::kCholesky, {wide}, {{wide.dtype(), wide.shape()}})[0], x.dtype());
}

Exprs lu(Expr x) {
  const Exprs factors = factor_lu(widened_square(x), true);
  return {cast(factors[0], x.dtype()), factors[1]};
}

Exprs qr(Expr x, bool full) {
  const Expr wide = widened(x);
  const int64_t inner = full ? x.dim(-2) : std::min(x.dim(-2), x.dim(-1));
  const Exprs factors = apply_declared(
      prim::kQr, {wide},
      {for_each_of(x, wide.dtype(), {x.dim(-2), inner}), for_each_of(x, wide.dtype(), {inner, x.dim(-1)})},
      {{"full", full}});
  return {cast(factors[0], x.dtype()), cast(factors[1], x.dtype())};
}

Exprs svd(Expr x, bool full) {
  const Expr wide = widened(x);
  const int64_t count = std::min(x.dim(-2), x.dim(-1));
  const auto basis = [&](int64_t size) { return for_each_of(x, wide.dtype(), {size, full ? size : count}); };
  const Exprs factors = apply_declared(
      prim::kSvd, {wide}, {for_each_of(x, DType::Float64, {count}), basis(x.dim(-2)), basis(x.dim(-1))},
      {{"vectors", true}, {"full", full}});
  return {cast(factors[0], real_type(x)), cast(factors[1], x.dtype()), cast(factors[2], x.dtype())};
}

Expr singular_values(Expr x) {
  const Expr wide = widened(x);
  const Declared values = for_each_of(x, DType::Float64, {std::min(x.dim(-2), x.dim(-1))});
  return cast(apply_declared(prim::kSvd, {wide}, {values}, {{"vectors", false}, {"full", false}})[0],
              real_type(x));
}

Exprs eigh(Expr x) {
  const Expr wide = widened_square(x);
  const Exprs factors = apply_declared(
      prim::kEigh, {wide}, {for_each_of(x, DType::Float64, {x.dim(-1)}), {wide.dtype(), wide.shape()}});
  return {cast(factors[0], real_type(x)), cast(factors[1], x.dtype())};
}

Expr det(Expr x) {
  const Exprs factors = determinant_factors(x);
  return cast(factors[0] * reduce(Reduction::Product, factors[1], {-1}), x.dtype());
}

Exprs slogdet(Expr x) {
  const Exprs factors = determinant_factors(x);
  const Expr phase = factors[0] * reduce(Reduction::Product, sign(factors[1]), {-1});
  return {cast(phase, x.dtype()), cast(sum(log(abs(factors[1])), {-1}), x.dtype())};
}

Expr inverse(Expr x) {
  const Expr size = dim_of(widened_square(x), -1);
  return solve(x, cast(equal(diagonal_numbers(size, size), like(size, 0)), x.dtype()));
}

Expr solve(Expr a, Expr b) {
  const Exprs system = system_of(widened_square(a), widened(b));
  const Exprs factors = factor_lu(system[0], true);
  const int row_axis = system[1].rank() - 2;
  const Expr reordered = gather(system[1], factors[1], row_axis, row_axis);
  return cast(substitute(factors[0], substitute(factors[0], reordered, true, true), false, false), a.dtype());
}

Expr solve_triangular(Expr a, Expr b, bool lower) {
  const Exprs system = system_of(widened_square(a), widened(b));
  return cast(substitute(system[0], system[1], lower, false), a.dtype());
}

Expr least_squares(Expr a, Expr b) {
  const Exprs system = system_of(widened(a), widened(b));
  const Exprs factors = svd(system[0], false);
  const Expr values = factors[0];
  // Values at the level of the input's own rounding errors count as zero.
  const double epsilon = real_type(a) == DType::Float64 ? std::numeric_limits<double>::epsilon()
                                                        : std::numeric_limits<float>::epsilon();
  const Expr noise =
      reduce(Reduction::Max, values, {-1}, true) * (epsilon * static_cast<double>(values.dim(-1)));
  const Expr inverted =
      cast(where(greater(values, noise), reciprocal(values), like(values, 0)), system[0].dtype());
  return cast(matmul(factors[2], expand_dims(inverted, {-1}) * matmul(adjoint(factors[1]), system[1])),
              a.dtype());
}

Expr adjoint(Expr x) { return matrix_transpose(is_complex(x.dtype()) ? conj(x) : x); }

Expr diagonal_numbers(Expr rows, Expr columns) { return arange(columns) - expand_dims(arange(rows), {1}); }

}  // namespace weir::ops
