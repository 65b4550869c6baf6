#include "ops/window.h"

#include <algorithm>
#include <string_view>

#include "base/arithmetic.h"
#include "base/check.h"

namespace weir {
namespace {

/// Keeps every product of a size and a stride within an int64.
constexpr int64_t kLargestEntry = int64_t{1} << 29;

void complete_list(Dims& list, std::string_view name, int axes, int64_t usual, int64_t least) {
  if (list.empty()) list = Dims::filled(axes, usual);
  check(list.size() == axes, "expected {} for {} spatial axes, but got {}", name, axes, list);
  for (const int64_t entry : list) {
    check(entry >= least && entry <= kLargestEntry, "the {} {} must be from {} to {}", name, list, least,
          kLargestEntry);
  }
}

}  // namespace

ops::Window completed(ops::Window window, int image_rank) {
  const int axes = image_rank - 2;
  check(axes >= 1, "expected an image with a batch, spatial axes and channels, but its rank is {}",
        image_rank);
  if (axes > kMaxSpatialAxes) unsupported("a window over {} spatial axes", axes);
  if (window.padding != ops::Padding::Explicit) window.before = window.after = {};
  complete_list(window.strides, "strides", axes, 1, 1);
  complete_list(window.dilations, "dilations", axes, 1, 1);
  complete_list(window.before, "pads", axes, 0, -kLargestEntry);
  complete_list(window.after, "pads", axes, 0, -kLargestEntry);
  return window;
}

WindowAxis window_axis(const ops::Window& window, int index, int64_t input, int64_t kernel, bool transposed,
                       ops::PoolRounding rounding) {
  check(kernel >= 1 && kernel <= kLargestEntry, "a kernel's size must be from 1 to {}, but is {}",
        kLargestEntry, kernel);
  WindowAxis axis{input,
                  0,
                  kernel,
                  window.strides[index],
                  window.dilations[index],
                  window.before[index],
                  window.after[index]};
  const int64_t reach = (kernel - 1) * axis.dilation + 1;
  if (transposed) {
    axis.output = checked_add(checked_multiply(input - 1, axis.stride), reach - axis.before - axis.after);
  } else if (window.padding != ops::Padding::Explicit) {
    axis.output = divide_up(input, axis.stride);
    const int64_t padding = std::max<int64_t>((axis.output - 1) * axis.stride - input + reach, 0);
    axis.before = window.padding == ops::Padding::SameUpper ? padding / 2 : padding - padding / 2;
    axis.after = padding - axis.before;
  } else {
    const int64_t rounded = rounding == ops::PoolRounding::Floor ? 0 : axis.stride - 1;
    axis.output = checked_add(input, axis.before + axis.after - reach + rounded + axis.stride) / axis.stride;
    if (rounding == ops::PoolRounding::CeilInside && axis.output > 0 &&
        (axis.output - 1) * axis.stride >= input + axis.before) {
      --axis.output;
    }
  }
  check(axis.output >= 0, "a window that spans {} does not fit an axis of size {} with padding {} and {}",
        reach, input, axis.before, axis.after);
  return axis;
}

Dims windowed_dims(const ops::Window& window, const Dims& image, const Dims& kernel, bool transposed,
                   ops::PoolRounding rounding) {
  check(image.size() == window.strides.size() + 2 && kernel.size() == window.strides.size(),
        "a kernel of {} does not fit the image {}", Shape(kernel), Shape(image));
  Dims result{image[0]};
  for (int index = 0; index < kernel.size(); ++index) {
    const int64_t input = image[1 + index];
    const bool is_known = input != kUnknownDim && kernel[index] != kUnknownDim;
    result.push_back(is_known ? window_axis(window, index, input, kernel[index], transposed, rounding).output
                              : kUnknownDim);
  }
  return result;
}

WindowGeometry window_geometry(const ops::Window& window, const Dims& image, const Dims& kernel,
                               bool transposed, ops::PoolRounding rounding) {
  WindowGeometry geometry{.batch = image[0], .transposed = transposed};
  for (int index = 0; index < kernel.size(); ++index) {
    geometry.axes[kMaxSpatialAxes - kernel.size() + index] =
        window_axis(window, index, image[1 + index], kernel[index], transposed, rounding);
  }
  return geometry;
}

}  // namespace weir
