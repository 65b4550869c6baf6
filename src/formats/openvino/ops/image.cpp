#include "ops/image.h"

#include <array>

#include "formats/openvino/ops/arguments.h"
#include "formats/openvino/ops/families.h"
#include "ops/sampling.h"
#include "ops/vocabulary.h"

namespace weir::openvino {
namespace {

using ops::Coordinates;
using ops::Interpolation;
using ops::Rounding;

/// The lists may be shorter than the rank.
Expr padded_input(const OpContext& op) {
  const auto sizes = [&op](std::string_view name) {
    Dims given = op.attr<Dims>(name);
    while (given.size() < op[0].rank()) given.push_back(0);
    return given.sub(0, op[0].rank());
  };
  return ops::pad(op[0], sizes("pads_begin"), sizes("pads_end"));
}

/// Before opset4: sizes only, and coordinates that follow from the mode.
Expr interpolate_to_sizes(const OpContext& op) {
  ops::ResizeOptions options{.coordinates = Coordinates::Asymmetric, .rounding = Rounding::CeilIfShrinking};
  options.interpolation = choose<Interpolation>(op, "mode",
                                                {{"nearest", Interpolation::Nearest},
                                                 {"linear", Interpolation::Linear},
                                                 {"cubic", Interpolation::Cubic}});
  if (op.attr<bool>("align_corners")) options.coordinates = Coordinates::AlignCorners;
  return ops::resize(padded_input(op), op.attr<Dims>("axes"), {.sizes = as_ints(op[1])}, options);
}

ops::ResizeOptions resize_options(const OpContext& op) {
  ops::ResizeOptions options{.cubic_coefficient = op.attr<double>("cube_coeff")};
  options.interpolation = choose<Interpolation>(op, "mode",
                                                {{"nearest", Interpolation::Nearest},
                                                 {"linear", Interpolation::Linear},
                                                 {"linear_onnx", Interpolation::Linear},
                                                 {"cubic", Interpolation::Cubic},
                                                 {"bilinear_pillow", Interpolation::Linear},
                                                 {"bicubic_pillow", Interpolation::Cubic}});
  options.coordinates = choose<Coordinates>(op, "coordinate_transformation_mode",
                                            {{"half_pixel", Coordinates::HalfPixel},
                                             {"pytorch_half_pixel", Coordinates::HalfPixelOrFirst},
                                             {"asymmetric", Coordinates::Asymmetric},
                                             {"tf_half_pixel_for_nn", Coordinates::PixelCentre},
                                             {"align_corners", Coordinates::AlignCorners}});
  options.rounding = choose<Rounding>(op, "nearest_mode",
                                      {{"round_prefer_floor", Rounding::HalfDown},
                                       {"round_prefer_ceil", Rounding::HalfUp},
                                       {"floor", Rounding::Floor},
                                       {"ceil", Rounding::Ceil},
                                       {"simple", Rounding::CeilIfShrinking}});
  const std::string mode = word(op, "mode");
  if (mode.ends_with("pillow")) options.coordinates = Coordinates::HalfPixel;
  options.antialias = mode.ends_with("pillow") || (mode == "linear" && op.attr<bool>("antialias"));
  options.exclude_outside = options.antialias;
  return options;
}

/// From opset4 there are inputs for both sizes and scales, and from opset11 one for either.
Exprs interpolate(OpContext& op) {
  if (op.version() < 4) return interpolate_to_sizes(op);
  const int scales = op.version() < 11 ? 2 : 1;
  const Expr x = padded_input(op);
  const Dims axes = op[scales + 1] ? constant_axes(op[scales + 1], x) : Dims::iota(x.rank());
  if (choose<bool>(op, "shape_calculation_mode", {{"sizes", true}, {"scales", false}})) {
    return ops::resize(x, axes, {.sizes = as_ints(op[1])}, resize_options(op));
  }
  // The margin keeps a scale such as 1/3, which a float cannot hold, from losing a whole place.
  constexpr double kMargin = 1e-6;
  const Expr factors = ops::cast(op[scales], DType::Float32);
  const Expr old_sizes = ops::cast(ops::gather(ops::shape_of(x), op.builder().ints(axes), 0), DType::Float32);
  const Expr sizes = ops::cast(old_sizes * (factors + kMargin), DType::Int64);
  return ops::resize(x, axes, {.sizes = sizes, .scales = factors}, resize_options(op));
}

Exprs grid_sample(OpContext& op) {
  using ops::Outside;
  const auto interpolation = choose<Interpolation>(op, "mode",
                                                   {{"nearest", Interpolation::Nearest},
                                                    {"bilinear", Interpolation::Linear},
                                                    {"bicubic", Interpolation::Cubic}});
  const auto outside = choose<Outside>(
      op, "padding_mode",
      {{"zeros", Outside::Zeros}, {"border", Outside::Border}, {"reflection", Outside::Reflection}});
  return ops::grid_sample(op[0], op[1], {interpolation, outside, op.attr<bool>("align_corners")});
}

/// Gives only the boxes that it keeps.
Exprs non_max_suppression(OpContext& op) {
  Builder& builder = op.builder();
  const auto number = [&](int index, DType dtype) {
    return op[index] ? ops::cast(as_scalar(op[index]), dtype) : builder.scalar(0, dtype);
  };
  const Expr scores = op[1];
  ops::Suppression suppression{.max_count = number(2, DType::Int64),
                               .overlap_threshold = number(3, scores.dtype()),
                               .score_threshold = number(4, scores.dtype()),
                               .soft_sigma = number(5, scores.dtype())};
  suppression.format = choose<ops::BoxFormat>(
      op, "box_encoding", {{"corner", ops::BoxFormat::Corners}, {"center", ops::BoxFormat::Centres}});
  Exprs kept = ops::non_max_suppression(op[0], scores, suppression);
  const Expr count = ops::dim_of(kept[0], 0);
  if (op.attr<bool>("sort_result_descending")) {
    const Exprs best = ops::top_k(kept[1], count, 0);
    kept = {ops::gather(kept[0], best[1], 0), best[0]};
  }
  const auto index_type = op.attr<DType>("output_type");
  const Expr indices = ops::cast(kept[0], index_type);
  if (op.version() < 5) return indices;
  const Expr scored = ops::concat(
      {ops::cast(ops::slice(indices, 1, 0, 2), scores.dtype()), ops::expand_dims(kept[1], {1})}, 1);
  return {indices, scored, ops::cast(as_ints(count), index_type)};
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Interpolate(x, sizes, scales?, axes?) -> (y) {mode: string, shape_calculation_mode: string, "
     "coordinate_transformation_mode: string = 'half_pixel', nearest_mode: string = 'round_prefer_floor', "
     "antialias: bool = false, pads_begin: list(int) = [], pads_end: list(int) = [], cube_coeff: float = "
     "-0.75, "
     "axes: list(int), align_corners: bool = true}",
     interpolate},
    {"GridSample(x, grid) -> (y) {align_corners: bool = false, mode: string = 'bilinear', padding_mode: "
     "string = 'zeros'}",
     grid_sample},
    {"NonMaxSuppression(boxes, scores, max_count?, overlap_threshold?, score_threshold?, soft_sigma?) "
     "-> (indices, kept_scores?, count?) {box_encoding: string = 'corner', sort_result_descending: bool = "
     "true, "
     "output_type: type = int64}",
     non_max_suppression},
});

}  // namespace

std::span<const OpDef> image_ops() { return kOps; }

}  // namespace weir::openvino
