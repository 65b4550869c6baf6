#include "kernels/dense/winograd.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/arithmetic.h"
#include "base/check.h"
#include "kernels/dense/packing.h"
#include "kernels/split_work.h"

namespace weir {
namespace {

constexpr int kDown = 1;
constexpr int kAcross = 2;
/// Whole vectors on every target, and one cache line.
constexpr int64_t kChannelUnit = 16;
constexpr int64_t kFewestChannels = 32;
constexpr int64_t kUsualBlockTiles = 24;
constexpr int64_t kMostBlockTiles = 2 * kUsualBlockTiles;
/// Fetching a weight takes about as long as using it on so many rows: from a cache, and from main memory.
constexpr double kRowsPerNearFetch = 4;
constexpr double kRowsPerFarFetch = 12;
/// The largest matrix of one tap that is taken to stay in a cache.
constexpr int64_t kCachedMatrix = int64_t{128} * 128;

/// A kernel that is one column is treated as one row.
bool is_column(const ConvolutionShape& shape) { return shape.window.axes[kAcross].kernel == 1; }

ConvolutionShape oriented(ConvolutionShape shape) {
  if (is_column(shape)) std::swap(shape.window.axes[kDown], shape.window.axes[kAcross]);
  return shape;
}

WindowStrides oriented(WindowStrides strides, const ConvolutionShape& shape) {
  for (ImageStrides* image : {&strides.x, &strides.addend, &strides.y}) {
    if (is_column(shape)) std::swap(image->spatial[kDown], image->spatial[kAcross]);
  }
  return strides;
}

bool is_eligible(const ConvolutionShape& shape, const WindowStrides& strides) {
  const auto is_plain = [](const WindowAxis& axis) { return axis.stride == 1; };

  const WindowAxis& planes = shape.window.axes[0];
  return !shape.window.transposed && shape.groups == 1 && strides.x.channel == 1 &&
         std::min(shape.channels, shape.outputs) >= kFewestChannels && shape.outputs % kChannelUnit == 0 &&
         std::ranges::all_of(shape.window.axes, is_plain) && planes.input == 1 && planes.output == 1 &&
         planes.kernel == 1 && planes.before == 0;
}

/// The outputs of a tile are a dilation apart, so that many tiles interleave.
int64_t tiles_along(const WindowAxis& axis, Filtering filtering) {
  const int64_t span = filtering.outputs * axis.dilation;
  return axis.output / span * axis.dilation + std::min(axis.output % span, axis.dilation);
}

int64_t tile_start(const WindowAxis& axis, Filtering filtering, int64_t tile) {
  if (axis.dilation == 1) return tile * filtering.outputs;
  return tile / axis.dilation * filtering.outputs * axis.dilation + tile % axis.dilation;
}

int64_t offset_in(const ImageStrides& strides, int64_t image, int64_t y, int64_t x) {
  return image * strides.batch + y * strides.spatial[kDown] + x * strides.spatial[kAcross];
}

}  // namespace

std::optional<int> WinogradConvolution::choose_form(const ConvolutionShape& shape,
                                                    const WindowStrides& strides) {
  if (!is_eligible(shape, strides)) return std::nullopt;
  const WindowGeometry window = oriented(shape).window;
  const WindowAxis& down = window.axes[kDown];
  const WindowAxis& across = window.axes[kAcross];
  // Costs count multiplications for each pair of an input and an output channel.
  const auto pixels = static_cast<double>(window.batch * window.output_pixels());
  const double with_transforms =
      1 + 12 / static_cast<double>(shape.channels) + 12 / static_cast<double>(shape.outputs);
  const double fetch = shape.channels * shape.outputs <= kCachedMatrix ? kRowsPerNearFetch : kRowsPerFarFetch;
  double least_cost = 0.75 * static_cast<double>(window.taps()) * (pixels + fetch);
  std::optional<int> best;
  for (int index = 0; index < std::ssize(kWinogradForms); ++index) {
    const WinogradForm& form = kWinogradForms[index];
    if (form.down.taps != down.kernel || form.across.taps != across.kernel) continue;
    const int64_t tiles = window.batch * tiles_along(down, form.down) * tiles_along(across, form.across);
    const double cost = form.points() * (static_cast<double>(tiles) * with_transforms + fetch);
    if (cost >= least_cost) continue;
    least_cost = cost;
    best = index;
  }
  return best;
}

WinogradConvolution::WinogradConvolution(int form, const ConvolutionShape& shape,
                                         const WindowStrides& strides, const Activation& activation)
    : form_index_(form),
      form_(kWinogradForms[form]),
      transforms_(winograd_transforms(form)),
      multiply_rows_(outer_product_tiles(TileKind::Panels)),
      shape_(oriented(shape)),
      strides_(oriented(strides, shape)),
      activation_(activation),
      activate_(in_place_activation(activation.kind)),
      tiles_down_(tiles_along(shape_.window.axes[kDown], form_.down)),
      tiles_across_(tiles_along(shape_.window.axes[kAcross], form_.across)),
      tiles_(shape.window.batch * tiles_down_ * tiles_across_),
      block_tiles_(divide_up(tiles_, std::max<int64_t>(tiles_ / kUsualBlockTiles, 1))) {}

std::string WinogradConvolution::packing() const { return format("winograd {}", form_index_); }

int64_t WinogradConvolution::packed_bytes() const {
  return checked_multiply(shape_.channels * shape_.outputs, form_.points() * int64_t{sizeof(float)});
}

void WinogradConvolution::pack(const float* weights, float* packed) const {
  const int64_t matrix = shape_.channels * shape_.outputs;
  const int64_t widest = panel_width();
  std::array<const float*, kMostWinogradPoints> from{};
  std::array<float*, kMostWinogradPoints> to{};
  for (int64_t column = 0; column < shape_.outputs; column += widest) {
    const int64_t width = std::min(widest, shape_.outputs - column);
    for (int64_t channel = 0; channel < shape_.channels; ++channel) {
      for (int64_t tap = 0; tap < shape_.window.taps(); ++tap) {
        from[tap] = weights + tap * matrix + channel * shape_.outputs + column;
      }
      for (int point = 0; point < form_.points(); ++point) {
        to[point] = packed + point * matrix + column * shape_.channels + channel * width;
      }
      transforms_.weights(from.data(), to.data(), width, {});
    }
  }
}

/// The extra cache line keeps the points of a tile out of one another's cache sets.
int64_t WinogradConvolution::point_stride(int64_t width) const {
  return round_up(block_tiles_ * width, kChannelUnit) + kChannelUnit;
}

int64_t WinogradConvolution::zero_count() const {
  return round_up(std::max(shape_.channels, shape_.outputs), kChannelUnit);
}

int64_t WinogradConvolution::block_size() const {
  return form_.points() * (point_stride(shape_.channels) + point_stride(shape_.outputs));
}

/// Threads take whole blocks if there are enough to share evenly, and otherwise work on each together.
int WinogradConvolution::block_parts(int threads) const {
  const int64_t blocks = divide_up(tiles_, block_tiles_);
  return blocks % threads == 0 || blocks >= int64_t{4} * threads ? threads : 1;
}

int64_t WinogradConvolution::scratch_bytes(int threads) const {
  return (zero_count() + block_parts(threads) * block_size()) * int64_t{sizeof(float)};
}

WinogradConvolution::Corner WinogradConvolution::corner_of(int64_t tile) const {
  const int64_t line = tile / tiles_across_;
  return {line / tiles_down_, tile_start(shape_.window.axes[kDown], form_.down, line % tiles_down_),
          tile_start(shape_.window.axes[kAcross], form_.across, tile % tiles_across_)};
}

void WinogradConvolution::transform_input(const float* x, const Block& block, int64_t tile) const {
  const WindowAxis& down = shape_.window.axes[kDown];
  const WindowAxis& across = shape_.window.axes[kAcross];
  const Corner corner = corner_of(block.first_tile + tile);
  std::array<const float*, kMostWinogradPoints> from;
  std::array<float*, kMostWinogradPoints> to;
  int point = 0;
  for (int row = 0; row < form_.down.points(); ++row) {
    const int64_t line = corner.y + row * down.dilation - down.before;
    for (int column = 0; column < form_.across.points(); ++column, ++point) {
      const int64_t pixel = corner.x + column * across.dilation - across.before;
      const bool is_inside = line >= 0 && line < down.input && pixel >= 0 && pixel < across.input;
      from[point] = is_inside ? x + offset_in(strides_.x, corner.image, line, pixel) : block.zeros;
      to[point] = block.inputs + point * point_stride(shape_.channels) + tile * shape_.channels;
    }
  }
  transforms_.input(from.data(), to.data(), shape_.channels, {});
}

void WinogradConvolution::multiply(const float* weights, const Block& block, int point) const {
  std::array<TileRow, kMostBlockTiles> rows;
  for (int64_t tile = 0; tile < block.tiles; ++tile) {
    rows[tile] = {block.inputs + point * point_stride(shape_.channels) + tile * shape_.channels, nullptr,
                  block.sums + point * point_stride(shape_.outputs) + tile * shape_.outputs};
  }
  const Segment segment{.length = shape_.channels};
  multiply_rows_({.segments = std::span(&segment, 1),
                  .b = weights + point * shape_.channels * shape_.outputs,
                  .b_stride = shape_.channels,
                  .end_column = shape_.outputs},
                 std::span(rows.data(), block.tiles));
}

void WinogradConvolution::transform_output(const ProductOperands& operands, const Block& block,
                                           int64_t tile) const {
  const WindowAxis& down = shape_.window.axes[kDown];
  const WindowAxis& across = shape_.window.axes[kAcross];
  const Corner corner = corner_of(block.first_tile + tile);
  float* const sums = block.sums + tile * shape_.outputs;
  std::array<const float*, kMostWinogradPoints> from;
  std::array<const float*, kMostWinogradPoints> addends;
  std::array<float*, kMostWinogradPoints> to{};
  for (int point = 0; point < form_.points(); ++point)
    from[point] = sums + point * point_stride(shape_.outputs);
  int count = 0;
  for (int row = 0; row < form_.down.outputs; ++row) {
    const int64_t y = corner.y + row * down.dilation;
    for (int column = 0; column < form_.across.outputs; ++column, ++count) {
      const int64_t x = corner.x + column * across.dilation;
      // Results beyond the image overwrite sums that have been read.
      const bool is_inside = y < down.output && x < across.output;
      to[count] = is_inside ? operands.c + offset_in(strides_.y, corner.image, y, x) : sums;
      addends[count] = is_inside && operands.addend != nullptr
                           ? operands.addend + offset_in(strides_.addend, corner.image, y, x)
                           : block.zeros;
    }
  }
  transforms_.output(from.data(), to.data(), shape_.outputs,
                     {operands.bias, operands.addend != nullptr ? addends.data() : nullptr, activation_});
  for (int place = 0; place < count && activate_ != nullptr; ++place)
    activate_(activation_, to[place], shape_.outputs);
}

void WinogradConvolution::run_block(const ProductOperands& operands, const Block& block,
                                    const Workers& workers) const {
  split_work(workers, block.tiles, form_.points() * shape_.channels, [&](int64_t first, int64_t last) {
    for (int64_t tile = first; tile < last; ++tile) transform_input(operands.a, block, tile);
  });
  split_work(workers, form_.points(), shape_.channels * shape_.outputs, [&](int64_t first, int64_t last) {
    for (int64_t point = first; point < last; ++point) multiply(operands.b, block, static_cast<int>(point));
  });
  split_work(workers, block.tiles, form_.points() * shape_.outputs, [&](int64_t first, int64_t last) {
    for (int64_t tile = first; tile < last; ++tile) transform_output(operands, block, tile);
  });
}

void WinogradConvolution::run(const ProductOperands& operands, float* scratch, const Workers& workers) const {
  float* const blocks = std::fill_n(scratch, zero_count(), 0.0F);
  const int parts = block_parts(workers.count());
  const auto run_part = [&](int part) {
    float* inputs = blocks + part * block_size();
    float* sums = inputs + form_.points() * point_stride(shape_.channels);
    const int64_t end = tiles_ * (part + 1) / parts;
    int64_t first = tiles_ * part / parts;
    for (int64_t left = divide_up(end - first, block_tiles_); left > 0; --left) {
      const int64_t tiles = divide_up(end - first, left);
      run_block(operands, {first, tiles, scratch, inputs, sums},
                parts == 1 ? workers : Workers::caller_only());
      first += tiles;
    }
  };
  if (parts == 1) {
    run_part(0);
  } else {
    workers.run(parts, run_part);
  }
}

}  // namespace weir
