#include <array>
#include <numbers>

#include "formats/onnx/ops/arguments.h"
#include "ops/spectral.h"

namespace weir::onnx {
namespace {

/// Drops a last axis that holds a real part, or a real and an imaginary one.
Expr from_parts(Expr x) {
  const int64_t parts = x.dim(-1);
  check(parts == 1 || parts == 2, "the last axis must have size 1 or 2, but the input is {}", x.type());
  if (parts == 1) return squeeze(widened(x), {-1});
  return bitcast(widened(x), x.dtype() == DType::Float64 ? DType::Complex128 : DType::Complex64);
}

Expr to_parts(Expr x, DType dtype) {
  const DType part = x.dtype() == DType::Complex128 ? DType::Float64 : DType::Float32;
  return cast(is_complex(x.dtype()) ? bitcast(x, part) : expand_dims(x, {-1}), dtype);
}

Expr as_complex(Expr x) { return is_complex(x.dtype()) ? x : complex(x, like(x, 0)); }

Expr forward_transform(Expr x, int64_t length, bool one_sided) {
  if (!is_complex(x.dtype())) {
    // The upper half of a real signal's spectrum mirrors the lower.
    const Expr half = rfft(x, length);
    return one_sided ? half : concat({half, conj(slice(half, -1, (length - 1) / 2, 0, -1))}, -1);
  }
  const Expr spectrum = fft(x, length);
  return one_sided ? slice(spectrum, -1, 0, length / 2 + 1) : spectrum;
}

Exprs lower_dft(OpContext& op) {
  const int64_t default_axis = op.version() < 20 ? op.attr<int64_t>("axis") : -2;
  const int axis = op[0].axis(op[2] ? op[2].to_int() : default_axis);
  const Expr x = move_axis(from_parts(op[0]), axis, -1);
  const bool inverse = op.attr<bool>("inverse");
  const bool one_sided = op.attr<bool>("onesided");
  const auto default_length = [&] { return inverse && one_sided ? 2 * (x.dim(-1) - 1) : x.dim(-1); };
  const int64_t length = op[1] ? op[1].to_int() : default_length();
  const Expr y =
      inverse ? (one_sided ? irfft : ifft)(as_complex(x), length) : forward_transform(x, length, one_sided);
  return to_parts(move_axis(y, -1, axis), op[0].dtype());
}

Exprs lower_stft(OpContext& op) {
  // PyTorch exports real signals without the last axis.
  const Expr signal = op[0].rank() == 2 ? widened(op[0]) : from_parts(op[0]);
  const Expr window = given(op[2]);
  const int64_t length = op[3] ? op[3].to_int() : window ? window.dim(0) : signal.dim(1);
  Expr frames = sliding_windows(signal, 1, length, op[1].to_int());
  if (window) frames = frames * cast(window, frames.dtype());
  return to_parts(forward_transform(frames, length, op.attr<bool>("onesided")), op[0].dtype());
}

/// `level - first * cos(t) + second * cos(2 t)` over one turn.
Expr cosine_window(const OpContext& op, double level, double first, double second) {
  const Expr size = cast(as_index(op[0]), DType::Float64);
  const Expr period = op.attr<bool>("periodic") ? size : size - 1;
  const Expr angles = cast(arange(as_index(op[0])), DType::Float64) * (2 * std::numbers::pi) / period;
  return cast(level - first * ops::cos(angles) + second * ops::cos(2 * angles),
              type_attribute(op, "output_datatype"));
}

/// Triangles whose corners lie on whole bins.
Exprs lower_mel_weight_matrix(OpContext& op) {
  const auto number = [&](int index) { return cast(as_scalar(op[index]), DType::Float64); };
  const auto count_to = [](Expr stop) { return arange(like(stop, 0), stop, like(stop, 1)); };
  constexpr double kKneeHertz = 700;
  const Expr lowest = ops::log1p(number(3) / kKneeHertz);
  const Expr step = (ops::log1p(number(4) / kKneeHertz) - lowest) / (number(0) + 2);
  const Expr hertz = kKneeHertz * ops::expm1(lowest + count_to(number(0) + 2) * step);
  const Expr corners = ops::floor((number(1) + 1) * hertz / number(2));
  const Expr left = slice(corners, 0, 0, -2);
  const Expr centre = slice(corners, 0, 1, -1);
  const Expr right = slice(corners, 0, 2, kPastEnd);
  const Expr bins = expand_dims(count_to(ops::floor(number(1) / 2) + 1), {1});
  const Expr slopes =
      where(less(bins, centre), (bins - left) / (centre - left), (right - bins) / (right - centre));
  return cast(where(equal(bins, centre), like(bins, 1), relu(slopes)), type_attribute(op, "output_datatype"));
}

constexpr auto kOps = std::to_array<OpDef>({
    {"DFT(input: T, dft_length?, axis?) -> (output: T) {axis: int = 1, inverse: int = 0, onesided: int = 0}",
     lower_dft},
    {"STFT(signal: T, frame_step, window?, frame_length?) -> (output: T) {onesided: int = 1}", lower_stft},
    {"HannWindow(size) -> (output) {periodic: int = 1, output_datatype: int = 1}",
     [](OpContext& op) -> Exprs { return cosine_window(op, 0.5, 0.5, 0); }},
    {"HammingWindow(size) -> (output) {periodic: int = 1, output_datatype: int = 1}",
     [](OpContext& op) -> Exprs { return cosine_window(op, 25.0 / 46, 21.0 / 46, 0); }},
    {"BlackmanWindow(size) -> (output) {periodic: int = 1, output_datatype: int = 1}",
     [](OpContext& op) -> Exprs { return cosine_window(op, 0.42, 0.5, 0.08); }},
    {"MelWeightMatrix(num_mel_bins, dft_length, sample_rate, lower_edge_hertz, upper_edge_hertz) -> (output) "
     "{output_datatype: int = 1}",
     lower_mel_weight_matrix},
});

}  // namespace

std::span<const OpDef> signal_ops() { return kOps; }

}  // namespace weir::onnx
