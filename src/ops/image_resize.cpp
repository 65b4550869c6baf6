// A resize is separable: along each axis, one node works out which inputs each result reads and with what
// weights, and another applies them. With fixed shapes the first folds away.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/dispatch.h"
#include "kernels/resample.h"
#include "ops/batching.h"
#include "ops/evaluated.h"
#include "ops/gradients/sampling.h"
#include "ops/image.h"
#include "ops/vocabulary.h"

namespace weir {
namespace {

using ops::Coordinates;
using ops::Interpolation;
using ops::ResizeOptions;
using ops::Rounding;

/// Further from the input than this, a position is refused rather than converted to an integer.
constexpr double kFarthestPosition = 1e12;

/// The geometry of one axis. It is in 32-bit floats, as in the engines that models are trained with: which of
/// two neighbours is the nearer depends on that.
struct AxisMap {
  ResizeOptions options;
  int64_t input_size = 0;
  int64_t size = 0;
  float scale = 1;
  /// The distance in the input between two results.
  float step = 1;
  float region_start = 0;
  float region_end = 1;
  float shift = 0;

  float unscaled(float position) const {
    return options.uses_reciprocal ? position * step : position / scale;
  }
  float unrounded_size() const { return scale * static_cast<float>(input_size); }
  float last_result() const {
    return (options.aligns_unrounded_size ? unrounded_size() : static_cast<float>(size)) - 1;
  }

  float position(int64_t index) const {
    const float place = static_cast<float>(index) - shift;
    const auto last_input = static_cast<float>(input_size - 1);
    switch (options.coordinates) {
      case Coordinates::HalfPixel:
        return unscaled(place + 0.5F) - 0.5F;
      case Coordinates::HalfPixelSymmetric:
        return static_cast<float>(input_size) / 2 * (1 - static_cast<float>(size) / unrounded_size()) +
               unscaled(place + 0.5F) - 0.5F;
      case Coordinates::HalfPixelOrFirst:
        return size > 1 ? unscaled(place + 0.5F) - 0.5F : 0;
      case Coordinates::PixelCentre:
        return unscaled(place + 0.5F);
      case Coordinates::Asymmetric:
        return unscaled(place);
      case Coordinates::AlignCorners:
        if (last_result() <= 0) return 0;
        return options.uses_reciprocal ? place * (last_input / last_result())
                                       : place * last_input / last_result();
      case Coordinates::Region:
        break;
    }
    if (last_result() <= 0) return 0.5F * (region_start + region_end) * last_input;
    return region_start * last_input + place * (region_end - region_start) * last_input / last_result();
  }

  int64_t clamped(double tap) const {
    return static_cast<int64_t>(std::clamp(tap, 0.0, static_cast<double>(input_size - 1)));
  }
};

double nearest(const AxisMap& map, double position) {
  switch (map.options.rounding) {
    case Rounding::HalfDown:
      return std::ceil(position - 0.5);
    case Rounding::HalfUp:
      return std::floor(position + 0.5);
    case Rounding::Floor:
      return std::floor(position);
    case Rounding::Ceil:
      return std::ceil(position);
    case Rounding::CeilIfShrinking:
      break;
  }
  return map.scale < 1 ? std::ceil(position) : std::trunc(position);
}

double radius_of(Interpolation interpolation) {
  switch (interpolation) {
    case Interpolation::Gaussian:
      return 1.5;
    case Interpolation::Cubic:
    case Interpolation::MitchellCubic:
      return 2;
    case Interpolation::Lanczos3:
      return 3;
    case Interpolation::Lanczos5:
      return 5;
    default:
      return 1;
  }
}

/// The filter's weight at the distance `x`.
double filter(const ResizeOptions& options, double x) {
  const double radius = radius_of(options.interpolation);
  if (x >= radius) return 0;
  const double a = options.cubic_coefficient;
  switch (options.interpolation) {
    case Interpolation::Linear:
      return 1 - x;
    case Interpolation::Cubic:
      return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
    case Interpolation::MitchellCubic:
      return x < 1 ? (21 * x * x * x - 36 * x * x + 16) / 18
                   : (-7 * x * x * x + 36 * x * x - 60 * x + 32) / 18;
    case Interpolation::Gaussian:
      return std::exp(-2 * x * x);
    case Interpolation::Box:
      return x == 0.5 ? 0.5 : static_cast<double>(x < 0.5);
    default:
      break;
  }
  const double angle = std::numbers::pi * x;
  return x < 1e-3 ? 1 : radius * std::sin(angle) * std::sin(angle / radius) / (angle * angle);
}

/// The taps of one result.
struct Taps {
  std::span<int64_t> positions;
  std::span<double> weights;
};

void weigh_filter(const AxisMap& map, double position, double width, Taps taps) {
  if (const double steps = map.options.position_steps; steps > 0)
    position = std::rint(position * steps) / steps;
  const double first = std::floor(position - radius_of(map.options.interpolation) * width) + 1;
  double total = 0;
  for (size_t index = 0; index < taps.weights.size(); ++index) {
    const double tap = first + static_cast<double>(index);
    const bool is_dropped =
        map.options.exclude_outside && (tap < 0 || tap >= static_cast<double>(map.input_size));
    const double weight = is_dropped ? 0 : filter(map.options, std::abs(tap - position) / width);
    // A tap with no weight must not bring in a neighbour's NaN.
    taps.positions[index] = map.clamped(weight == 0 ? std::rint(position) : tap);
    taps.weights[index] = weight;
    total += weight;
  }
  if (total == 0) return;
  for (double& weight : taps.weights) weight /= total;
}

void weigh_area(const AxisMap& map, int64_t result, double width, Taps taps) {
  const double start = map.position(result);
  const double end = map.size > 1 ? map.position(result + 1) : width;
  for (size_t index = 0; index < taps.weights.size(); ++index) {
    const double tap = std::floor(start) + static_cast<double>(index);
    const double overlap = std::min(end, tap + 1) - std::max(start, tap);
    taps.positions[index] = map.clamped(overlap > 0 ? tap : start);
    taps.weights[index] = std::max(overlap, 0.0) / width;
  }
}

AxisMap axis_map(std::span<Tensor> inputs, const Attributes& attributes) {
  AxisMap map{attributes.object<ResizeOptions>("options"), only_element<int64_t>(inputs[0], "a size"),
              only_element<int64_t>(inputs[1], "a size")};
  check(map.size >= 0, "cannot resize to {} samples", map.size);
  check(map.input_size > 0 || map.size == 0, "cannot resize an empty axis to {} samples", map.size);
  if (attributes.get<bool>("has_scale")) {
    map.scale = only_element<float>(inputs[2], "a scale");
    check(map.scale > 0 && std::isfinite(map.scale), "a scale must be positive, but is {}", map.scale);
    map.step = 1 / map.scale;
  } else if (map.size > 0) {
    map.scale = static_cast<float>(map.size) / static_cast<float>(map.input_size);
    map.step = static_cast<float>(map.input_size) / static_cast<float>(map.size);
  }
  map.region_start = only_element<float>(inputs[3], "a region's start");
  map.region_end = only_element<float>(inputs[4], "a region's end");
  map.shift = only_element<float>(inputs[5], "a shift");
  return map;
}

/// Inputs: the input's size, the result's size, the scale, the region's two ends and the shift. Results:
/// positions and weights, then whether each result lies inside the input.
Tensors compute_taps(std::span<Tensor> inputs, const Attributes& attributes) {
  const AxisMap map = axis_map(inputs, attributes);
  const Interpolation interpolation = map.options.interpolation;
  double width = map.options.antialias ? std::max(map.step, 1.0F) : 1;
  double reach = interpolation == Interpolation::Nearest ? 1 : 2 * radius_of(interpolation) * width;
  if (interpolation == Interpolation::Area) {
    width = map.size > 1 ? map.position(1) : map.step;
    reach = width + 2;
  }
  check(reach < kFarthestPosition, "the scale {} is too small", map.scale);
  const auto count = static_cast<int64_t>(std::ceil(reach));
  const Tensor positions = Tensor::zeros(DType::Int64, {map.size, count});
  const Tensor weights = Tensor::zeros(DType::Float64, {map.size, count});
  const Tensor inside = Tensor::empty(DType::Bool, {map.size});
  const double margin = map.options.coordinates == Coordinates::Region ? 0 : 0.5;
  for (int64_t index = 0; index < map.size; ++index) {
    const Taps taps{positions.values<int64_t>().subspan(index * count, count),
                    weights.values<double>().subspan(index * count, count)};
    const double position = map.position(index);
    check(std::abs(position) < kFarthestPosition, "a sample lies at position {}", position);
    inside.data<bool>()[index] =
        position >= -margin && position <= static_cast<double>(map.input_size - 1) + margin;
    if (interpolation == Interpolation::Nearest || width == 0) {
      taps.positions[0] = map.clamped(nearest(map, position));
      taps.weights[0] = 1;
    } else if (interpolation == Interpolation::Area) {
      weigh_area(map, index, width, taps);
    } else {
      weigh_filter(map, position, width, taps);
    }
  }
  return {positions, weights, inside};
}

constexpr Primitive kResizeTaps = evaluated("resize_taps", compute_taps);

void infer_resample(Inference& inference) {
  const DType dtype = inference.dtype(0);
  check(is_float(dtype) && inference.dtype(1) == DType::Int64 && inference.dtype(2) == dtype,
        "cannot resample {} with weights of type {}", dtype, inference.dtype(2));
  const Dims& taps = inference.dims(1);
  check(taps.size() == 2 && Shape(taps).is_compatible_with(inference.dims(2)),
        "positions {} and weights {} must be matrices of one shape", taps, inference.dims(2));
  Dims dims = inference.dims(0);
  dims[normalize_axis(inference.attributes().get<int64_t>("axis"), dims.size())] = taps[0];
  inference.result(dtype, dims);
}

Kernel bind_resample(Binding& binding) {
  const Dims& dims = binding.input(0).shape();
  const int axis = normalize_axis(binding.attributes().get<int64_t>("axis"), dims.size());
  const ResampleShape shape{.outer = dims.sub(0, axis).product(),
                            .input_size = dims[axis],
                            .size = binding.input(1).shape()[0],
                            .inner = dims.sub(axis + 1, dims.size()).product(),
                            .taps = binding.input(1).shape()[1]};
  binding.flops = 2.0 * static_cast<double>(binding.output().size() * shape.taps);
  return dispatch(kFloatTypes, binding.input(0).dtype(), [&]<class T>() -> Kernel {
    return [shape](const Buffers& buffers) {
      resample(shape, buffers.in<T>(0), buffers.in<int64_t>(1), buffers.in<T>(2), buffers.out<T>());
    };
  });
}

/// Whether each result is a copy of the input in its own place.
bool changes_nothing(Expr positions, Expr weights, int64_t input_size) {
  if (!positions.is_constant() || !weights.is_constant() || positions.dim(0) != input_size) return false;
  const std::vector<int64_t> taps = positions.ints();
  const std::vector<double> shares = weights.constant().to_doubles();
  const int64_t count = positions.dim(1);
  for (int64_t tap = 0; tap < std::ssize(taps); ++tap) {
    if (taps[tap] != tap / count || (shares[tap] != 0 && shares[tap] != 1)) return false;
  }
  return std::ranges::count(shares, 1.0) == input_size;
}

/// Entry `index` of a vector of floats that may be null.
Expr entry_or(Builder& builder, Expr vector, int64_t index, double fallback) {
  return vector ? ops::cast(ops::take(vector, 0, index), DType::Float32)
                : builder.scalar(fallback, DType::Float32);
}

Expr resize_axis(Expr x, const Dims& axes, int index, const ops::Resizing& resizing,
                 const ResizeOptions& options) {
  Builder& builder = x.builder();
  const int axis = x.axis(axes[index]);
  const Expr input_size = ops::dim_of(x, axis);
  const Expr scale = entry_or(builder, resizing.scales, index, 1);
  const Expr size = ops::cast(
      resizing.sizes ? ops::take(resizing.sizes, 0, index) : ops::cast(input_size, DType::Float32) * scale,
      DType::Int64);
  const Expr region = options.coordinates == Coordinates::Region ? resizing.region : Expr();
  const Dims table{known_size(size), options.interpolation == Interpolation::Nearest ? 1 : kUnknownDim};
  const Exprs taps = apply_declared(
      kResizeTaps,
      {input_size, size, scale, entry_or(builder, region, index, 0),
       entry_or(builder, region, axes.size() + index, 1), entry_or(builder, resizing.shifts, index, 0)},
      {{DType::Int64, table}, {DType::Float64, table}, {DType::Bool, Dims{table[0]}}},
      {{"options", Attribute::object(options)}, {"has_scale", static_cast<bool>(resizing.scales)}});

  if (!changes_nothing(taps[0], taps[1], x.dims()[axis])) {
    x = options.interpolation == Interpolation::Nearest
            ? ops::gather(x, ops::squeeze(taps[0], {1}), axis)
            : builder.apply(prim::kResample, {x, taps[0], ops::cast(taps[1], x.dtype())}, {{"axis", axis}});
  }
  if ((!region && !resizing.shifts) || taps[2].is_all(1)) return x;
  Dims along_axis = Dims::filled(x.rank() - axis, 1);
  along_axis[0] = -1;
  return ops::where(ops::reshape(taps[2], along_axis), x, like(x, options.extrapolation));
}

/// An inner axis is the slowest to resample, so its turn comes when there are the fewest samples.
Dims order_of_axes(Expr x, const Dims& axes, const ops::Resizing& resizing) {
  const auto rank_of = [&](int64_t index) {
    const Expr amount = ops::take(resizing.sizes ? resizing.sizes : resizing.scales, 0, index);
    const int axis = x.axis(axes[index]);
    const int64_t unchanged = resizing.sizes ? x.dims()[axis] : 1;
    const bool grows = amount.is_constant() && unchanged != kUnknownDim &&
                       amount.to_double() > static_cast<double>(unchanged);
    return grows ? 2 * kMaxRank - axis : axis;
  };
  Dims order = Dims::iota(axes.size());
  std::ranges::sort(order, {}, rank_of);
  return order;
}

/// Rounds and clamps floats to fit an integer type.
Expr to_integers(Expr x, DType dtype) {
  const int bits = static_cast<int>(8 * element_size(dtype)) - (is_signed_integer(dtype) ? 1 : 0);
  const double limit = std::ldexp(1.0, bits);
  const double highest = std::floor(std::nextafter(limit, 0.0));
  return ops::cast(ops::clip(ops::rint(x), like(x, is_signed_integer(dtype) ? -limit : 0), like(x, highest)),
                   dtype);
}

}  // namespace

const Primitive prim::kResample{.name = "resample",
                                .infer = infer_resample,
                                .bind = bind_resample,
                                .computes_in_f32 = true,
                                .batch = batch_leading_axes,
                                .gradient = gradients::resample};

Expr ops::resize(Expr x, const Dims& axes, const Resizing& resizing, const ResizeOptions& options) {
  check(resizing.sizes || resizing.scales, "a resize needs sizes or scales");
  for (const Expr vector : {resizing.sizes, resizing.scales, resizing.shifts}) {
    check(!vector || vector.shape().is_compatible_with(Dims{axes.size()}),
          "expected a vector with an entry for each of {} resized axes, but got shape {}", axes.size(),
          vector ? vector.shape() : Shape());
  }
  const DType dtype = x.dtype();
  if (options.interpolation != Interpolation::Nearest && dtype != DType::Float64) {
    check(is_float(dtype) || is_integer(dtype), "cannot interpolate elements of type {}", dtype);
    x = cast(x, is_integer(dtype) && element_size(dtype) >= 4 ? DType::Float64 : DType::Float32);
  }
  for (const int64_t index : order_of_axes(x, axes, resizing)) {
    x = resize_axis(x, axes, static_cast<int>(index), resizing, options);
  }
  if (x.dtype() == dtype) return x;
  return is_integer(dtype) ? to_integers(x, dtype) : cast(x, dtype);
}

}  // namespace weir
