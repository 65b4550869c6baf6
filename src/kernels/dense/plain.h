#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "base/function_ref.h"
#include "base/layout.h"
#include "kernels/dense/convolution.h"
#include "kernels/dense/matrix_product.h"
#include "kernels/dense/pooling.h"

/// The definitions that the f32 kernels are tested against, and that serve every other element type.
/// Images are dense.
namespace weir::plain {

/// `sum + a * b`, wrapping for integers.
template <class T>
T multiply_add(T sum, T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<uint64_t>(sum) + static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
  } else {
    return sum + a * b;
  }
}

/// `c` has dense rows.
template <class T>
void matrix_product(const ProductLayouts& layouts, const T* a, const T* b, T* c) {
  const int last = layouts.c.rank() - 1;
  const int64_t columns = layouts.c.shape[last];
  const int64_t b_step = layouts.b.strides[last];
  Dims b_strides = layouts.b.strides;
  b_strides[last - 1] = 0;
  for_each_index(layouts.c.shape.sub(0, last), [&](const Dims& row) {
    T* sums = c + offset_of(row, layouts.c.strides);
    const T* factors = a + offset_of(row, layouts.a.strides);
    const T* matrix = b + offset_of(row, b_strides);
    std::fill_n(sums, columns, T{});
    for (int64_t k = 0; k < layouts.a.shape[last]; ++k) {
      const T factor = factors[k * layouts.a.strides[last]];
      const T* weights = matrix + k * layouts.b.strides[last - 1];
      for (int64_t n = 0; n < columns; ++n) sums[n] = multiply_add(sums[n], factor, weights[n * b_step]);
    }
  });
}

/// Calls `visit(tap, input)` for each tap of an output pixel that meets the input. All three are row-major
/// indices within one image.
void for_each_tap(const WindowGeometry& window, int64_t output, FunctionRef<void(int64_t, int64_t)> visit);
/// How many taps of an output pixel meet the input or its padding.
int64_t padded_taps(const WindowGeometry& window, int64_t output);

template <class T>
void convolution(const ConvolutionShape& shape, const T* x, const T* weights, T* y) {
  const int64_t group_channels = shape.channels / shape.groups;
  const int64_t group_outputs = shape.outputs / shape.groups;
  const WindowGeometry& window = shape.window;
  for (int64_t image = 0; image < window.batch; ++image, x += window.input_pixels() * shape.channels) {
    for (int64_t output = 0; output < window.output_pixels(); ++output, y += shape.outputs) {
      std::fill_n(y, shape.outputs, T{});
      for_each_tap(window, output, [&](int64_t tap, int64_t input) {
        for (int64_t channel = 0; channel < shape.channels; ++channel) {
          const T factor = x[input * shape.channels + channel];
          const T* row = weights + (tap * group_channels + channel % group_channels) * shape.outputs;
          const int64_t first = channel / group_channels * group_outputs;
          for (int64_t n = first; n < first + group_outputs; ++n) y[n] = multiply_add(y[n], factor, row[n]);
        }
      });
    }
  }
}

/// Either of `y` and `positions` may be null. A window that meets only padding has the position -1.
template <class T>
void max_pool(const WindowGeometry& window, int64_t channels, const T* x, T* y, int64_t* positions) {
  using Limits = std::numeric_limits<T>;
  int64_t place = 0;
  for (int64_t image = 0; image < window.batch; ++image, x += window.input_pixels() * channels) {
    for (int64_t output = 0; output < window.output_pixels(); ++output) {
      for (int64_t channel = 0; channel < channels; ++channel, ++place) {
        T best = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
        int64_t position = -1;
        for_each_tap(window, output, [&](int64_t /*tap*/, int64_t input) {
          const T value = x[input * channels + channel];
          const bool is_first_nan = std::isnan(value) && !std::isnan(best);
          if (position >= 0 && !(value > best) && !is_first_nan) return;
          best = value;
          position = input;
        });
        if (y != nullptr) y[place] = best;
        if (positions != nullptr) positions[place] = position;
      }
    }
  }
}

template <class T>
void average_pool(PoolKind kind, const WindowGeometry& window, int64_t channels, const T* x, T* y) {
  for (int64_t image = 0; image < window.batch; ++image, x += window.input_pixels() * channels) {
    for (int64_t output = 0; output < window.output_pixels(); ++output, y += channels) {
      std::fill_n(y, channels, T{});
      int64_t taps = 0;
      for_each_tap(window, output, [&](int64_t /*tap*/, int64_t input) {
        for (int64_t channel = 0; channel < channels; ++channel) y[channel] += x[input * channels + channel];
        ++taps;
      });
      if (kind == PoolKind::PaddedAverage) taps = padded_taps(window, output);
      for (int64_t channel = 0; channel < channels && taps > 0; ++channel) y[channel] /= static_cast<T>(taps);
    }
  }
}

}  // namespace weir::plain
