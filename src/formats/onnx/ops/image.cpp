#include <array>

#include "formats/onnx/ops/arguments.h"
#include "ops/image.h"

namespace weir::onnx {
namespace {

Interpolation interpolation_of(const OpContext& op) {
  using enum Interpolation;
  return choice<Interpolation>(
      op, "mode", {{"nearest", Nearest}, {"linear", Linear}, {"bilinear", Linear}, {"cubic", Cubic}});
}

/// Upsample, and Resize in opset 10.
Exprs lower_upsample(OpContext& op) {
  const Expr scales = op.has("scales") ? floats_attribute(op, "scales") : op[1];
  return resize(op[0], Dims::iota(op[0].rank()), {.scales = scales},
                {interpolation_of(op), Coordinates::Asymmetric, Rounding::CeilIfShrinking});
}

ResizeOptions resize_options(const OpContext& op) {
  using enum Coordinates;
  using enum Rounding;
  return {
      .interpolation = interpolation_of(op),
      .coordinates = choice<Coordinates>(op, "coordinate_transformation_mode",
                                         {{"half_pixel", HalfPixel},
                                          {"half_pixel_symmetric", HalfPixelSymmetric},
                                          {"pytorch_half_pixel", HalfPixelOrFirst},
                                          {"tf_half_pixel_for_nn", PixelCentre},
                                          {"asymmetric", Asymmetric},
                                          {"align_corners", AlignCorners},
                                          {"tf_crop_and_resize", Coordinates::Region}}),
      .rounding = choice<Rounding>(op, "nearest_mode",
                                   {{"round_prefer_floor", HalfDown},
                                    {"round_prefer_ceil", HalfUp},
                                    {"floor", Floor},
                                    {"ceil", Ceil}}),
      .cubic_coefficient = op.attr<double>("cubic_coeff_a"),
      .antialias = op.attr<bool>("antialias"),
      .exclude_outside = op.attr<bool>("exclude_outside"),
      .extrapolation = op.attr<double>("extrapolation_value"),
  };
}

Exprs lower_resize(OpContext& op) {
  if (op.version() < 11) return lower_upsample(op);
  const Expr x = op[0];
  ResizeOptions options = resize_options(op);
  const Dims axes = op.has("axes") ? op.attr<Dims>("axes") : Dims::iota(x.rank());
  Resizing resizing{.sizes = given(op[3]), .scales = given(op[2])};
  check(static_cast<bool>(resizing.sizes) != static_cast<bool>(resizing.scales),
        "exactly one of scales and sizes must be given");
  options.aligns_unrounded_size = static_cast<bool>(resizing.scales);
  if (options.coordinates == Coordinates::Region) resizing.region = given(op[1]);

  if (resizing.sizes && op.attr<std::string>("keep_aspect_ratio_policy") != "stretch") {
    const auto pick = choice<Reduction>(op, "keep_aspect_ratio_policy",
                                        {{"not_larger", Reduction::Min}, {"not_smaller", Reduction::Max}});
    const Expr sizes = cast(gather(shape_of(x), op.builder().ints(axes), 0), DType::Float64);
    const Expr scale = reduce(pick, cast(resizing.sizes, DType::Float64) / sizes, {0});
    resizing.scales = broadcast_to(scale, Dims{axes.size()});
    resizing.sizes = cast(scale * sizes + 0.5, DType::Int64);
  }
  return resize(x, axes, resizing, options);
}

Exprs lower_non_max_suppression(OpContext& op) {
  const Suppression suppression{
      .max_count = given(op[2]) ? op[2] : op.builder().index(0),
      .overlap_threshold = given(op[3]) ? op[3] : like(op[0], 0),
      .score_threshold = given(op[4]),
      .format = op.attr<bool>("center_point_box") ? BoxFormat::Centres : BoxFormat::Corners,
  };
  return non_max_suppression(op[0], op[1], suppression)[0];
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Upsample(X: T, scales?) -> (Y: T) {mode: string = 'nearest', scales: list(float)}", lower_upsample},
    {"Resize(X: T, roi?, scales?, sizes?) -> (Y: T) {mode: string = 'nearest', axes: list(int), "
     "coordinate_transformation_mode: string = 'half_pixel', nearest_mode: string = 'round_prefer_floor', "
     "cubic_coeff_a: float = -0.75, antialias: int = 0, exclude_outside: int = 0, "
     "extrapolation_value: float = 0, keep_aspect_ratio_policy: string = 'stretch'}",
     lower_resize},
    {"NonMaxSuppression(boxes, scores, max_output_boxes_per_class?, iou_threshold?, score_threshold?) "
     "-> (selected_indices: int64) {center_point_box: int = 0}",
     lower_non_max_suppression},
});

}  // namespace

std::span<const OpDef> image_ops() { return kOps; }

}  // namespace weir::onnx
