#pragma once

#include <cstdint>

#include "ops/builder.h"
#include "ops/movement.h"

/// Ops that make, use or find positions. Indices may be of any integer type; those returned are int64.
namespace weir::ops {

/// Integers as int64. Refuses any other element type.
Expr as_indices(Expr x);

/// From `start` by `step` up to, not including, `stop`: scalars of one real type.
Expr arange(Expr start, Expr stop, Expr step);
/// The int64 vector 0, 1, ..., count - 1.
Expr arange(Expr count);
/// Booleans: `indices` with a new `axis` of size `depth`, true at each index. One out of range gives none.
Expr one_hot(Expr indices, Expr depth, int64_t axis);

/// The last axis of `indices` addresses the axes of `x` that follow the `batch_dims` which they share.
Expr gather_nd(Expr x, Expr indices, int batch_dims = 0, OutOfRange out_of_range = OutOfRange::Wrap);
/// Element by element: `indices` has the rank of `x`, and gives the result's shape.
Expr take_along_axis(Expr x, Expr indices, int64_t axis);

/// How an update meets what is there. Updates apply in order.
enum class Combine : uint8_t { Replace, Add, Subtract, Multiply, Divide, Max, Min };

/// `x` with `updates` at the places that `gather_nd` would read. `WrapOrZero` skips an index out of range.
Expr scatter_nd(Expr x, Expr indices, Expr updates, Combine combine = Combine::Replace,
                OutOfRange out_of_range = OutOfRange::Wrap);
/// `x` with `updates` at the places that `take_along_axis` would read.
Expr put_along_axis(Expr x, Expr indices, Expr updates, int64_t axis, Combine combine = Combine::Replace);
/// Reverses the first `lengths[b]` entries along `time_axis`, for each `b` along `batch_axis`.
Expr reverse_sequence(Expr x, Expr lengths, int64_t time_axis, int64_t batch_axis);

/// The `k` largest or smallest along `axis` in order, then their positions. Ties keep their order.
Exprs top_k(Expr x, Expr k, int64_t axis, bool largest = true);
/// Where each of `values` would go among the ascending last axis of `sorted`: before equal entries, or after
/// them. Unless `sorted` is a vector, the two share their leading axes.
Expr search_sorted(Expr sorted, Expr values, bool after_equal);
/// `[count, rank]`: the indices of the elements that are not zero.
Expr argwhere(Expr x);
/// Of the distinct slices along `axis`, sorted or in order of appearance: the slices, where each first
/// appears, which of them each slice of `x` is, and how often each appears.
Exprs unique(Expr x, int64_t axis, bool sorted);

}  // namespace weir::ops

namespace weir::prim {

/// Inputs: x, indices, updates. Attributes: "combine" and "out_of_range", as objects.
extern const Primitive kScatterNd;
/// Inputs: x, indices. Attributes: "batch_dims", and "out_of_range" as an object.
extern const Primitive kGatherNd;
/// Inputs: start, stop, step.
extern const Primitive kArange;
/// Along the last axis. Inputs: x, k. Attribute: "largest".
extern const Primitive kTopK;
/// Inputs: sorted, values. Attribute: "after_equal".
extern const Primitive kSearchSorted;
/// Takes booleans.
extern const Primitive kArgwhere;
/// Along the first axis, giving all but the first result of `ops::unique`. Attribute: "sorted".
extern const Primitive kUnique;

}  // namespace weir::prim
