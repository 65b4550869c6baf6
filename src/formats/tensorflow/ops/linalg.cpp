// Decompositions, determinants and systems of equations.

#include "ops/linalg.h"

#include <array>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

Expr matrix_operand(const OpContext& op) { return op.attr<bool>("adjoint") ? adjoint(op[0]) : op[0]; }

/// What stands for a factor that was not asked for.
Expr no_factor(const OpContext& op) { return zeros(op[0].dtype(), op.builder().ints({0})); }

Exprs decompose_singular(OpContext& op) {
  Exprs factors = op.attr<bool>("compute_uv") ? svd(op[0], op.attr<bool>("full_matrices"))
                                              : Exprs{singular_values(op[0]), no_factor(op), no_factor(op)};
  factors[0] = cast(factors[0], op[0].dtype());
  return factors;
}

Exprs decompose_hermitian(OpContext& op) {
  const Exprs factors = eigh(op[0]);
  return {cast(factors[0], op[0].dtype()), op.attr<bool>("compute_v") ? factors[1] : no_factor(op)};
}

/// The fast way solves the normal equations, with a regulariser. The other has none.
Exprs solve_least_squares(OpContext& op) {
  if (!op.attr<bool>("fast")) return least_squares(op[0], op[1]);
  const DType wide = is_complex(op[0].dtype()) ? DType::Complex128 : DType::Float64;
  const Expr a = cast(op[0], wide);
  const Expr b = cast(op[1], wide);
  const auto regularized = [&](Expr gram) {
    const Expr diagonals = diagonal_numbers(dim_of(gram, -1), dim_of(gram, -1));
    return where(equal(diagonals, like(diagonals, 0)), gram + cast(op[2], wide), gram);
  };
  const Expr x = a.dim(-2) >= a.dim(-1) ? solve(regularized(matmul(adjoint(a), a)), matmul(adjoint(a), b))
                                        : matmul(adjoint(a), solve(regularized(matmul(a, adjoint(a))), b));
  return cast(x, op[0].dtype());
}

Exprs cross_product(OpContext& op) {
  check(op[0].dim(-1) == 3 && op[1].dim(-1) == 3, "a cross product needs vectors of three");
  const auto turned = [&](Expr x, int64_t by) {
    return gather(x, op.builder().ints({by, (by + 1) % 3, (by + 2) % 3}), -1);
  };
  return turned(op[0], 1) * turned(op[1], 2) - turned(op[0], 2) * turned(op[1], 1);
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Cholesky(input: T) -> (output: T) {T: type}", unary<cholesky>},
    {"Lu(input: T) -> (lu: T, p: output_idx_type) {T: type, output_idx_type: type = int32}",
     [](OpContext& op) -> Exprs {
       const Exprs factors = lu(op[0]);
       return {factors[0], cast(factors[1], op.attr<DType>("output_idx_type"))};
     }},
    {"Qr(input: T) -> (q: T, r: T) {full_matrices: bool = false, T: type}",
     [](OpContext& op) { return qr(op[0], op.attr<bool>("full_matrices")); }},
    {"Svd(input: T) -> (s: T, u: T, v: T) {compute_uv: bool = true, full_matrices: bool = false, T: type}",
     decompose_singular},
    {"SelfAdjointEigV2(input: T) -> (e: T, v: T) {compute_v: bool = true, T: type}", decompose_hermitian},
    {"MatrixDeterminant(input: T) -> (output: T) {T: type}", unary<det>},
    {"LogMatrixDeterminant(input: T) -> (sign: T, log_abs_determinant: T) {T: type}",
     [](OpContext& op) { return slogdet(op[0]); }},
    {"MatrixInverse(input: T) -> (output: T) {adjoint: bool = false, T: type}",
     [](OpContext& op) -> Exprs { return inverse(matrix_operand(op)); }},
    {"MatrixSolve(matrix: T, rhs: T) -> (output: T) {adjoint: bool = false, T: type}",
     [](OpContext& op) -> Exprs { return solve(matrix_operand(op), op[1]); }},
    {"MatrixTriangularSolve(matrix: T, rhs: T) -> (output: T) {lower: bool = true, adjoint: bool = false, T: "
     "type}",
     [](OpContext& op) -> Exprs {
       return solve_triangular(matrix_operand(op), op[1], op.attr<bool>("lower") != op.attr<bool>("adjoint"));
     }},
    {"MatrixSolveLs(matrix: T, rhs: T, l2_regularizer: float64) -> (output: T) {T: type, fast: bool = true}",
     solve_least_squares},
    {"Cross(a: T, b: T) -> (product: T) {T: type}", cross_product},
});

}  // namespace

std::span<const OpDef> linalg_ops() { return kOps; }

}  // namespace weir::tensorflow
