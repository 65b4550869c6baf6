#pragma once

#include <complex>
#include <cstdint>

#include <Eigen/Core>

#include "base/dispatch.h"
#include "ops/primitive.h"

/// What the decompositions share. They compute in float64 or complex128 only, which keeps Eigen's
/// instantiations few.
namespace weir::linalg {

inline constexpr Types<double, std::complex<double>> kWideTypes;

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

inline int64_t rows_of(const Tensor& x) { return x.shape()[x.rank() - 2]; }
inline int64_t columns_of(const Tensor& x) { return x.shape().back(); }
/// Zero if the matrices are empty, since there is then nothing to compute.
inline int64_t matrix_count(const Tensor& x) {
  return x.size() == 0 ? 0 : x.size() / (rows_of(x) * columns_of(x));
}

template <class T>
auto matrix_at(const Tensor& x, int64_t index) {
  using RowMajor = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  return Eigen::Map<RowMajor>(x.data<T>() + index * rows_of(x) * columns_of(x), rows_of(x), columns_of(x));
}

/// Zeros with the leading axes of the matrices `x`, followed by `trailing`.
inline Tensor for_each_of(const Tensor& x, DType dtype, const Dims& trailing) {
  Dims shape = x.shape().sub(0, x.rank() - 2);
  shape.append(trailing);
  return Tensor::zeros(dtype, shape);
}

}  // namespace weir::linalg
