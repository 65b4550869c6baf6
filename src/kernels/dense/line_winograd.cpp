#include "kernels/dense/line_winograd.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/arithmetic.h"
#include "base/check.h"

namespace weir {
namespace {

constexpr int kDown = 1;
constexpr int kAcross = 2;
/// In elements: a cache line, and a whole vector on every target.
constexpr int64_t kUnit = 16;
/// Each line reads all weights, so it must fill several tiles and they must stay in the cache.
constexpr int64_t kShortestLine = 24;
constexpr int64_t kMostLineWeights = int64_t{16} << 10;

ConvolutionShape line_of(ConvolutionShape shape) {
  shape.window.batch = 1;
  shape.window.axes[kDown] = {};
  return shape;
}

WindowStrides line_strides(const ConvolutionShape& shape) {
  return {.x = {.spatial = {0, 0, shape.channels}}, .y = {.spatial = {0, 0, shape.outputs}}};
}

bool has_dense_lines(const ImageStrides& image, int64_t channels) {
  return image.spatial[kAcross] == channels && (image.channel == 1 || channels == 1);
}

bool is_eligible(const ConvolutionShape& shape, const WindowStrides& strides) {
  const auto& [planes, down, across] = shape.window.axes;
  const int64_t weights = across.kernel * shape.channels * shape.outputs;
  return !shape.window.transposed && shape.groups == 1 && planes.input == 1 && planes.output == 1 &&
         planes.kernel == 1 && planes.before == 0 && down.stride == 1 && down.dilation == 1 &&
         std::min(across.input, across.output) >= kShortestLine && weights >= kUnit &&
         weights <= kMostLineWeights && has_dense_lines(strides.x, shape.channels) &&
         has_dense_lines(strides.y, shape.outputs) &&
         (!strides.has_addend || has_dense_lines(strides.addend, shape.outputs));
}

}  // namespace

std::optional<int> LineWinogradConvolution::choose_form(const ConvolutionShape& shape,
                                                        const WindowStrides& strides) {
  if (!is_eligible(shape, strides)) return std::nullopt;
  const auto& [planes, down, across] = shape.window.axes;
  // Transforming an element takes about as long as six multiplications.
  const double with_transforms = 1 + 6 * static_cast<double>(shape.channels * across.stride + shape.outputs) /
                                         static_cast<double>(across.kernel * shape.channels * shape.outputs);
  for (int index = 0; index < std::ssize(kWinogradForms); ++index) {
    const WinogradForm& form = kWinogradForms[index];
    if (form.down.taps != 1 || form.across.taps != down.kernel) continue;
    const auto lines = static_cast<double>(divide_up(down.output, form.across.outputs) * form.points());
    if (lines * with_transforms < 0.8 * static_cast<double>(down.output * down.kernel)) return index;
  }
  return std::nullopt;
}

LineWinogradConvolution::LineWinogradConvolution(int form, const ConvolutionShape& shape,
                                                 const WindowStrides& strides, const Activation& activation)
    : filtering_(kWinogradForms[form].across),
      transforms_(winograd_transforms(form)),
      shape_(shape),
      strides_(strides),
      activation_(activation),
      activate_(in_place_activation(activation.kind)),
      along_line_(line_of(shape), line_strides(shape), {}),
      input_line_(shape.window.axes[kAcross].input * shape.channels),
      output_line_(shape.window.axes[kAcross].output * shape.outputs),
      // The extra unit keeps the lines out of one another's cache sets.
      line_stride_(round_up(std::max(input_line_, output_line_), kUnit) + kUnit),
      bands_(divide_up(shape.window.axes[kDown].output, filtering_.outputs)) {}

std::string LineWinogradConvolution::packing() const { return "winograd lines of " + along_line_.packing(); }

int64_t LineWinogradConvolution::point_weights() const {
  return round_up(along_line_.packed_bytes() / int64_t{sizeof(float)}, kUnit);
}

int64_t LineWinogradConvolution::packed_bytes() const {
  return filtering_.points() * point_weights() * int64_t{sizeof(float)};
}

void LineWinogradConvolution::pack(const float* weights, float* packed) const {
  const int64_t count = shape_.window.axes[kAcross].kernel * shape_.channels * shape_.outputs;
  std::vector<float> mixed(filtering_.points() * count);
  std::array<const float*, kMostWinogradPoints> from{};
  std::array<float*, kMostWinogradPoints> to{};
  for (int tap = 0; tap < filtering_.taps; ++tap) from[tap] = weights + tap * count;
  for (int point = 0; point < filtering_.points(); ++point) to[point] = &mixed[point * count];
  transforms_.weights(from.data(), to.data(), count, {});
  for (int point = 0; point < filtering_.points(); ++point)
    along_line_.pack(to[point], packed + point * point_weights());
}

int64_t LineWinogradConvolution::own_size() const {
  return 2 * line_stride_ * filtering_.points() +
         round_up(along_line_.scratch_bytes(1) / int64_t{sizeof(float)}, kUnit);
}

int64_t LineWinogradConvolution::scratch_bytes(int threads) const {
  return checked_multiply(2 * line_stride_ + threads * own_size(), sizeof(float));
}

void LineWinogradConvolution::run_band(const ProductOperands& operands, const Lines& lines,
                                       int64_t band) const {
  const WindowAxis& down = shape_.window.axes[kDown];
  const int points = filtering_.points();
  const int64_t first = band % bands_ * filtering_.outputs;
  const auto offset = [&](const ImageStrides& image, int64_t line) {
    return band / bands_ * image.batch + line * image.spatial[kDown];
  };
  std::array<const float*, kMostWinogradPoints> from{};
  std::array<float*, kMostWinogradPoints> mixed{};
  for (int point = 0; point < points; ++point) {
    const int64_t line = first + point - down.before;
    from[point] = line >= 0 && line < down.input ? operands.a + offset(strides_.x, line) : lines.zeros;
    mixed[point] = lines.own + point * line_stride_;
  }
  transforms_.input(from.data(), mixed.data(), input_line_, {});

  for (int point = 0; point < points; ++point) {
    float* sums = lines.own + (points + point) * line_stride_;
    along_line_.run({.a = mixed[point], .b = operands.b + point * point_weights(), .c = sums},
                    lines.own + 2 * line_stride_ * points, Workers::caller_only());
    from[point] = sums;
  }

  // Results beyond the image go to lines that have been consumed.
  std::array<float*, kMostWinogradPoints>& to = mixed;
  std::array<const float*, kMostWinogradPoints> addends{};
  addends.fill(lines.zeros);
  const int64_t count = std::min<int64_t>(filtering_.outputs, down.output - first);
  for (int64_t row = 0; row < count; ++row) {
    to[row] = operands.c + offset(strides_.y, first + row);
    if (operands.addend != nullptr) addends[row] = operands.addend + offset(strides_.addend, first + row);
  }
  transforms_.output(from.data(), to.data(), output_line_,
                     {lines.bias, operands.addend != nullptr ? addends.data() : nullptr, activation_});
  for (int64_t row = 0; row < count && activate_ != nullptr; ++row)
    activate_(activation_, to[row], output_line_);
}

void LineWinogradConvolution::run(const ProductOperands& operands, float* scratch,
                                  const Workers& workers) const {
  float* const bias = std::fill_n(scratch, line_stride_, 0.0F);
  for (int64_t at = 0; at < output_line_ && operands.bias != nullptr; at += shape_.outputs) {
    std::copy_n(operands.bias, shape_.outputs, bias + at);
  }
  const int64_t bands = shape_.window.batch * bands_;
  const int parts = static_cast<int>(std::min<int64_t>(workers.count(), bands));
  workers.run(parts, [&](int part) {
    const Lines lines{scratch, operands.bias != nullptr ? bias : nullptr,
                      bias + line_stride_ + part * own_size()};
    for (int64_t band = bands * part / parts; band < bands * (part + 1) / parts; ++band)
      run_band(operands, lines, band);
  });
}

}  // namespace weir
