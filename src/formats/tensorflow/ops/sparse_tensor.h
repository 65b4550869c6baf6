#pragma once

#include <cstdint>
#include <span>

#include "ops/expr.h"

namespace weir::tensorflow {

/// The three values that TensorFlow passes for a sparse tensor.
struct SparseTensor {
  /// int64 `[count, rank]`.
  Expr coordinates;
  Expr values;
  /// An int64 vector.
  Expr shape;

  /// The matrix whose rows start with `lengths` of the `values` each.
  static SparseTensor from_rows(Expr values, Expr lengths);

  /// The entries at the vector `positions`.
  SparseTensor picked(Expr positions) const;
  /// The entries for which the vector `keeps` is true.
  SparseTensor filtered(Expr keeps) const;
  SparseTensor sorted() const;
  Exprs parts() const { return {coordinates, values, shape}; }
};

/// How many of the vector `rows` name each of `count` rows.
Expr row_lengths_of(Expr rows, Expr count);

/// The int64 row splits of `size` values. Refuses ones that do not rise from zero to that size.
std::span<const int64_t> checked_splits(const Tensor& splits, int64_t size);

}  // namespace weir::tensorflow
