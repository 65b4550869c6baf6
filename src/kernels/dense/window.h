#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "kernels/dense/tiled_product.h"
#include "weir/shape.h"

namespace weir {

inline constexpr int kMaxSpatialAxes = 3;

/// How a kernel slides along one spatial axis. Padding may be negative.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
};

/// A window over channels-last images. Axes that the images lack come first and have size one.
///
/// Tap `k` joins output `o` to input `o * stride + k * dilation - before`. If `transposed`, it joins input
/// `i` to output `i * stride + k * dilation - before`.
struct WindowGeometry {
  int64_t batch = 1;
  std::array<WindowAxis, kMaxSpatialAxes> axes;
  bool transposed = false;

  int64_t taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
  int64_t input_pixels() const { return axes[0].input * axes[1].input * axes[2].input; }
  int64_t output_pixels() const { return axes[0].output * axes[1].output * axes[2].output; }
};

/// In elements.
struct ImageStrides {
  int64_t batch = 0;
  std::array<int64_t, kMaxSpatialAxes> spatial{};
  int64_t channel = 1;

  /// From the strides of `[batch, spatial..., channels]`.
  static ImageStrides of(const Dims& strides);
};

struct WindowStrides {
  ImageStrides x;
  ImageStrides addend;
  ImageStrides y;
  bool has_addend = false;
};

/// Evenly spaced outputs along one axis, for all of which the same taps meet the input.
struct WindowRun {
  struct Sequence {
    int64_t first = 0;
    int64_t step = 0;
  };

  int64_t outputs = 0;
  Sequence output;
  /// Where each output's first tap meets the input.
  Sequence input;
  int64_t taps = 0;
  Sequence tap;
  /// How far apart the taps are in the input.
  int64_t tap_distance = 0;
  /// How many taps lie within the input and its padding.
  int64_t padded_taps = 0;
};

using WindowRuns = std::array<std::vector<WindowRun>, kMaxSpatialAxes>;

/// Divides each axis of the output into runs.
WindowRuns runs_of(const WindowGeometry& geometry);

/// One run of each axis: a box of outputs that tiles can fill without knowing of padding.
struct WindowRegion {
  std::array<RowAxis, 1 + kMaxSpatialAxes> rows;
  /// Where the box starts in each operand.
  RowAxis offset;
  /// For each tap, its offset in the input and its row-major index in the kernel. The length is one.
  std::vector<Segment> taps;
  int64_t padded_taps = 0;
};

/// Turns taps into segments of `channels` each, and joins those that follow one another.
void join_taps(std::vector<Segment>& taps, int64_t channels, int64_t a_step);

void for_each_region(const WindowGeometry& geometry, const WindowRuns& runs, const WindowStrides& strides,
                     FunctionRef<void(WindowRegion&)> visit);

/// A region with the loop that fills it.
struct RegionProduct {
  RowAxis offset;
  TiledProduct product;

  void run(ProductOperands operands, const Workers& workers) const {
    operands.a += offset.a;
    operands.c += offset.c;
    if (operands.addend != nullptr) operands.addend += offset.addend;
    product.run(operands, workers);
  }
};

}  // namespace weir
