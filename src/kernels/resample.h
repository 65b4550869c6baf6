#pragma once

#include <cstdint>

/// Sampling of pictures and signals. `T` is float or double.
namespace weir {

struct ResampleShape {
  int64_t outer = 0;
  int64_t input_size = 0;
  int64_t size = 0;
  int64_t inner = 0;
  int64_t taps = 0;
};

/// From `[outer, input_size, inner]` to `[outer, size, inner]`: each result is a weighted sum of `taps`
/// inputs. `positions` and `weights` are `[size, taps]`. Refuses a position that is out of range.
template <class T>
void resample(const ResampleShape& shape, const T* input, const int64_t* positions, const T* weights,
              T* output);

struct CropShape {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  int64_t crop_height = 0;
  int64_t crop_width = 0;
  bool nearest = false;
  float extrapolation = 0;
};

/// Where one row or column of a crop lies in the image.
struct CropTap {
  /// Negative if it lies outside.
  int64_t first;
  int64_t second;
  float fraction;
};

/// Samples the part of a `[height, width, channels]` image that `box` gives as top, left, bottom and right.
/// `columns` is working memory for `crop_width` taps.
void crop_image(const CropShape& shape, const float* image, const float* box, CropTap* columns, float* crop);

}  // namespace weir
