#pragma once

#include <cstdint>

#include "ops/builder.h"
#include "ops/image.h"

/// Reading an image at computed positions, composed of other ops.
namespace weir::ops {

/// What lies beyond the edge of an image.
enum class Outside : uint8_t { Zeros, Border, Reflection };

struct Sampling {
  Interpolation interpolation = Interpolation::Linear;
  Outside outside = Outside::Zeros;
  /// Reflections are about the centres of the edge pixels, not their outer sides.
  bool aligns_corners = false;
};

/// Whole positions, as floats, and their weights, along a new last axis.
struct Taps {
  Expr places;
  Expr weights;
};

Taps taps_around(Expr positions, Interpolation interpolation);

/// Reads `[batch, channels, spatial...]` at `positions`, one `[batch, count]` for each spatial axis.
/// Gives `[batch, channels, count]`.
Expr sample(Expr x, const Exprs& positions, const Sampling& sampling);
/// The same at the points of `[batch, places..., spatial]`, which list the last axis first and run from -1
/// to 1.
Expr grid_sample(Expr image, Expr points, const Sampling& sampling);

}  // namespace weir::ops
