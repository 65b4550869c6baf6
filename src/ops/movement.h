#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "ops/builder.h"

/// Ops that move elements of any type without computing. A shape or position given as an `Expr` is a
/// vector of any integer type, and need not be constant. Axes may be negative.
namespace weir::ops {

/// An int64 vector.
Expr shape_of(Expr x);
/// An int64 scalar.
Expr dim_of(Expr x, int64_t axis);
/// The element count, as an int64 scalar.
Expr size_of(Expr x);
/// An int64 vector of integer scalars and vectors, joined.
Expr join_ints(const Exprs& parts);

/// One entry of `shape` may be -1.
Expr reshape(Expr x, Expr shape);
Expr reshape(Expr x, const Dims& shape);
/// Merges the axes from `first` up to, not including, `last`. With none, inserts an axis of size one.
Expr merge_axes(Expr x, int first, int last);
/// `axes` count in the result.
Expr expand_dims(Expr x, const Dims& axes);
/// Each of `axes` must have size one.
Expr squeeze(Expr x, const Dims& axes);
/// Axis `i` of the result is axis `permutation[i]` of `x`.
Expr transpose(Expr x, const Dims& permutation);
Expr move_axis(Expr x, int64_t from, int64_t to);
/// Swaps the last two axes.
Expr matrix_transpose(Expr x);
/// The result has exactly `shape`.
Expr broadcast_to(Expr x, Expr shape);
Expr broadcast_to(Expr x, const Dims& shape);
/// The shape that two shapes broadcast to.
Expr broadcast_shape(Expr a, Expr b);
Expr full_like(Expr x, double value);
Expr tile(Expr x, Expr repeats);
/// The same bytes as another numeric type. A narrower type adds a last axis; a wider one consumes it.
Expr bitcast(Expr x, DType dtype);
/// Fails the step unless `x` fits `shape`, which the result is then known to have.
Expr ensure_shape(Expr x, const Shape& shape);

/// Bounds for `slice` that lie past either end.
inline constexpr int64_t kPastEnd = std::numeric_limits<int64_t>::max();
inline constexpr int64_t kBeforeStart = std::numeric_limits<int64_t>::min();

/// Python's `x[begin:end:step]` along each of `axes`: negative bounds count from the end and are clamped.
Expr slice(Expr x, const Dims& axes, Expr begin, Expr end, const Dims& steps);
Expr slice(Expr x, int64_t axis, int64_t begin, int64_t end, int64_t step = 1);
Expr reverse(Expr x, const Dims& axes);
/// Into parts of the given sizes, which must add up.
Exprs split(Expr x, int64_t axis, std::span<const int64_t> sizes);
Exprs split_evenly(Expr x, int64_t axis, int64_t parts);
Exprs unstack(Expr x, int64_t axis, int64_t count);
/// Windows of `size` every `step` along `axis`, which then counts windows and is followed by a new axis.
Expr sliding_windows(Expr x, int64_t axis, int64_t size, int64_t step);

Expr concat(const Exprs& parts, int64_t axis);
Expr stack(const Exprs& parts, int64_t axis);

enum class PadMode : uint8_t {
  Constant,
  Reflect,    ///< Mirrors about the edge element.
  Symmetric,  ///< Mirrors, repeating the edge element.
  Edge,
  Wrap,
};
/// `before` and `after` have an entry for each axis; a negative one crops. `fill` defaults to zero.
Expr pad(Expr x, Expr before, Expr after, PadMode mode = PadMode::Constant, Expr fill = {});
Expr pad(Expr x, const Dims& before, const Dims& after, PadMode mode = PadMode::Constant, Expr fill = {});

/// What an index outside `0 <= index < size` means.
enum class OutOfRange : uint8_t {
  Error,
  Wrap,        ///< A negative index counts from the end. Any other is an error.
  WrapOrZero,  ///< A negative index counts from the end. Any other gives zeros.
};
/// NumPy's `take`. The first `batch_dims` axes of `x` and `indices` go together.
Expr gather(Expr x, Expr indices, int64_t axis, int batch_dims = 0,
            OutOfRange out_of_range = OutOfRange::Wrap);
/// Python's `x[index]` along `axis`, which is dropped.
Expr take(Expr x, int64_t axis, int64_t index);

}  // namespace weir::ops

namespace weir::prim {

extern const Primitive kShapeOf;
/// Inputs: x, shape. With static shapes, `expand_dims` and `squeeze` become this too.
extern const Primitive kReshape;
/// Attribute: "axes".
extern const Primitive kExpandDims;
extern const Primitive kSqueeze;
/// Attribute: "permutation". With static shapes, one that moves only axes of size one becomes a reshape.
extern const Primitive kTranspose;
/// Inputs: x, shape.
extern const Primitive kBroadcast;
/// Inputs: x, begin, end. Attribute: "steps". All three have an entry for each axis.
extern const Primitive kSlice;
/// Attribute: "axis", not negative.
extern const Primitive kConcat;
/// Inputs: x, before, after, fill. Attribute: "mode", a `PadMode` object.
extern const Primitive kPad;
/// Inputs: x, indices. Attributes: "axis", "batch_dims", "out_of_range".
extern const Primitive kGather;

}  // namespace weir::prim
