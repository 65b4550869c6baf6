#pragma once

#include <cstdint>

#include "kernels/reduction/reduction.h"
#include "ops/builder.h"

/// Axes may be negative, and may repeat. With no axes nothing is reduced.
namespace weir::ops {

using weir::Reduction;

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

namespace weir::prim {

/// Attributes: "reduction", a `Reduction` object; "axes", ascending and not empty; "keep_dims".
extern const Primitive kReduce;
/// Attributes: "reduction" (`Max` or `Min`), "axis", "last".
extern const Primitive kFindExtreme;
/// Attributes: "reduction", "axis", "exclusive", "reverse".
extern const Primitive kAccumulate;
/// Of f32. Attributes: "axis", "log".
extern const Primitive kSoftmax;
/// Of f32. Attributes: "axes", a run of neighbours; "epsilon"; "centers", false to leave the mean in.
/// A rewrite may add two more inputs, a scale and a bias, each with the elements of one normalised group.
extern const Primitive kNormalize;

}  // namespace weir::prim
