#include <array>

#include "formats/tensorflow/export/rules.h"
#include "ops/linalg.h"
#include "ops/vocabulary.h"

namespace weir::tensorflow {

namespace {

using namespace ops;
using Context = const ExportContext&;

/// TensorFlow gives singular values and eigenvalues the type of the matrix, even a complex one.
Exprs emit_spectrum(Context op, std::string_view name, const Attributes& attributes, int output_count) {
  std::vector<ValueType> results(output_count, {op[0].dtype()});
  for (int index = 0; index < op.node().output_count(); ++index)
    results[index].shape = op.result(index).shape;
  Exprs factors = op.emit_all(name, op[0], attributes, results);
  factors[0] = real(factors[0]);
  return factors;
}

Exprs export_svd(Context op) {
  return emit_spectrum(
      op, "Svd", {{"compute_uv", op.attr<bool>("vectors")}, {"full_matrices", op.attr<bool>("full")}}, 3);
}

Exprs export_qr(Context op) {
  return op.emit_all("Qr", op[0], {{"full_matrices", op.attr<bool>("full")}}, {op.result(0), op.result(1)});
}

Exprs export_solve_triangular(Context op) {
  Expr matrix = op[0];
  if (op.attr<bool>("unit_diagonal")) {
    const Expr diagonals = diagonal_numbers(dim_of(matrix, -2), dim_of(matrix, -1));
    matrix = where(equal(diagonals, like(diagonals, 0)), like(matrix, 1), matrix);
  }
  return op.emit("MatrixTriangularSolve", {matrix, op[1]}, {{"lower", op.attr<bool>("lower")}});
}

constexpr auto kRules = std::to_array<ExportRule>({
    {"cholesky", "Cholesky"},
    {"qr", export_qr},
    {"svd", export_svd},
    {"eigh", [](Context op) { return emit_spectrum(op, "SelfAdjointEigV2", {}, 2); }},
    {"solve_triangular", export_solve_triangular},
});

}  // namespace

std::span<const ExportRule> linalg_rules() { return kRules; }

}  // namespace weir::tensorflow
