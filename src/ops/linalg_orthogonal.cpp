#include <algorithm>
#include <limits>

#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <Eigen/SVD>

#include "ops/evaluated.h"
#include "ops/gradients/linalg.h"
#include "ops/linalg_batch.h"
#include "ops/linalg_primitives.h"

namespace weir::linalg {
namespace {

/// Identity matrices, which are also the bases that an empty matrix has.
template <class T>
Tensor identities(const Tensor& x, int64_t rows, int64_t columns) {
  const Tensor result = for_each_of(x, x.dtype(), {rows, columns});
  for (int64_t index = 0; index < matrix_count(result); ++index) matrix_at<T>(result, index).setIdentity();
  return result;
}

Tensors factor_qr(std::span<Tensor> inputs, const Attributes& attributes) {
  const Tensor& x = inputs[0];
  const int64_t inner = attributes.get<bool>("full") ? rows_of(x) : std::min(rows_of(x), columns_of(x));
  return dispatch(kWideTypes, x.dtype(), [&]<class T>() -> Tensors {
    const Tensor q = identities<T>(x, rows_of(x), inner);
    const Tensor r = for_each_of(x, x.dtype(), {inner, columns_of(x)});
    for (int64_t index = 0; index < matrix_count(x); ++index) {
      const Matrix<T> matrix = matrix_at<T>(x, index);
      const Eigen::HouseholderQR<Matrix<T>> factors(matrix);
      Matrix<T> basis = matrix_at<T>(q, index);
      factors.householderQ().applyThisOnTheLeft(basis);
      matrix_at<T>(q, index) = basis;
      matrix_at<T>(r, index).template triangularView<Eigen::Upper>() = factors.matrixQR().topRows(inner);
    }
    return {q, r};
  });
}

Tensors factor_svd(std::span<Tensor> inputs, const Attributes& attributes) {
  const Tensor& x = inputs[0];
  const int64_t count = std::min(rows_of(x), columns_of(x));
  const bool is_full = attributes.get<bool>("full");
  const bool has_vectors = attributes.get<bool>("vectors");
  const unsigned vectors =
      is_full ? Eigen::ComputeFullU | Eigen::ComputeFullV : Eigen::ComputeThinU | Eigen::ComputeThinV;
  return dispatch(kWideTypes, x.dtype(), [&]<class T>() {
    constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
    Tensors results{for_each_of(x, DType::Float64, {count})};
    if (has_vectors) {
      results.push_back(identities<T>(x, rows_of(x), is_full ? rows_of(x) : count));
      results.push_back(identities<T>(x, columns_of(x), is_full ? columns_of(x) : count));
    }
    for (int64_t index = 0; index < matrix_count(x); ++index) {
      double* values = results[0].data<double>() + index * count;
      const Matrix<T> matrix = matrix_at<T>(x, index);
      if (!matrix.allFinite()) {
        std::fill_n(values, count, kNan);
        for (const Tensor& basis : std::span(results).subspan(1)) matrix_at<T>(basis, index).fill(kNan);
        continue;
      }
      const Eigen::JacobiSVD<Matrix<T>> factors(matrix, has_vectors ? vectors : 0);
      std::copy_n(factors.singularValues().data(), count, values);
      if (!has_vectors) continue;
      matrix_at<T>(results[1], index) = factors.matrixU();
      matrix_at<T>(results[2], index) = factors.matrixV();
    }
    return results;
  });
}

Tensors factor_hermitian(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  const Tensor& x = inputs[0];
  const Tensor values = for_each_of(x, DType::Float64, {rows_of(x)});
  const Tensor vectors = Tensor::zeros(x.dtype(), x.shape());
  dispatch(kWideTypes, x.dtype(), [&]<class T>() {
    for (int64_t index = 0; index < matrix_count(x); ++index) {
      const Matrix<T> matrix = matrix_at<T>(x, index);
      const Eigen::SelfAdjointEigenSolver<Matrix<T>> factors(matrix);
      check(factors.info() == Eigen::Success, "the eigenvalues did not converge");
      std::copy_n(factors.eigenvalues().data(), rows_of(x), values.data<double>() + index * rows_of(x));
      matrix_at<T>(vectors, index) = factors.eigenvectors();
    }
  });
  return {values, vectors};
}

}  // namespace
}  // namespace weir::linalg

namespace weir::prim {

const Primitive kQr = gradients::with_rule(evaluated("qr", linalg::factor_qr), gradients::qr);
const Primitive kSvd = gradients::with_rule(evaluated("svd", linalg::factor_svd), gradients::svd);
const Primitive kEigh = gradients::with_rule(evaluated("eigh", linalg::factor_hermitian), gradients::eigh);

}  // namespace weir::prim
