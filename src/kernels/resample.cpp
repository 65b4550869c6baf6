#include "kernels/resample.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "base/check.h"

namespace weir {
namespace {

constexpr int kColours = 3;

/// Sums `kWidth` neighbouring results at once. The width is fixed so that the sums stay in registers.
template <int kWidth, class T>
[[gnu::always_inline]] inline void sum_taps(const T* input, int64_t inner, int64_t taps,
                                            const int64_t* positions, const T* weights, T* output) {
  std::array<T, kWidth> sums{};
#pragma GCC unroll 2
  for (int64_t tap = 0; tap < taps; ++tap) {
    const T* source = input + positions[tap] * inner;
#pragma GCC unroll 16
    for (int lane = 0; lane < kWidth; ++lane) sums[lane] += weights[tap] * source[lane];
  }
#pragma GCC unroll 16
  for (int lane = 0; lane < kWidth; ++lane) output[lane] = sums[lane];
}

/// One `[input_size, inner]` plane. `kInner` and `kTaps` repeat the shape's numbers, or are zero for any.
template <int kInner, int kTaps, class T>
void resample_plane(const ResampleShape& shape, const T* input, const int64_t* positions, const T* weights,
                    T* __restrict output) {
  constexpr int kWide = 16;
  const int64_t inner = kInner > 0 ? kInner : shape.inner;
  const int64_t taps = kTaps > 0 ? kTaps : shape.taps;
  for (int64_t index = 0; index < shape.size; ++index, positions += taps, weights += taps, output += inner) {
    if constexpr (kInner > 0) {
      sum_taps<kInner>(input, inner, taps, positions, weights, output);
    } else {
      int64_t done = 0;
      for (; done + kWide <= inner; done += kWide)
        sum_taps<kWide>(input + done, inner, taps, positions, weights, output + done);
      for (; done < inner; ++done) sum_taps<1>(input + done, inner, taps, positions, weights, output + done);
    }
  }
}

template <int kTaps, class T>
auto plane_function(int64_t inner) {
  if (inner == 1) return &resample_plane<1, kTaps, T>;
  return inner == kColours ? &resample_plane<kColours, kTaps, T> : &resample_plane<0, kTaps, T>;
}

CropTap crop_tap(float start, float end, int64_t index, int64_t count, int64_t size, bool nearest) {
  const auto last = static_cast<float>(size - 1);
  const float position = count > 1 ? start * last + static_cast<float>(index) *
                                                        ((end - start) * last / static_cast<float>(count - 1))
                                   : 0.5F * (start + end) * last;
  const bool is_inside = size > 0 && position >= 0 && position <= last;
  if (!is_inside) return {-1, -1, 0};
  const int64_t first = std::min(static_cast<int64_t>(nearest ? std::round(position) : position), size - 1);
  const float fraction = nearest ? 0 : position - static_cast<float>(first);
  return {first, std::min(fraction > 0 ? first + 1 : first, size - 1), fraction};
}

/// `kChannels` is the number of channels, or zero for any.
template <int kChannels>
void crop_row(const CropShape& shape, const float* image, CropTap row, const CropTap* columns,
              float* __restrict crop) {
  const int64_t channels = kChannels > 0 ? kChannels : shape.channels;
  const float* upper = image + row.first * shape.width * channels;
  const float* lower = image + row.second * shape.width * channels;
  for (const CropTap column : std::span(columns, shape.crop_width)) {
    const int64_t left = column.first * channels;
    const int64_t right = column.second * channels;
    if (column.first < 0) {
      std::fill_n(crop, channels, shape.extrapolation);
    } else if (shape.nearest) {
      std::copy_n(upper + left, channels, crop);
    } else {
#pragma GCC unroll 4
      for (int64_t c = 0; c < channels; ++c) {
        const float top = upper[left + c] + (upper[right + c] - upper[left + c]) * column.fraction;
        const float bottom = lower[left + c] + (lower[right + c] - lower[left + c]) * column.fraction;
        crop[c] = top + (bottom - top) * row.fraction;
      }
    }
    crop += channels;
  }
}

}  // namespace

template <class T>
void resample(const ResampleShape& shape, const T* input, const int64_t* positions, const T* weights,
              T* output) {
  for (const int64_t position : std::span(positions, shape.size * shape.taps)) {
    check(position >= 0 && position < shape.input_size, "position {} is out of range for size {}", position,
          shape.input_size);
  }
  const auto plane = shape.taps == 2 ? plane_function<2, T>(shape.inner) : plane_function<0, T>(shape.inner);
  for (int64_t outer = 0; outer < shape.outer; ++outer) {
    plane(shape, input + outer * shape.input_size * shape.inner, positions, weights,
          output + outer * shape.size * shape.inner);
  }
}

template void resample(const ResampleShape&, const float*, const int64_t*, const float*, float*);
template void resample(const ResampleShape&, const double*, const int64_t*, const double*, double*);

void crop_image(const CropShape& shape, const float* image, const float* box, CropTap* columns, float* crop) {
  for (int64_t x = 0; x < shape.crop_width; ++x) {
    columns[x] = crop_tap(box[1], box[3], x, shape.crop_width, shape.width, shape.nearest);
  }
  const auto crop_line = shape.channels == kColours ? crop_row<kColours> : crop_row<0>;
  for (int64_t y = 0; y < shape.crop_height; ++y, crop += shape.crop_width * shape.channels) {
    const CropTap row = crop_tap(box[0], box[2], y, shape.crop_height, shape.height, shape.nearest);
    if (row.first < 0) {
      std::fill_n(crop, shape.crop_width * shape.channels, shape.extrapolation);
    } else {
      crop_line(shape, image, row, columns, crop);
    }
  }
}

}  // namespace weir
