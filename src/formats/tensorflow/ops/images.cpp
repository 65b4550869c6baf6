// Ops that resize, crop and recolour images, and that choose and draw boxes.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "formats/tensorflow/ops/backprop.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/evaluated.h"
#include "ops/image.h"
#include "ops/layers.h"
#include "transform/choice.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

Expr as_floats(Expr x) { return cast(x, DType::Float32); }

Expr resize_images(Expr images, const Resizing& resizing, ResizeOptions options) {
  check(images.rank() == 4, "images must have rank 4, but have shape {}", images.shape());
  options.uses_reciprocal = true;
  return resize(options.interpolation == Interpolation::Nearest ? images : as_floats(images), {1, 2},
                resizing, options);
}

template <Interpolation kInterpolation>
ResizeOptions options_of(const OpContext& op) {
  ResizeOptions options{
      .interpolation = kInterpolation, .coordinates = Coordinates::Asymmetric, .rounding = Rounding::Floor};
  // The bicubic op reads its weights from a table.
  if (kInterpolation == Interpolation::Cubic) options.position_steps = 1024;
  if (op.attr<bool>("align_corners")) {
    options.coordinates = Coordinates::AlignCorners;
    options.rounding = Rounding::HalfUp;
  }
  if (kInterpolation != Interpolation::Area && op.attr<bool>("half_pixel_centers")) {
    check(!op.attr<bool>("align_corners"), "align_corners and half_pixel_centers exclude each other");
    options.coordinates =
        kInterpolation == Interpolation::Nearest ? Coordinates::PixelCentre : Coordinates::HalfPixel;
    options.cubic_coefficient = -0.5;
    options.exclude_outside = kInterpolation == Interpolation::Cubic;
  }
  return options;
}

template <Interpolation kInterpolation>
Exprs resize_to_size(OpContext& op) {
  return resize_images(op[0], {.sizes = op[1]}, options_of<kInterpolation>(op));
}

Expr image_size(Expr images) { return slice(shape_of(images), 0, 1, 3); }

/// Input 1 is the original images, or for `Nearest` their size.
template <Interpolation kInterpolation>
Exprs resize_gradient(OpContext& op) {
  const Expr shape = kInterpolation == Interpolation::Nearest
                         ? join_ints({dim_of(op[0], 0), as_indices(op[1]), dim_of(op[0], 3)})
                         : shape_of(op[1]);
  const auto forward = [&](Expr x) {
    return resize_images(x, {.sizes = image_size(op[0])}, options_of<kInterpolation>(op));
  };
  return cast(backprop_linear(shape, forward, op[0]), op.attr<DType>("T"));
}

Expr scale_and_translate(const OpContext& op, Expr images, Expr size) {
  const auto filter = choice<Interpolation>(op, "kernel_type",
                                            {{"lanczos1", Interpolation::Lanczos1},
                                             {"lanczos3", Interpolation::Lanczos3},
                                             {"lanczos5", Interpolation::Lanczos5},
                                             {"gaussian", Interpolation::Gaussian},
                                             {"box", Interpolation::Box},
                                             {"triangle", Interpolation::Linear},
                                             {"keyscubic", Interpolation::Cubic},
                                             {"mitchellcubic", Interpolation::MitchellCubic}});
  return resize_images(images, {.sizes = size, .scales = op[2], .shifts = op[3]},
                       {.interpolation = filter,
                        .cubic_coefficient = -0.5,
                        .antialias = op.attr<bool>("antialias"),
                        .exclude_outside = true});
}

Exprs scaling_gradient(OpContext& op) {
  const auto forward = [&](Expr x) { return scale_and_translate(op, x, image_size(op[0])); };
  return backprop_linear(shape_of(op[1]), forward, op[0]);
}

bool takes_nearest(const OpContext& op) {
  return choice<bool>(op, "method", {{"bilinear", false}, {"nearest", true}});
}

Exprs crop_boxes(OpContext& op) {
  return crop_and_resize(op[0], op[1], op[2], op[3], takes_nearest(op),
                         op.attr<double>("extrapolation_value"));
}

Exprs cropped_image_gradient(OpContext& op) {
  const auto forward = [&](Expr x) {
    return crop_and_resize(x, op[1], op[2], image_size(op[0]), takes_nearest(op), 0);
  };
  return cast(backprop_linear(op[3], forward, op[0]), op.attr<DType>("T"));
}

Exprs crop_box_gradient(OpContext& op) {
  const auto forward = [&](Expr boxes) {
    return crop_and_resize(op[1], boxes, op[3], image_size(op[0]), takes_nearest(op), 0);
  };
  return backprop(op[2], forward, op[0]);
}

/// What lies beyond an image's edges.
enum class Surround : uint8_t { Constant, Edge, Reflection, Repetition };

/// Brings positions along an axis of `size` samples back into it, unless a constant surrounds it.
Expr folded(Expr position, Expr size, Surround surround) {
  if (surround == Surround::Constant) return position;
  const Expr zero = like(position, 0);
  const Expr last = size - 1;
  if (surround == Surround::Reflection) {
    const Expr within_pair = remainder(position, size * 2);
    position = where(less(within_pair, size), within_pair, size + last - within_pair);
  } else if (surround == Surround::Repetition) {
    const Expr turns = trunc(position / maximum(last, like(last, 1)));
    position =
        position - size * where(less(position, zero), turns - 1, where(greater(position, last), turns, zero));
  }
  return clip(position, zero, last);
}

/// Eight numbers for each image map a place in the result to one in the image.
Exprs transform_projectively(OpContext& op) {
  check(op[0].rank() == 4, "images must have rank 4, but have shape {}", op[0].shape());
  const auto surround = choice<Surround>(op, "fill_mode",
                                         {{"CONSTANT", Surround::Constant},
                                          {"NEAREST", Surround::Edge},
                                          {"REFLECT", Surround::Reflection},
                                          {"WRAP", Surround::Repetition}});
  const Exprs map = unstack(
      expand_dims(broadcast_to(op[1], join_ints({dim_of(op[0], 0), op.builder().index(8)})), {1, 2}), -1, 8);
  const Expr y = expand_dims(as_floats(arange(take(op[2], 0, 0))), {1});
  const Expr x = as_floats(arange(take(op[2], 0, 1)));
  const Expr depth = map[6] * x + map[7] * y + 1;
  const Expr sizes = as_floats(slice(shape_of(op[0]), 0, 1, 3));
  const Expr projected =
      stack({(map[3] * x + map[4] * y + map[5]) / depth, (map[0] * x + map[1] * y + map[2]) / depth}, -1);
  const Expr places = where(isfinite(projected), folded(projected, sizes, surround), like(x, -1));

  const Expr framed = pad(op[0], Dims{0, 1, 1, 0}, Dims{0, 1, 1, 0}, PadMode::Constant,
                          op[3] ? cast(op[3], op[0].dtype()) : Expr());
  const auto pixels = [&](Expr whole) {
    return gather_nd(framed, cast(clip(whole, like(x, -1), sizes) + 1, DType::Int64), 1);
  };
  if (choice<bool>(op, "interpolation", {{"NEAREST", true}, {"BILINEAR", false}}))
    return pixels(round_half_away(places));
  const Expr corner = floor(places);
  const Exprs fractions = split_evenly(places - corner, -1, 2);
  const auto blended_row = [&](float down) {
    const auto at = [&](float right) {
      return as_floats(pixels(corner + op.builder().constant(Tensor::from<float>({2}, {down, right}))));
    };
    return (1 - fractions[1]) * at(0) + fractions[1] * at(1);
  };
  return cast((1 - fractions[0]) * blended_row(0) + fractions[0] * blended_row(1), op[0].dtype());
}

/// The int32 indices of the boxes that stay, and their scores. Each version of the op adds an input.
Exprs kept_boxes(const OpContext& op, Expr overlap_threshold, BoxFormat format = BoxFormat::Corners) {
  check(op[0].rank() == 2 && op[1].rank() == 1, "boxes of shape {} do not go with scores of shape {}",
        op[0].shape(), op[1].shape());
  const Exprs kept = non_max_suppression(expand_dims(op[0], {0}), expand_dims(op[1], {0, 1}),
                                         {op[2], overlap_threshold, op[4], op[5], format});
  return {cast(take(kept[0], 1, 2), DType::Int32), kept[1]};
}

Exprs kept_indices(OpContext& op) { return kept_boxes(op, op[3])[0]; }

/// Pads axis `axis` with zeros to `size`, a scalar.
Expr padded_to(Expr x, int axis, Expr size) {
  const Expr is_padded = equal(arange(x.builder().index(x.rank())), x.builder().index(axis));
  const Expr after = where(is_padded, as_indices(size) - shape_of(x), x.builder().index(0));
  return pad(x, full_like(after, 0), after);
}

Exprs kept_with_count(OpContext& op) {
  Exprs results = kept_boxes(op, op[3]).sub(0, op[5] ? 2 : 1);
  const Expr count = cast(dim_of(results[0], 0), DType::Int32);
  if (op.attr<bool>("pad_to_max_output_size")) {
    for (Expr& result : results) result = ensure_shape(padded_to(result, 0, op[2]), Dims{known_size(op[2])});
  }
  results.push_back(count);
  return results;
}

/// Suppresses within each class, then takes each image's best boxes of all classes.
Exprs kept_of_all_classes(OpContext& op) {
  const Dims& scores = op[1].static_dims();
  check(scores.size() == 3 && op[0].rank() == 4, "boxes of shape {} do not go with scores of shape {}",
        op[0].shape(), scores);
  const int64_t batch = scores[0];
  const int64_t count = scores[1];
  const int64_t classes = scores[2];
  const Expr boxes = broadcast_to(transpose(op[0], {0, 2, 1, 3}), Dims{batch, classes, count, 4});
  const Expr by_class = expand_dims(merge_axes(matrix_transpose(op[1]), 0, 2), {1});
  const Exprs kept = non_max_suppression(merge_axes(boxes, 0, 2), by_class, {op[2], op[4], op[5]});
  const Expr none = like(by_class, -std::numeric_limits<double>::infinity());
  const Expr survivors = scatter_nd(broadcast_to(none, shape_of(by_class)), kept[0], kept[1]);

  int64_t limit = op[3].to_int();
  if (op.attr<bool>("pad_per_class")) limit = std::min(limit, checked_multiply(op[2].to_int(), classes));
  const Exprs best = top_k(reshape(survivors, Dims{batch, classes * count}),
                           op.builder().index(std::min(limit, classes * count)), 1);
  const Expr is_valid = greater(best[0], none);
  const Expr zero = like(none, 0);
  Expr best_boxes = gather(merge_axes(boxes, 1, 3), best[1], 1, 1);
  if (op.attr<bool>("clip_boxes")) best_boxes = clip(best_boxes, zero, like(none, 1));
  Exprs results{where(expand_dims(is_valid, {2}), best_boxes, zero), where(is_valid, best[0], zero),
                where(is_valid, as_floats(best[1] / std::max<int64_t>(count, 1)), zero)};
  for (Expr& result : results) result = padded_to(result, 1, op.builder().index(limit));
  results.push_back(sum(cast(is_valid, DType::Int32), {1}));
  return results;
}

Exprs adjust_contrast(OpContext& op) {
  const Expr images = as_floats(op[0]);
  const Expr centre = mean(images, {-3, -2}, true);
  return cast((images - centre) * op[1] + centre, op[0].dtype());
}

/// Each pixel keeps its least and its greatest channel value.
Exprs adjust_hue(OpContext& op) {
  const Expr rgb = as_floats(op[0]);
  const Expr hue = remainder(take(rgb_to_hsv(rgb), -1, 0) + op[1], like(rgb, 1));
  const Expr pure = hsv_to_rgb(stack({hue, full_like(hue, 1), full_like(hue, 1)}, -1));
  const Expr least = reduce(Reduction::Min, rgb, {-1}, true);
  return cast(least + (reduce(Reduction::Max, rgb, {-1}, true) - least) * pure, op[0].dtype());
}

Exprs adjust_saturation(OpContext& op) {
  Exprs hsv = unstack(rgb_to_hsv(as_floats(op[0])), -1, 3);
  hsv[1] = clip(hsv[1] * op[1], like(op[1], 0), like(op[1], 1));
  return cast(hsv_to_rgb(stack(hsv, -1)), op[0].dtype());
}

/// Writes `number` along the edges of `box` that lie within a `[height, width]` image.
void trace_outline(const float* box, int64_t number, const Tensor& image) {
  const int64_t height = image.shape()[0];
  const int64_t width = image.shape()[1];
  const auto pixel = [](float fraction, int64_t size) {
    const float place = fraction * static_cast<float>(size - 1);
    return static_cast<int64_t>(std::fmin(std::fmax(place, -1.0F), static_cast<float>(size)));
  };
  const std::array rows{pixel(box[0], height), pixel(box[2], height)};
  const std::array columns{pixel(box[1], width), pixel(box[3], width)};
  if (rows[0] > rows[1] || columns[0] > columns[1]) return;
  const auto paint = [&](int64_t row, int64_t column) {
    if (row >= 0 && row < height && column >= 0 && column < width)
      image.data<int64_t>()[row * width + column] = number;
  };
  for (const int64_t row : rows) {
    for (int64_t column = columns[0]; column <= columns[1]; ++column) paint(row, column);
  }
  for (const int64_t column : columns) {
    for (int64_t row = rows[0]; row <= rows[1]; ++row) paint(row, column);
  }
}

/// Inputs: the shape of the images, and their boxes. Gives the last box that crosses each pixel, or -1.
Tensors trace_outlines(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  const Dims images(inputs[0].values<const int64_t>());
  const Dims& boxes = inputs[1].shape();
  check(images.size() == 4 && Shape(boxes).is_compatible_with(Dims{images[0], kUnknownDim, 4}),
        "boxes of shape {} do not go with images of shape {}", boxes, images);
  const Tensor numbers = Tensor::empty(DType::Int64, images.sub(0, 3));
  std::ranges::fill(numbers.values<int64_t>(), -1);
  const auto corners = inputs[1].values<const float>();
  for (int64_t box = 0; box < std::ssize(corners) / 4; ++box) {
    trace_outline(&corners[4 * box], box % boxes[1], numbers.row(box / boxes[1]));
  }
  return {numbers};
}

constexpr Primitive kTraceOutlines = evaluated("trace_outlines", trace_outlines);

Expr default_colours(Builder& builder, int64_t channels) {
  if (channels == 1) return builder.constant(Tensor::from<float>({1, 1}, {1}));
  // Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia, each with its opacity.
  return builder.constant(
      Tensor::from<float>({10, 4}, {1,   1,   0, 1, 0,   0, 1, 1, 1, 0, 0,   1, 0, 1, 0, 1, 0.5, 0, 0.5, 1,
                                    0.5, 0.5, 0, 1, 0.5, 0, 0, 1, 0, 0, 0.5, 1, 0, 1, 1, 1, 1,   0, 1,   1}));
}

Exprs draw_boxes(OpContext& op) {
  const int64_t channels = op[0].dim(3);
  const Expr colours =
      op[2] && op[2].static_dims().product() > 0 ? op[2] : default_colours(op.builder(), channels);
  const Expr numbers =
      apply_declared(kTraceOutlines, {shape_of(op[0]), op[1]}, {{DType::Int64, op[0].dims().sub(0, 3)}})[0];
  const Expr painted = gather(slice(colours, 1, 0, channels), remainder(numbers, dim_of(colours, 0)), 0);
  return where(expand_dims(less(numbers, like(numbers, 0)), {3}), op[0], cast(painted, op[0].dtype()));
}

constexpr auto kOps = std::to_array<OpDef>({
    {"ResizeNearestNeighbor(images: T, size: int32) -> (resized_images: T) {T: type, align_corners: bool = "
     "false, half_pixel_centers: bool = false}",
     resize_to_size<Interpolation::Nearest>},
    {"ResizeBilinear(images: T, size: int32) -> (resized_images: float32) {T: type, align_corners: bool = "
     "false, half_pixel_centers: bool = false}",
     resize_to_size<Interpolation::Linear>},
    {"ResizeBicubic(images: T, size: int32) -> (resized_images: float32) {T: type, align_corners: bool = "
     "false, half_pixel_centers: bool = false}",
     resize_to_size<Interpolation::Cubic>},
    {"ResizeArea(images: T, size: int32) -> (resized_images: float32) {T: type, align_corners: bool = false}",
     resize_to_size<Interpolation::Area>},
    {"ScaleAndTranslate(images: T, size: int32, scale: float32, translation: float32) -> (resized_images: "
     "float32) {T: type, kernel_type: string = 'lanczos3', antialias: bool = true}",
     [](OpContext& op) -> Exprs { return scale_and_translate(op, op[0], op[1]); }},
    {"CropAndResize(image: T, boxes: float32, box_ind: int32, crop_size: int32) -> (crops: float32) {T: "
     "type, method: string = 'bilinear', extrapolation_value: float = 0.0}",
     crop_boxes},
    {"ImageProjectiveTransformV2(images: dtype, transforms: float32, output_shape: int32) -> "
     "(transformed_images: dtype) {dtype: type, interpolation: string, fill_mode: string = 'CONSTANT'}",
     transform_projectively},
    {"ImageProjectiveTransformV3(images: dtype, transforms: float32, output_shape: int32, fill_value: "
     "float32) -> (transformed_images: dtype) {dtype: type, interpolation: string, fill_mode: string = "
     "'CONSTANT'}",
     transform_projectively},

    {"NonMaxSuppression(boxes: float32, scores: float32, max_output_size: int32) -> (selected_indices: "
     "int32) {iou_threshold: float = 0.5}",
     [](OpContext& op) -> Exprs { return kept_boxes(op, like(op[1], op.attr<double>("iou_threshold")))[0]; }},
    {"NonMaxSuppressionV2(boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold) -> "
     "(selected_indices: int32) {T: type = float32, T_threshold: type = float32}",
     kept_indices},
    {"NonMaxSuppressionV3(boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold, "
     "score_threshold: T_threshold) -> (selected_indices: int32) {T: type = float32, T_threshold: type = "
     "float32}",
     kept_indices},
    {"NonMaxSuppressionV4(boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold, "
     "score_threshold: T_threshold) -> (selected_indices: int32, valid_outputs: int32) {T: type = float32, "
     "T_threshold: type = float32, pad_to_max_output_size: bool = false}",
     kept_with_count},
    {"NonMaxSuppressionV5(boxes: T, scores: T, max_output_size: int32, iou_threshold: T, score_threshold: T, "
     "soft_nms_sigma: T) -> (selected_indices: int32, selected_scores: T, valid_outputs: int32) {T: type = "
     "float32, pad_to_max_output_size: bool = false}",
     kept_with_count},
    {"NonMaxSuppressionWithOverlaps(overlaps: float32, scores: float32, max_output_size: int32, "
     "overlap_threshold: float32, score_threshold: float32) -> (selected_indices: int32)",
     [](OpContext& op) -> Exprs { return kept_boxes(op, op[3], BoxFormat::Overlaps)[0]; }},
    {"CombinedNonMaxSuppression(boxes: float32, scores: float32, max_output_size_per_class: int32, "
     "max_total_size: int32, iou_threshold: float32, score_threshold: float32) -> (nmsed_boxes: float32, "
     "nmsed_scores: float32, nmsed_classes: float32, valid_detections: int32) {pad_per_class: bool = false, "
     "clip_boxes: bool = true}",
     kept_of_all_classes},
    {"DrawBoundingBoxes(images: T, boxes: float32) -> (output: T) {T: type = float32}", draw_boxes},
    {"DrawBoundingBoxesV2(images: T, boxes: float32, colors: float32) -> (output: T) {T: type = float32}",
     draw_boxes},

    {"RGBToHSV(images: T) -> (output: T) {T: type = float32}",
     [](OpContext& op) -> Exprs { return cast(rgb_to_hsv(widened(op[0])), op[0].dtype()); }},
    {"HSVToRGB(images: T) -> (output: T) {T: type = float32}",
     [](OpContext& op) -> Exprs { return cast(hsv_to_rgb(widened(op[0])), op[0].dtype()); }},
    {"AdjustContrastv2(images: T, contrast_factor: float32) -> (output: T) {T: type = float32}",
     adjust_contrast},
    {"AdjustHue(images: T, delta: float32) -> (output: T) {T: type = float32}", adjust_hue},
    {"AdjustSaturation(images: T, scale: float32) -> (output: T) {T: type = float32}", adjust_saturation},
    {"ResizeNearestNeighborGrad(grads: T, size: int32) -> (output: T) {T: type, align_corners: bool = false, "
     "half_pixel_centers: bool = false}",
     resize_gradient<Interpolation::Nearest>},
    {"ResizeBilinearGrad(grads: float32, original_image: T) -> (output: T) {T: type, align_corners: bool = "
     "false, half_pixel_centers: bool = false}",
     resize_gradient<Interpolation::Linear>},
    {"ResizeBicubicGrad(grads: float32, original_image: T) -> (output: T) {T: type, align_corners: bool = "
     "false, half_pixel_centers: bool = false}",
     resize_gradient<Interpolation::Cubic>},
    {"ScaleAndTranslateGrad(grads: T, original_image: T, scale: float32, translation: float32) -> (output: "
     "T) {T: type, kernel_type: string = 'lanczos3', antialias: bool = true}",
     scaling_gradient},
    {"CropAndResizeGradImage(grads: float32, boxes: float32, box_ind: int32, image_size: int32) -> (output: "
     "T) {T: type, method: string = 'bilinear'}",
     cropped_image_gradient},
    {"CropAndResizeGradBoxes(grads: float32, image: T, boxes: float32, box_ind: int32) -> (output: float32) "
     "{T: type, method: string = 'bilinear'}",
     crop_box_gradient},
});

}  // namespace

std::span<const OpDef> image_ops() { return kOps; }

}  // namespace weir::tensorflow
