#include "ops/gradients/linalg.h"

#include "base/check.h"
#include "ops/linalg.h"
#include "ops/linalg_primitives.h"
#include "ops/vocabulary.h"

namespace weir::gradients {
namespace {

using ops::adjoint;
using ops::matmul;

/// Weighs the elements below, on and above the diagonal. A weight of zero drops even a NaN.
Expr triangles(Expr x, double below, double on, double above) {
  const Expr diagonal = ops::diagonal_numbers(ops::dim_of(x, -2), ops::dim_of(x, -1));
  const Expr zero = like(diagonal, 0);
  const auto part = [&](double weight) { return weight == 0 ? like(x, 0) : x * weight; };
  return ops::where(ops::less(diagonal, zero), part(below),
                    ops::where(ops::equal(diagonal, zero), part(on), part(above)));
}

/// From the gradient of a Hermitian matrix to that of the lower triangle which stands for it.
Expr folded_down(Expr gradient) { return triangles(gradient + adjoint(gradient), 1, 0.5, 0); }

/// `x` times the inverse of the adjoint of a triangle.
Expr over_adjoint(Expr x, Expr triangle, bool lower) {
  return adjoint(ops::solve_triangular(triangle, adjoint(x), lower));
}

Expr as_row(Expr values, Expr model) { return ops::cast(ops::expand_dims(values, {-2}), model.dtype()); }

/// At row i and column j, one over value j less value i. Zero where they are equal.
Expr inverse_gaps(Expr row) {
  const Expr gaps = row - ops::matrix_transpose(row);
  const Expr is_zero = ops::equal(gaps, like(gaps, 0));
  return ops::where(is_zero, like(gaps, 0), ops::reciprocal(ops::where(is_zero, like(gaps, 1), gaps)));
}

/// For a square `r`.
Expr tall_qr(Expr q, Expr r, Expr of_q, Expr of_r) {
  const Expr lower = triangles(matmul(r, adjoint(of_r)) - matmul(adjoint(of_q), q), 1, 0.5, 0);
  return over_adjoint(of_q + matmul(q, lower + adjoint(lower)), r, false);
}

void refuse_extra_columns(const Backward& op) {
  if (op.attributes().get<bool>("full") && op.input(0).dim(-2) != op.input(0).dim(-1))
    unsupported("the gradient of the full bases of {}, which are not unique", op.node().op);
}

}  // namespace

Exprs solve_triangular(const Backward& op) {
  const bool lower = op.attributes().get<bool>("lower");
  const Expr of_b = op.builder().apply(prim::kSolveTriangular, {adjoint(op.input(0)), op.gradient()},
                                       op.attributes().with("lower", !lower));
  const double on = op.attributes().get<bool>("unit_diagonal") ? 0 : -1;
  return {triangles(matmul(of_b, adjoint(op.output())), lower ? -1 : 0, on, lower ? 0 : -1), of_b};
}

Exprs cholesky(const Backward& op) {
  const Expr upper = adjoint(op.output());
  const Expr middle = triangles(matmul(upper, op.gradient()), 1, 0.5, 0);
  return folded_down(ops::solve_triangular(upper, over_adjoint(middle, upper, false), false));
}

Exprs lu(const Backward& op) {
  // The sign is piecewise constant.
  if (!op.has_gradient(0)) return Exprs(1);
  const Expr both = op.output();
  const Expr lower = triangles(both, 1, 0, 0) + triangles(ops::full_like(both, 1), 0, 1, 0);
  const Expr upper = triangles(both, 0, 1, 1);
  const Expr middle = triangles(matmul(adjoint(lower), op.gradient()), 1, 0, 0) +
                      triangles(matmul(op.gradient(), adjoint(upper)), 0, 1, 1);
  const Expr reordered = ops::solve_triangular(adjoint(lower), over_adjoint(middle, upper, false), false);
  return matmul(ops::cast(ops::one_hot(op.output(1), ops::dim_of(both, -1), -2), both.dtype()), reordered);
}

Exprs qr(const Backward& op) {
  const Expr x = op.input(0);
  const Expr q = op.output(0);
  const int64_t rows = x.dim(-2);
  if (is_complex(x.dtype())) unsupported("the gradient of a complex qr");
  if (rows >= x.dim(-1)) {
    refuse_extra_columns(op);
    return tall_qr(q, op.output(1), op.gradient(0), op.gradient(1));
  }
  const auto left = [&](Expr matrix) { return ops::slice(matrix, -1, 0, rows); };
  const auto right = [&](Expr matrix) { return ops::slice(matrix, -1, rows, ops::kPastEnd); };
  const Expr of_q = op.gradient(0) + matmul(right(x), adjoint(right(op.gradient(1))));
  return ops::concat(
      {tall_qr(q, left(op.output(1)), of_q, left(op.gradient(1))), matmul(q, right(op.gradient(1)))}, -1);
}

Exprs svd(const Backward& op) {
  const Expr x = op.input(0);
  const bool has_vectors = op.outputs().size() > 1;
  const Exprs thin = has_vectors && !op.attributes().get<bool>("full") ? op.outputs() : ops::svd(x, false);
  const Expr u = thin[1];
  const Expr v = thin[2];
  const Expr through_values = matmul(u * as_row(op.gradient(0), x), adjoint(v));
  if (!has_vectors || (!op.has_gradient(1) && !op.has_gradient(2))) return through_values;
  refuse_extra_columns(op);
  if (is_complex(x.dtype())) unsupported("the gradient of complex singular vectors");
  const Expr values = as_row(thin[0], x);
  // A basis turns within its own span, and out of it unless it is square.
  const auto through = [&](Expr basis, Expr gradient) {
    const Expr within = matmul(adjoint(basis), gradient);
    const Expr turn = matmul(basis, inverse_gaps(ops::square(values)) * (within - adjoint(within)) * values);
    return basis.dim(-2) == basis.dim(-1) ? turn : turn + (gradient - matmul(basis, within)) / values;
  };
  return through_values + matmul(through(u, op.gradient(1)), adjoint(v)) +
         matmul(u, adjoint(through(v, op.gradient(2))));
}

Exprs eigh(const Backward& op) {
  const Expr vectors = op.output(1);
  Expr moved = vectors * as_row(op.gradient(0), vectors);
  if (op.has_gradient(1)) {
    const Expr gaps = inverse_gaps(as_row(op.output(0), vectors));
    moved = moved + matmul(vectors, gaps * matmul(adjoint(vectors), op.gradient(1)));
  }
  return folded_down(matmul(moved, adjoint(vectors)));
}

}  // namespace weir::gradients
