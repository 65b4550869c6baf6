#pragma once

#include "ops/builder.h"

/// Matrices are the last two axes, of real or complex floats. The leading axes of two operands broadcast.
namespace weir::ops {

/// The lower factor, from the lower triangle. It is NaN where a matrix is not positive definite.
Expr cholesky(Expr x);
/// With partial pivoting: both factors in one matrix, then int64 `p` such that row `i` of their product is
/// row `p[i]` of `x`.
Exprs lu(Expr x);
/// Q and R. Unless `full`, Q has no more columns than `x`.
Exprs qr(Expr x, bool full);
/// The real singular values, largest first, then U and V, where `x = U S Vᴴ`.
Exprs svd(Expr x, bool full);
Expr singular_values(Expr x);
/// Of a Hermitian matrix given by its lower triangle: the real eigenvalues, rising, then the eigenvectors as
/// columns.
Exprs eigh(Expr x);

Expr det(Expr x);
/// The determinant's sign or phase, then the logarithm of its magnitude, both of the type of `x`.
Exprs slogdet(Expr x);
/// A singular matrix is an error, here and in `solve`.
Expr inverse(Expr x);
/// The `x` of `a x = b`.
Expr solve(Expr a, Expr b);
/// Reads only one triangle of `a`.
Expr solve_triangular(Expr a, Expr b, bool lower);
/// The shortest `x` that minimises `|a x - b|`.
Expr least_squares(Expr a, Expr b);

/// The conjugate transpose.
Expr adjoint(Expr x);
/// int64 `[rows, columns]`: which diagonal each element is on, its column less its row. The sizes are
/// scalars.
Expr diagonal_numbers(Expr rows, Expr columns);

}  // namespace weir::ops
