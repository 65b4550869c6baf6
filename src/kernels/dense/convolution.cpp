#include "kernels/dense/convolution.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/check.h"
#include "base/layout.h"
#include "kernels/dense/packing.h"

namespace weir {
namespace {

/// Channels that lie far apart are read in place only from an image of up to so many elements or channels.
constexpr double kSmallImage = 8192;
constexpr int64_t kFewChannels = 4;
/// Starting a region takes about as long as reading so many weights.
constexpr double kRegionOverhead = 1500;

bool is_channelwise(TileKind kind) { return kind == TileKind::Depthwise || kind == TileKind::Filter; }

TileKind choose_kind(const ConvolutionShape& shape) {
  if (shape.groups > 1 && shape.groups == shape.channels && shape.groups == shape.outputs) {
    return TileKind::Depthwise;
  }
  const WindowGeometry& window = shape.window;
  const auto long_axis = std::find_if(window.axes.rbegin(), window.axes.rend() - 1,
                                      [](const WindowAxis& axis) { return axis.output > 1; });
  if (shape.channels == 1 && shape.outputs == 1 && long_axis->stride == 1 &&
      long_axis->output >= vector_lanes()) {
    return TileKind::Filter;
  }
  const WindowAxis& line = window.axes.back();
  const bool joins_taps = shape.groups == 1 && line.dilation == 1 && !window.transposed;
  const int64_t joined = joins_taps ? line.kernel : 1;
  return prefers_dot_products(shape.outputs / shape.groups, window.taps() / joined,
                              joined * (shape.channels / shape.groups))
             ? TileKind::Columns
             : TileKind::Panels;
}

/// Takes the innermost loop out of `rows` and returns its length, if its pixels are neighbours in memory.
int64_t take_dense_line(std::span<RowAxis> rows, bool has_addend) {
  const auto line =
      std::find_if(rows.rbegin(), rows.rend(), [](const RowAxis& axis) { return axis.size > 1; });
  if (line == rows.rend() || line->a != 1 || line->c != 1 || (has_addend && line->addend != 1)) return 1;
  return std::exchange(line->size, 1);
}

bool has_dense_result(const ConvolutionShape& shape, const ImageStrides& y) {
  const auto& axes = shape.window.axes;
  return is_dense({shape.window.batch, axes[0].output, axes[1].output, axes[2].output, shape.outputs},
                  {y.batch, y.spatial[0], y.spatial[1], y.spatial[2], y.channel});
}

/// An axis with just enough zeros on either side for all outputs to be one run. That run leaves out the taps
/// that meet only padding.
struct PaddedAxis {
  WindowRun run;
  int64_t before = 0;
  int64_t size = 0;
};

PaddedAxis pad_axis(const WindowAxis& axis, const std::vector<WindowRun>& runs) {
  int64_t first_tap = std::numeric_limits<int64_t>::max();
  int64_t end_tap = 0;
  for (const WindowRun& run : runs) {
    if (run.taps == 0) continue;
    first_tap = std::min(first_tap, run.tap.first);
    end_tap = std::max(end_tap, run.tap.first + run.taps);
  }
  if (end_tap == 0) return {{.outputs = axis.output, .output = {0, 1}}, 0, axis.input};
  const int64_t start = first_tap * axis.dilation - axis.before;
  const int64_t end = (axis.output - 1) * axis.stride + (end_tap - 1) * axis.dilation - axis.before + 1;
  const int64_t before = std::max<int64_t>(-start, 0);
  const WindowRun run{.outputs = axis.output,
                      .output = {0, 1},
                      .input = {start + before, axis.stride},
                      .taps = end_tap - first_tap,
                      .tap = {first_tap, 1},
                      .tap_distance = axis.dilation};
  return {run, before, before + std::max(end, axis.input)};
}

}  // namespace

Convolution::Convolution(const ConvolutionShape& shape, WindowStrides strides, const Activation& activation)
    : kind_(choose_kind(shape)),
      groups_(kind_ == TileKind::Depthwise ? 1 : shape.groups),
      depth_(shape.window.taps() * (shape.channels / shape.groups)),
      columns_(shape.outputs / groups_),
      packed_size_(kind_ == TileKind::Panels ? packed_size({depth_, columns_}) : depth_ * columns_),
      activation_(activation),
      result_size_(shape.window.batch * shape.window.output_pixels() * shape.outputs) {
  if (shape.channels == 1) strides.x.channel = 1;
  WindowRuns runs = runs_of(shape.window);
  stage_if_quicker(shape, runs, strides.x);
  group_stride_ = shape.channels / groups_ * strides.x.channel;
  const bool is_scattered = (groups_ > 1 || shape.window.transposed) && columns_ < panel_width();
  if (is_scattered && has_dense_result(shape, strides.y)) activate_ = in_place_activation(activation.kind);
  add_regions(shape, runs, strides, activate_ != nullptr ? Activation{} : activation);
}

void Convolution::stage_if_quicker(const ConvolutionShape& shape, WindowRuns& runs, ImageStrides& x) {
  const WindowGeometry& window = shape.window;
  const auto lines = static_cast<double>(window.batch * shape.channels);
  std::array<PaddedAxis, kMaxSpatialAxes> padded;
  double regions = 1;
  double padded_elements = lines;
  for (int axis = 0; axis < kMaxSpatialAxes && !window.transposed; ++axis) {
    padded[axis] = pad_axis(window.axes[axis], runs[axis]);
    regions *= static_cast<double>(runs[axis].size());
    padded_elements *= static_cast<double>(padded[axis].size);
  }
  // Each region reads the weights again, often for too few rows to fill a tile.
  const double region_cost = static_cast<double>(depth_ * shape.outputs) + kRegionOverhead;
  const bool pads = (regions - 1) * region_cost > 2 * padded_elements;
  const bool is_small = lines * static_cast<double>(window.input_pixels()) <= kSmallImage;
  if (!pads &&
      (x.channel == 1 || (kind_ == TileKind::Panels && (is_small || shape.channels <= kFewChannels))))
    return;

  Dims inside{window.batch, 0, 0, 0, shape.channels};
  Dims outside = inside;
  for (int axis = 0; axis < kMaxSpatialAxes; ++axis) {
    inside[1 + axis] = window.axes[axis].input;
    outside[1 + axis] = pads ? padded[axis].size : inside[1 + axis];
  }
  const Dims strides = dense_strides(outside);
  int64_t offset = 0;
  for (int axis = 0; axis < kMaxSpatialAxes && pads; ++axis) {
    offset += padded[axis].before * strides[1 + axis];
    runs[axis] = {padded[axis].run};
  }
  const StridedCopy copy(sizeof(float), inside,
                         {x.batch, x.spatial[0], x.spatial[1], x.spatial[2], x.channel}, strides);
  staging_ = Staging{copy, offset, outside.product(), pads};
  x = ImageStrides::of(strides);
}

void Convolution::add_regions(const ConvolutionShape& shape, const WindowRuns& runs,
                              const WindowStrides& strides, const Activation& activation) {
  const int64_t channels = shape.channels / shape.groups;
  // With one channel, the taps of a line can be one segment however far apart they are.
  const bool steps_over_taps = kind_ != TileKind::Columns && channels == 1;
  const int64_t a_step =
      steps_over_taps ? shape.window.axes.back().dilation * strides.x.spatial.back() : strides.x.channel;
  for_each_region(shape.window, runs, strides, [&](WindowRegion& region) {
    join_taps(region.taps, channels, a_step);
    const int64_t columns =
        kind_ == TileKind::Filter ? take_dense_line(region.rows, strides.has_addend) : columns_;
    regions_.push_back({region.offset, TiledProduct({.kind = kind_,
                                                     .rows = region.rows,
                                                     .segments = region.taps,
                                                     .columns = columns,
                                                     .a_step = a_step,
                                                     .b_stride = is_channelwise(kind_) ? columns_ : depth_,
                                                     .activation = activation})});
  });
}

std::string Convolution::packing() const {
  return format("convolution {} {}", static_cast<int>(kind_), groups_);
}

int64_t Convolution::packed_bytes() const {
  return checked_multiply(packed_size_, groups_ * int64_t{sizeof(float)});
}

void Convolution::pack(const float* weights, float* packed) const {
  const int64_t outputs = groups_ * columns_;
  if (is_channelwise(kind_)) {
    std::copy_n(weights, packed_size_, packed);
  } else if (kind_ == TileKind::Columns) {
    StridedCopy(sizeof(float), {outputs, depth_}, {1, outputs}, {depth_, 1})(weights, packed);
  } else {
    for (int64_t group = 0; group < groups_; ++group) {
      pack_panels({depth_, columns_, outputs}, weights + group * columns_, packed + group * packed_size_);
    }
  }
}

void Convolution::run(ProductOperands operands, float* scratch, const Workers& workers) const {
  if (staging_) {
    if (staging_->has_border) std::fill_n(scratch, staging_->size, 0.0F);
    staging_->copy(operands.a, scratch + staging_->offset);
    operands.a = scratch;
  }
  float* const result = operands.c;
  for (int64_t group = 0; group < groups_; ++group) {
    for (const RegionProduct& region : regions_) region.run(operands, workers);
    operands.a += group_stride_;
    operands.b += packed_size_;
    operands.c += columns_;
    if (operands.bias != nullptr) operands.bias += columns_;
    if (operands.addend != nullptr) operands.addend += columns_;
  }
  if (activate_ != nullptr) activate_(activation_, result, result_size_);
}

}  // namespace weir
