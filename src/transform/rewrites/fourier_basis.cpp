#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <span>
#include <vector>

#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/products.h"
#include "ops/spectral.h"
#include "transform/rewrites/elementwise.h"

namespace weir::rewrites {
namespace {

/// Below this length the product is as quick as the transform.
constexpr int64_t kShortestTransform = 128;
/// Relative to the window. It allows for weights that were rounded to f32 a few times.
constexpr double kTolerance = 3e-7;

enum class Part : uint8_t { Real, Imaginary, NegatedImaginary };

/// Reads a `[length, columns]` matrix as runs of `length / 2 + 1` columns, each of which computes one part of
/// the spectrum of a windowed frame.
class Basis {
 public:
  Basis(const Tensor& weights, int64_t length)
      : weights_(weights.data<float>()),
        length_(length),
        bins_(length / 2 + 1),
        columns_(weights.size() / length) {
    for (int64_t i = 0; i < length; ++i) {
      const double angle = 2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(length);
      cosines_.push_back(std::cos(angle));
      sines_.push_back(2 * i == length ? 0 : std::sin(angle));
    }
  }

  /// The window with which the runs are `parts`, if there is one.
  std::optional<std::vector<float>> window_for(std::span<const Part> parts) const {
    if (std::ssize(parts) * bins_ != columns_) return {};
    std::vector<float> window;
    std::vector<double> waves;
    double allowed = 0;
    for (int64_t time = 0; time < length_; ++time) {
      waves_at(time, parts, waves);
      const std::span row(weights_ + time * columns_, waves.size());
      // The largest wave gives the window most exactly.
      const auto peak = std::ranges::max_element(waves, {}, [](double wave) { return std::abs(wave); });
      const double height = *peak == 0 ? 0 : row[peak - waves.begin()] / *peak;
      allowed = std::max(allowed, kTolerance * std::abs(height));
      const auto fits = [&](float weight, double wave) {
        return std::abs(weight - height * wave) <= allowed;
      };
      if (!std::ranges::equal(row, waves, fits)) return {};
      window.push_back(static_cast<float>(height));
    }
    return window;
  }

 private:
  void waves_at(int64_t time, std::span<const Part> parts, std::vector<double>& waves) const {
    waves.resize(columns_);
    auto wave = waves.begin();
    for (const Part part : parts) {
      const std::vector<double>& table = part == Part::Real ? cosines_ : sines_;
      const double sign = part == Part::Imaginary ? -1 : 1;
      for (int64_t bin = 0, phase = 0; bin < bins_; ++bin) {
        *wave++ = sign * table[phase];
        phase += phase + time < length_ ? time : time - length_;
      }
    }
  }

  const float* weights_;
  int64_t length_;
  int64_t bins_;
  int64_t columns_;
  std::vector<double> cosines_;
  std::vector<double> sines_;
};

/// `frames() @ weights` by a Fourier transform, if the weights allow it.
Exprs transform_frames(Expr weights, int64_t length, FunctionRef<Expr()> frames) {
  const int64_t bins = length / 2 + 1;
  const int64_t columns = weights.dim(-1);
  if (length < kShortestTransform || (columns != bins && columns != 2 * bins)) return {};
  const Tensor matrix = weights.constant().dense();
  const Basis basis(matrix, length);
  const std::vector<std::vector<Part>> layouts = {
      {Part::Real, Part::Imaginary}, {Part::Real, Part::NegatedImaginary}, {Part::Real}, {Part::Imaginary}};
  for (const std::vector<Part>& parts : layouts) {
    const auto window = basis.window_for(parts);
    if (!window) continue;
    const Expr spectrum =
        ops::rfft(frames() * weights.builder().constant(Tensor::vector<float>(*window)), length);
    Exprs runs;
    for (const Part part : parts) {
      const Expr run = part == Part::Real ? ops::real(spectrum) : ops::imag(spectrum);
      runs.push_back(part == Part::NegatedImaginary ? -run : run);
    }
    return ops::concat(runs, -1);
  }
  return {};
}

/// For a convolution of one channel whose kernel extends along one axis.
Exprs transform_convolution(Expr root) {
  const Expr weights = root.input(1);
  const auto& window = root.attributes().object<ops::Window>("window");
  const Dims kernel = weights.static_dims().sub(0, weights.rank() - 2);
  const int64_t length = kernel.product();
  const int along = static_cast<int>(std::ranges::find(kernel, length) - kernel.begin());
  if (along == kernel.size() || root.input(0).dims().back() != 1 ||
      root.attributes().get<bool>("transposed") || window.padding != ops::Padding::Explicit ||
      window.dilations[along] != 1 || window.strides.product() != window.strides[along]) {
    return {};
  }
  return transform_frames(weights, length, [&] {
    Dims before = window.before;
    Dims after = window.after;
    before.insert(0, 0);
    after.insert(0, 0);
    const Expr signal = ops::pad(ops::squeeze(root.input(0), {-1}), before, after);
    return ops::move_axis(ops::sliding_windows(signal, along + 1, length, window.strides[along]), along + 2,
                          -1);
  });
}

}  // namespace

Exprs recognize_fourier_basis(Expr root) {
  if (!root.is(prim::kConv) && !root.is(prim::kMatMul)) return {};
  const Expr weights = root.input(1);
  if (root.dtype() != DType::Float32 || !weights.is_constant()) return {};
  if (root.is(prim::kConv)) return transform_convolution(root);
  if (weights.rank() != 2) return {};
  return transform_frames(weights, weights.dim(0), [&] { return root.input(0); });
}

}  // namespace weir::rewrites
