#pragma once

#include <cstdint>

#include "ops/builder.h"

/// Images are channels-last, `[batch, spatial..., channels]`, with one to three spatial axes. A format with
/// channels first moves the axis there and back; rewrites and strides make that free.
namespace weir::ops {

enum class Padding : uint8_t {
  Explicit,
  SameUpper,  ///< So that the output has `ceil(size / stride)` places, any odd element going after.
  SameLower,  ///< The same, with it going before.
};

/// How a kernel slides. Each list has an entry for each spatial axis; an empty one means the default.
struct Window {
  Dims strides;
  Dims dilations;
  Padding padding = Padding::Explicit;
  Dims before;
  Dims after;

  friend bool operator==(const Window&, const Window&) = default;
};

/// Cross-correlation. `weights` is `[kernel..., channels / groups, outputs]`.
Expr conv(Expr x, Expr weights, const Window& window, int64_t groups = 1);

/// The adjoint of `conv`, with the weights of that convolution: `[kernel..., outputs / groups, channels]`.
/// A spatial axis gets `(size - 1) * stride + (kernel - 1) * dilation + 1 - before - after` places. Padding
/// must be explicit, and may be negative.
Expr conv_transpose(Expr x, Expr weights, const Window& window, int64_t groups = 1);

enum class PoolRounding : uint8_t {
  Floor,
  Ceil,
  CeilInside,  ///< As `Ceil`, less a last window that would start in the padding.
};

Expr max_pool(Expr x, const Dims& kernel, const Window& window, PoolRounding rounding = PoolRounding::Floor);
/// int64, shaped like `max_pool`: where each first maximum lies, as a row-major index of the spatial axes.
Expr max_pool_positions(Expr x, const Dims& kernel, const Window& window,
                        PoolRounding rounding = PoolRounding::Floor);
/// With `counts_padding` the divisor includes padding, but not what rounding up adds beyond it.
Expr average_pool(Expr x, const Dims& kernel, const Window& window, bool counts_padding,
                  PoolRounding rounding = PoolRounding::Floor);

}  // namespace weir::ops

namespace weir::prim {

// Each has the attribute "window", a `Window` object with full lists.

/// Inputs: x, weights, then those of the `Epilogue`. Attributes: "groups", "transposed". The weights are
/// `[kernel..., channels / groups, outputs]` whether transposed or not.
extern const Primitive kConv;
/// The three pools have the attributes "kernel" and "rounding", a `PoolRounding` object.
extern const Primitive kMaxPool;
extern const Primitive kMaxPoolPositions;
/// A further attribute: "counts_padding".
extern const Primitive kAveragePool;

}  // namespace weir::prim
