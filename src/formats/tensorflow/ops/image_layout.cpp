#include "formats/tensorflow/ops/image_layout.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ops/layers.h"
#include "ops/vocabulary.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

/// How many places a dilated kernel spans.
int64_t extent(int64_t kernel, int64_t dilation) {
  return checked_add(checked_multiply(kernel - 1, dilation), 1);
}

}  // namespace

bool has_channels_first(const OpContext& op) {
  if (!op.has("data_format")) return false;
  const auto format = op.attr<std::string>("data_format");
  if (format == "NHWC" || format == "NDHWC" || format == "CHANNELS_LAST") return false;
  if (format == "NCHW" || format == "NCDHW" || format == "CHANNELS_FIRST") return true;
  unsupported("data_format '{}'", format);
}

ImageLayout::ImageLayout(const OpContext& op, int spatial_rank)
    : op_(op), spatial_rank_(spatial_rank), is_channels_first_(has_channels_first(op)) {}

Expr ImageLayout::to_core(Expr image) const {
  const Expr checked = ensure_shape(image, Shape::of_rank(spatial_rank_ + 2));
  return is_channels_first_ ? to_channels_last(checked) : checked;
}

Expr ImageLayout::from_core(Expr image) const {
  return is_channels_first_ ? to_channels_first(image) : image;
}

Dims ImageLayout::spatial(const Dims& values, std::string_view what) const {
  check(values.size() == spatial_rank_ + 2, "{} must have {} entries, but is {}", what, spatial_rank_ + 2,
        values);
  check(std::ranges::all_of(values, [](int64_t value) { return value > 0; }),
        "{} must be positive, but is {}", what, values);
  if (values[0] != 1 || values[channel_axis()] != 1)
    unsupported("{} of {}, across batch or channels,", what, values);
  return values.sub(spatial_axis(0), spatial_axis(spatial_rank_));
}

Window ImageLayout::window(const Dims& strides, std::string_view dilations) const {
  const bool is_dilated = op_.has(dilations) && !op_.attr<Dims>(dilations).empty();
  Window window{.strides = spatial(strides, "strides"),
                .dilations = is_dilated ? spatial_attribute(dilations) : Dims::filled(spatial_rank_, 1)};
  const auto padding = op_.attr<std::string>("padding");
  if (padding == "SAME") {
    window.padding = Padding::SameUpper;
    return window;
  }
  window.before = window.after = Dims::filled(spatial_rank_, 0);
  if (padding == "VALID") return window;
  check(padding == "EXPLICIT", "unknown padding '{}'", padding);
  const auto pairs = op_.attr<std::vector<int64_t>>("explicit_paddings");
  check(std::ssize(pairs) == int64_t{2} * (spatial_rank_ + 2) && std::ranges::min(pairs) >= 0,
        "explicit_paddings must hold two sizes for each axis, but is [{}]", pairs);
  for (int index = 0; index < spatial_rank_; ++index) {
    const size_t pair = size_t{2} * spatial_axis(index);
    window.before[index] = pairs[pair];
    window.after[index] = pairs[pair + 1];
  }
  return window;
}

namespace {

Dims spatial_sizes(Expr image) {
  Dims sizes;
  for (int axis = 1; axis + 1 < image.rank(); ++axis) sizes.push_back(image.dim(axis));
  return sizes;
}

Window with_explicit_padding(Window window, const Dims& sizes, const Dims& kernel) {
  if (window.padding == Padding::Explicit) return window;
  window.padding = Padding::Explicit;
  for (int axis = 0; axis < sizes.size(); ++axis) {
    const int64_t last_start = (divide_up(sizes[axis], window.strides[axis]) - 1) * window.strides[axis];
    const int64_t reach = checked_add(last_start, extent(kernel[axis], window.dilations[axis]));
    const int64_t total = std::max<int64_t>(reach - sizes[axis], 0);
    window.before.push_back(total / 2);
    window.after.push_back(total - total / 2);
  }
  return window;
}

}  // namespace

Expr patches(Expr image, const Dims& kernel, const Window& window, Expr fill) {
  Window padding = with_explicit_padding(window, spatial_sizes(image), kernel);
  for (Dims* sizes : {&padding.before, &padding.after}) {
    sizes->insert(0, 0);
    sizes->push_back(0);
  }
  Expr x = pad(image, padding.before, padding.after, PadMode::Constant, fill);
  for (int index = 0; index < kernel.size(); ++index) {
    const int axis = 1 + index;
    x = sliding_windows(x, axis, extent(kernel[index], window.dilations[index]), window.strides[index]);
    x = move_axis(slice(x, axis + 1, 0, kPastEnd, window.dilations[index]), axis + 1, -2);
  }
  return x;
}

}  // namespace weir::tensorflow
