#include <limits>

#include <Eigen/Cholesky>
#include <Eigen/LU>

#include "ops/evaluated.h"
#include "ops/gradients/linalg.h"
#include "ops/linalg_batch.h"
#include "ops/linalg_primitives.h"

namespace weir::linalg {
namespace {

Tensors factor_cholesky(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  const Tensor& x = inputs[0];
  const Tensor lower = Tensor::zeros(x.dtype(), x.shape());
  dispatch(kWideTypes, x.dtype(), [&]<class T>() {
    for (int64_t index = 0; index < matrix_count(x); ++index) {
      Matrix<T> matrix = matrix_at<T>(x, index);
      const Eigen::LLT<Matrix<T>> factors(matrix);
      matrix = factors.matrixLLT();
      if (factors.info() != Eigen::Success) matrix *= T(std::numeric_limits<double>::quiet_NaN());
      matrix_at<T>(lower, index).template triangularView<Eigen::Lower>() = matrix;
    }
  });
  return {lower};
}

Tensors factor_lu(std::span<Tensor> inputs, const Attributes& attributes) {
  const Tensor& x = inputs[0];
  const int64_t size = rows_of(x);
  const Tensor both = Tensor::zeros(x.dtype(), x.shape());
  const Tensor order = for_each_of(x, DType::Int64, {size});
  const Tensor signs = for_each_of(x, DType::Float64, {});
  std::ranges::fill(signs.values<double>(), 1);
  const bool refuses_singular = attributes.get<bool>("refuses_singular");
  dispatch(kWideTypes, x.dtype(), [&]<class T>() {
    for (int64_t index = 0; index < matrix_count(x); ++index) {
      const Matrix<T> matrix = matrix_at<T>(x, index);
      const Eigen::PartialPivLU<Matrix<T>> factors(matrix);
      matrix_at<T>(both, index) = factors.matrixLU();
      signs.data<double>()[index] = static_cast<double>(factors.permutationP().determinant());
      for (int64_t row = 0; row < size; ++row) {
        check(!refuses_singular || factors.matrixLU()(row, row) != T(0), "the matrix is not invertible");
        order.data<int64_t>()[index * size + factors.permutationP().indices()[row]] = row;
      }
    }
  });
  return {both, order, signs};
}

Tensors substitute(std::span<Tensor> inputs, const Attributes& attributes) {
  const Tensor& a = inputs[0];
  const Tensor& b = inputs[1];
  const Tensor solutions = Tensor::zeros(b.dtype(), b.shape());
  // An upper triangle is a lower one with its rows and columns reversed.
  const bool is_reversed = !attributes.get<bool>("lower");
  const bool has_unit_diagonal = attributes.get<bool>("unit_diagonal");
  dispatch(kWideTypes, a.dtype(), [&]<class T>() {
    for (int64_t index = 0; index < matrix_count(b); ++index) {
      Matrix<T> triangle = matrix_at<T>(a, index);
      Matrix<T> solution = matrix_at<T>(b, index);
      if (has_unit_diagonal) triangle.diagonal().setOnes();
      if (is_reversed) {
        triangle.reverseInPlace();
        solution.reverseInPlace();
      }
      triangle.template triangularView<Eigen::Lower>().solveInPlace(solution);
      if (is_reversed) solution.reverseInPlace();
      matrix_at<T>(solutions, index) = solution;
    }
  });
  return {solutions};
}

}  // namespace
}  // namespace weir::linalg

namespace weir::prim {

const Primitive kCholesky =
    gradients::with_rule(evaluated("cholesky", linalg::factor_cholesky), gradients::cholesky);
const Primitive kLu = gradients::with_rule(evaluated("lu", linalg::factor_lu), gradients::lu);
const Primitive kSolveTriangular =
    gradients::with_rule(evaluated("solve_triangular", linalg::substitute), gradients::solve_triangular);

}  // namespace weir::prim
