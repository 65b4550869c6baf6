#pragma once

#include <cstdint>

#include "ops/builder.h"

/// Axes may be negative, and may repeat. With no axes nothing is reduced.
namespace weir::ops {

/// On booleans, `Max` is "any" and `Min` is "all". Over no elements each gives its identity, infinite for
/// floats, and `Mean` gives NaN.
enum class Reduction : uint8_t { Sum, Product, Max, Min, Mean };

Expr reduce(Reduction reduction, Expr x, const Dims& axes, bool keep_dims = false);
inline Expr sum(Expr x, const Dims& axes, bool keep_dims = false) {
  return reduce(Reduction::Sum, x, axes, keep_dims);
}
inline Expr mean(Expr x, const Dims& axes, bool keep_dims = false) {
  return reduce(Reduction::Mean, x, axes, keep_dims);
}
inline Expr all_axes(Reduction reduction, Expr x) { return reduce(reduction, x, Dims::iota(x.rank())); }

/// int64 positions of the first extreme, or with `last` the last one. The axis is dropped.
Expr argmax(Expr x, int64_t axis, bool last = false);
Expr argmin(Expr x, int64_t axis, bool last = false);

/// The running `reduction` along `axis`. With `exclusive`, an element does not count towards its own result.
Expr accumulate(Reduction reduction, Expr x, int64_t axis, bool exclusive = false, bool reverse = false);

Expr softmax(Expr x, int64_t axis);
Expr log_softmax(Expr x, int64_t axis);
/// `(x - mean) / sqrt(variance + epsilon)` over `axes`.
Expr normalize(Expr x, const Dims& axes, double epsilon);

}  // namespace weir::ops
