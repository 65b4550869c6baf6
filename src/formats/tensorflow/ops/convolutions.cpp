// Convolutions, their gradients, and other ops that slide a kernel over an image.

#include <array>

#include "formats/tensorflow/ops/backprop.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/image_layout.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/layers.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

Window window_of(const OpContext& op, const ImageLayout& layout) {
  return layout.window(op.attr<Dims>("strides"));
}

Expr filter_operand(Expr filter, const ImageLayout& layout) {
  return ensure_shape(filter, Shape::of_rank(layout.spatial_rank() + 2));
}

/// A filter with fewer channels than the image divides them into groups.
int64_t count_groups(int64_t channels, int64_t filter_channels) {
  check(filter_channels > 0 && channels > 0 && channels % filter_channels == 0,
        "the input's {} channels are no multiple of the filter's {}", channels, filter_channels);
  return channels / filter_channels;
}

/// `[height, width, channels, multiplier]` as the filter of a convolution with a group for each channel.
Expr depthwise_as_grouped(Expr filter) { return expand_dims(merge_axes(filter, 2, 4), {2}); }

Expr convolve_image(const OpContext& op, const ImageLayout& layout, Expr image, Expr filter) {
  const Expr x = layout.to_core(image);
  filter = filter_operand(filter, layout);
  return layout.from_core(conv(x, filter, window_of(op, layout), count_groups(x.dim(-1), filter.dim(-2))));
}

template <int kSpatialRank>
Exprs convolve(OpContext& op) {
  expect_outputs_like(op, op[0]);
  const ImageLayout layout(op, kSpatialRank);
  return convolve_image(op, layout, op[0], op[1]);
}

/// Any number of axes may make up the batch. The lists have no entries for the further ones.
Exprs convolve_any_batch(OpContext& op) {
  expect_outputs_like(op, op[0]);
  const auto batch_axes = op.attr<int>("batch_dims");
  const Expr images = merge_axes(op[0], 0, batch_axes);
  check(images.rank() >= 3, "{} has no spatial axes", op[0].type());
  const ImageLayout layout(op, images.rank() - 2);
  const Expr result = convolve_image(op, layout, images, op[1]);
  return reshape(result, join_ints({slice(shape_of(op[0]), 0, 0, batch_axes), trailing_shape(result, 1)}));
}

Exprs convolve_depthwise(OpContext& op) {
  const ImageLayout layout(op, 2);
  const Expr filter = filter_operand(op[1], layout);
  return layout.from_core(
      conv(layout.to_core(op[0]), depthwise_as_grouped(filter), window_of(op, layout), filter.dim(2)));
}

/// Input 0 is the shape of the result, of which only the batch may be unknown, or just its spatial sizes.
Expr spread_to_input(const OpContext& op, const ImageLayout& layout, Expr filter) {
  const bool is_spatial_only = op[0].dim(0) == layout.spatial_rank();
  const Expr gradient = layout.to_core(op[2]);
  Dims sizes;
  for (int index = 0; index < layout.spatial_rank(); ++index) {
    sizes.push_back(take(op[0], 0, is_spatial_only ? index : layout.spatial_axis(index)).to_int());
    check(sizes.back() >= 0, "an image cannot have size {}", sizes.back());
  }
  sizes.push_back(is_spatial_only ? filter.dim(-2) : take(op[0], 0, layout.channel_axis()).to_int());
  const int64_t groups = count_groups(sizes.back(), filter.dim(-2));
  const auto forward = [&](Expr x) {
    return conv(x, cast(filter, x.dtype()), window_of(op, layout), groups);
  };
  return layout.from_core(
      backprop_linear(join_ints({dim_of(gradient, 0), op.builder().ints(sizes)}), forward, gradient));
}

template <int kSpatialRank>
Exprs input_gradient(OpContext& op) {
  expect_outputs_like(op, op[2]);
  const ImageLayout layout(op, kSpatialRank);
  return spread_to_input(op, layout, filter_operand(op[1], layout));
}

Exprs depthwise_input_gradient(OpContext& op) {
  const ImageLayout layout(op, 2);
  return spread_to_input(op, layout, depthwise_as_grouped(filter_operand(op[1], layout)));
}

template <int kSpatialRank, bool kDepthwise>
Exprs filter_gradient(OpContext& op) {
  const ImageLayout layout(op, kSpatialRank);
  const Dims shape = constant_dims(op[1]);
  check(shape.size() == kSpatialRank + 2 && shape.product() > 0, "a filter cannot have shape {}", shape);
  const auto forward = [&](Expr filter) {
    return convolve_image(op, layout, cast(op[0], filter.dtype()),
                          kDepthwise ? depthwise_as_grouped(filter) : filter);
  };
  return backprop_linear(op.builder().ints(shape), forward, op[2]);
}

template <int kSpatialRank>
Exprs extract_patches(OpContext& op) {
  expect_outputs_like(op, op[0]);
  const ImageLayout layout(op, kSpatialRank);
  const Window window = layout.window(op.attr<Dims>("strides"), "rates");
  const Expr covered = patches(layout.to_core(op[0]), layout.spatial_attribute("ksizes"), window, {});
  return merge_axes(covered, kSpatialRank + 1, covered.rank());
}

/// Grey-scale morphology: the largest sum of a pixel and the filter's entry over it.
Exprs dilate(OpContext& op) {
  const ImageLayout layout(op, 2);
  const Window window = layout.window(op.attr<Dims>("strides"), "rates");
  const Expr x = layout.to_core(op[0]);
  const Dims kernel = ensure_shape(op[1], Shape::of_rank(3)).static_dims().sub(0, 2);
  const Expr is_inside = patches(cast(full_like(x, 1), DType::Bool), kernel, window, {});
  const Expr lowest = reduce(Reduction::Max, zeros(x.dtype(), op.builder().ints({0})), {0});
  return reduce(Reduction::Max, where(is_inside, patches(x, kernel, window, {}) + op[1], lowest), {3, 4});
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Conv(input: T, filter: T) -> (output: T) {T: type, strides: list(int), padding: string, "
     "explicit_paddings: list(int) = [], data_format: string = 'CHANNELS_LAST', "
     "dilations: list(int) = [], batch_dims: int = 1, groups: int = 1}",
     convolve_any_batch},
    {"Conv2D(input: T, filter: T) -> (output: T) {T: type, strides: list(int), "
     "use_cudnn_on_gpu: bool = true, padding: string, explicit_paddings: list(int) = [], "
     "data_format: string = 'NHWC', dilations: list(int) = [1, 1, 1, 1]}",
     convolve<2>},
    {"Conv3D(input: T, filter: T) -> (output: T) {T: type, strides: list(int), padding: string, "
     "data_format: string = 'NDHWC', dilations: list(int) = [1, 1, 1, 1, 1]}",
     convolve<3>},
    {"DepthwiseConv2dNative(input: T, filter: T) -> (output: T) {T: type, strides: list(int), "
     "padding: string, explicit_paddings: list(int) = [], data_format: string = 'NHWC', "
     "dilations: list(int) = [1, 1, 1, 1]}",
     convolve_depthwise},
    {"Conv2DBackpropInput(input_sizes: int32, filter: T, out_backprop: T) -> (output: T) {T: type, "
     "strides: list(int), use_cudnn_on_gpu: bool = true, padding: string, "
     "explicit_paddings: list(int) = [], data_format: string = 'NHWC', "
     "dilations: list(int) = [1, 1, 1, 1]}",
     input_gradient<2>},
    {"Conv3DBackpropInputV2(input_sizes: Tshape, filter: T, out_backprop: T) -> (output: T) {T: type, "
     "strides: list(int), padding: string, data_format: string = 'NDHWC', "
     "dilations: list(int) = [1, 1, 1, 1, 1], Tshape: type = int32}",
     input_gradient<3>},
    {"DepthwiseConv2dNativeBackpropInput(input_sizes: int32, filter: T, out_backprop: T) -> (output: T) "
     "{T: type, strides: list(int), padding: string, explicit_paddings: list(int) = [], "
     "data_format: string = 'NHWC', dilations: list(int) = [1, 1, 1, 1]}",
     depthwise_input_gradient},
    {"Conv2DBackpropFilter(input: T, filter_sizes: int32, out_backprop: T) -> (output: T) {T: type, "
     "strides: list(int), use_cudnn_on_gpu: bool = true, padding: string, "
     "explicit_paddings: list(int) = [], data_format: string = 'NHWC', "
     "dilations: list(int) = [1, 1, 1, 1]}",
     filter_gradient<2, false>},
    {"Conv3DBackpropFilterV2(input: T, filter_sizes: int32, out_backprop: T) -> (output: T) {T: type, "
     "strides: list(int), padding: string, data_format: string = 'NDHWC', "
     "dilations: list(int) = [1, 1, 1, 1, 1]}",
     filter_gradient<3, false>},
    {"DepthwiseConv2dNativeBackpropFilter(input: T, filter_sizes: int32, out_backprop: T) -> (output: T) "
     "{T: type, strides: list(int), padding: string, explicit_paddings: list(int) = [], "
     "data_format: string = 'NHWC', dilations: list(int) = [1, 1, 1, 1]}",
     filter_gradient<2, true>},
    {"ExtractImagePatches(images: T) -> (patches: T) {ksizes: list(int), strides: list(int), "
     "rates: list(int), T: type, padding: string}",
     extract_patches<2>},
    {"ExtractVolumePatches(input: T) -> (patches: T) {ksizes: list(int), strides: list(int), T: type, "
     "padding: string}",
     extract_patches<3>},
    {"Dilation2D(input: T, filter: T) -> (output: T) {T: type, strides: list(int), rates: list(int), "
     "padding: string}",
     dilate},
});

}  // namespace

std::span<const OpDef> convolution_ops() { return kOps; }

}  // namespace weir::tensorflow
