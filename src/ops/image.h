#pragma once

#include <cstdint>

#include "ops/builder.h"

namespace weir::ops {

enum class Interpolation : uint8_t {
  Nearest,
  Linear,
  Cubic,
  Area,  ///< The mean over the span that a result covers. It needs `Coordinates::Asymmetric` or
         ///< `AlignCorners`.
  Lanczos1,
  Lanczos3,
  Lanczos5,
  Gaussian,
  Box,
  MitchellCubic,
};

/// Where in the input result `i` lies. `scale` is the result's size over the input's.
enum class Coordinates : uint8_t {
  HalfPixel,           ///< `(i + 0.5) / scale - 0.5`
  HalfPixelSymmetric,  ///< The same, centred again where the result's size was rounded.
  HalfPixelOrFirst,    ///< `HalfPixel`, but a single result lies at 0, as in PyTorch.
  PixelCentre,         ///< `(i + 0.5) / scale`
  Asymmetric,          ///< `i / scale`
  AlignCorners,        ///< The first and last results lie on the first and last inputs.
  Region,              ///< The first and last results lie on the ends of `Resizing::region`.
};

/// How `Interpolation::Nearest` picks.
enum class Rounding : uint8_t { HalfDown, HalfUp, Floor, Ceil, CeilIfShrinking };

struct ResizeOptions {
  Interpolation interpolation = Interpolation::Linear;
  Coordinates coordinates = Coordinates::HalfPixel;
  Rounding rounding = Rounding::HalfDown;
  double cubic_coefficient = -0.75;
  /// If not zero, positions are rounded to this many steps a sample, as a table of weights would have them.
  int position_steps = 0;
  /// Positions are 32-bit floats. This multiplies by the reciprocal of the scale, which rounds differently.
  bool uses_reciprocal = false;
  /// `AlignCorners` and `Region` take the result's size to be the input's times the scale, before rounding.
  bool aligns_unrounded_size = false;
  /// Widens the filter when shrinking.
  bool antialias = false;
  /// Taps outside the input are dropped and the rest rescaled. Otherwise they read the edge.
  bool exclude_outside = false;
  /// The value of results that `Coordinates::Region` puts outside the input.
  double extrapolation = 0;

  friend bool operator==(const ResizeOptions&, const ResizeOptions&) = default;
};

/// Vectors with an entry for each resized axis. None need be constant.
struct Resizing {
  /// The result's sizes. If null, they are the input's times `scales`, rounded down.
  Expr sizes;
  /// Floats. If null, they are `sizes` over the input's.
  Expr scales;
  /// Floats for `Coordinates::Region`: all the starts, then all the ends, as fractions of the input.
  Expr region;
  /// Floats: how far the picture moves, in samples of the result. If given, zeros come in from outside.
  Expr shifts;
};

/// Resamples `x` along `axes`, keeping its type. `Nearest` takes any type; otherwise integers are computed as
/// floats, rounded and clamped.
Expr resize(Expr x, const Dims& axes, const Resizing& resizing, const ResizeOptions& options);

/// Cuts boxes out of float `[batch, height, width, channels]` images and samples each on a grid of `size`, a
/// vector of two. `boxes` is `[count, 4]`: top, left, bottom and right, with 1 at the last pixel.
/// `image_indices` says which image each is in. Samples outside it are `extrapolation`.
Expr crop_and_resize(Expr images, Expr boxes, Expr image_indices, Expr size, bool nearest,
                     double extrapolation);

/// How `non_max_suppression` is told what overlaps.
enum class BoxFormat : uint8_t {
  Corners,   ///< `[batch, count, 4]`: two opposite corners.
  Centres,   ///< `[batch, count, 4]`: the centre, then the sizes.
  Overlaps,  ///< `[batch, count, count]`: the overlap of each pair.
};

/// Each `Expr` has one element, or is null for no limit.
struct Suppression {
  /// Of boxes kept for each image and class.
  Expr max_count;
  /// A box goes if its intersection over union with a kept one is larger.
  Expr overlap_threshold;
  /// A box stays only if its score is larger.
  Expr score_threshold;
  /// If positive, an overlap scales a score by `exp(-overlap² / (2 * soft_sigma))` and removes no box itself.
  Expr soft_sigma;
  BoxFormat format = BoxFormat::Corners;
  /// An overlap equal to the threshold counts as larger.
  bool suppresses_at_threshold = false;
};

/// Keeps boxes greedily by their `[batch, classes, count]` scores. Gives int64 `[kept, 3]` rows of image,
/// class and box, best first within each image and class, then the `[kept]` scores that they ended with.
Exprs non_max_suppression(Expr boxes, Expr scores, const Suppression& suppression);

/// Along a last axis of three. Hue is a fraction of a turn.
Expr rgb_to_hsv(Expr rgb);
Expr hsv_to_rgb(Expr hsv);

}  // namespace weir::ops

namespace weir::prim {

/// Weighted sums along an axis. Inputs: x, then int64 positions and weights, both `[size, taps]`.
/// Attribute: "axis".
extern const Primitive kResample;

}  // namespace weir::prim
