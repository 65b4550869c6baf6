#include "ops/sampling.h"

#include "ops/layers.h"
#include "ops/vocabulary.h"

namespace weir::ops {
namespace {

/// Moves places into `0 <= place < size`, unless there are zeros outside.
Expr brought_inside(Expr places, Expr size, const Sampling& sampling) {
  if (sampling.outside == Outside::Zeros) return places;
  if (sampling.outside == Outside::Reflection) {
    const double low = sampling.aligns_corners ? 0 : -0.5;
    const Expr span = maximum(size - 1 - 2 * low, like(size, 1));
    places = low + span - ops::abs(ops::remainder(places - low, 2 * span) - span);
  }
  return clip(places, like(size, 0), size - 1);
}

}  // namespace

Taps taps_around(Expr positions, Interpolation interpolation) {
  const Expr x = expand_dims(positions, {-1});
  if (interpolation == Interpolation::Nearest) return {ops::rint(x), full_like(x, 1)};
  const double reach = interpolation == Interpolation::Cubic ? 2 : 1;
  const Expr places = ops::floor(x) + arange(like(x, 1 - reach), like(x, 1 + reach), like(x, 1));
  const Expr distance = ops::abs(x - places);
  if (interpolation == Interpolation::Linear) return {places, 1 - distance};
  constexpr double kSlope = -0.75;
  const Expr inner = ((kSlope + 2) * distance - (kSlope + 3)) * square(distance) + 1;
  const Expr outer = (((distance - 5) * distance + 8) * distance - 4) * kSlope;
  return {places, where(less_equal(distance, like(x, 1)), inner, outer)};
}

Expr sample(Expr x, const Exprs& positions, const Sampling& sampling) {
  Expr weights = full_like(expand_dims(positions[0], {-1}), 1);
  Expr offsets = cast(full_like(weights, 0), DType::Int64);
  Expr is_inside = cast(weights, DType::Bool);
  // Each tap so far meets each tap of the next axis.
  const auto cross = [](Expr (*combine)(Expr, Expr), Expr old_taps, Expr new_taps) {
    return merge_axes(combine(expand_dims(old_taps, {3}), expand_dims(new_taps, {2})), 2, 4);
  };
  for (int axis = 0; axis < std::ssize(positions); ++axis) {
    const Expr size = cast(dim_of(x, 2 + axis), weights.dtype());
    const Taps taps = taps_around(positions[axis], sampling.interpolation);
    const Expr places = brought_inside(taps.places, size, sampling);
    const Expr fits = bitwise_and(greater_equal(places, like(size, 0)), less(places, size));
    offsets =
        cross(add, offsets * dim_of(x, 2 + axis), cast(where(fits, places, like(size, 0)), DType::Int64));
    weights = cross(multiply, weights, taps.weights);
    is_inside = cross(bitwise_and, is_inside, fits);
  }
  const Expr pixels = to_channels_last(merge_axes(x, 2, x.rank()));
  const Expr terms = gather(pixels, offsets, 1, 1) * expand_dims(weights, {3});
  return to_channels_first(sum(where(expand_dims(is_inside, {3}), terms, like(terms, 0)), {2}));
}

Expr grid_sample(Expr image, Expr points, const Sampling& sampling) {
  const Expr x = cast(image, image.dtype() == DType::Float64 ? DType::Float64 : DType::Float32);
  const int spatial = axes_from(x, 2).size();
  check(spatial > 0, "the image needs a spatial axis");
  check(points.rank() == x.rank(), "the grid needs {} axes, but is {}", x.rank(), points.type());
  const Exprs grid = unstack(merge_axes(cast(points, x.dtype()), 1, 1 + spatial), 2, spatial);
  Exprs positions;
  for (int axis = 0; axis < spatial; ++axis) {
    const Expr size = cast(dim_of(x, 2 + axis), x.dtype());
    const Expr shifted = grid[spatial - 1 - axis] + 1;
    positions.push_back(sampling.aligns_corners ? shifted / 2 * (size - 1) : (shifted * size - 1) / 2);
  }
  const Expr shape = join_ints({slice(shape_of(x), 0, 0, 2), slice(shape_of(points), 0, 1, -1)});
  return cast(reshape(sample(x, positions, sampling), shape), image.dtype());
}

}  // namespace weir::ops
