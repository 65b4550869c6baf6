#include <array>
#include <limits>

#include "formats/onnx/ops/arguments.h"
#include "ops/image.h"
#include "ops/loops.h"
#include "ops/sampling.h"

namespace weir::onnx {
namespace {

// Ops that read an image at computed positions.

Exprs lower_grid_sample(OpContext& op) {
  using enum Interpolation;
  const Sampling sampling{
      choice<Interpolation>(op, "mode",
                            {{"nearest", Nearest},
                             {"linear", Linear},
                             {"bilinear", Linear},
                             {"cubic", Cubic},
                             {"bicubic", Cubic}}),
      choice<Outside>(
          op, "padding_mode",
          {{"zeros", Outside::Zeros}, {"border", Outside::Border}, {"reflection", Outside::Reflection}}),
      op.attr<bool>("align_corners")};
  return grid_sample(op[0], op[1], sampling);
}

Exprs lower_affine_grid(OpContext& op) {
  const Expr theta = widened(op[0]);
  const int64_t spatial = op[1].dim(0) - 2;
  check(spatial == 2 || spatial == 3, "size needs 4 or 5 entries, but is {}", op[1].type());
  const Expr sizes = slice(op[1], 0, 2, kPastEnd);
  const Expr ones = broadcast_to(like(theta, 1), sizes);
  Exprs coordinates;
  for (int64_t axis = spatial - 1; axis >= 0; --axis) {
    const Expr size = cast(take(sizes, 0, axis), theta.dtype());
    const Expr steps = 2 * arange(like(size, 0), size, like(size, 1));
    const Expr line =
        op.attr<bool>("align_corners") ? steps / maximum(size - 1, like(size, 1)) : (steps + 1) / size;
    coordinates.push_back(ones * along_axis(line - 1, ones, axis));
  }
  coordinates.push_back(ones);
  const Expr points = merge_axes(stack(coordinates, -1), 0, ones.rank());
  const Expr shape = join_ints({dim_of(theta, 0), sizes, op.builder().index(spatial)});
  return cast(reshape(matmul(points, matrix_transpose(theta)), shape), op[0].dtype());
}

Exprs lower_deform_conv(OpContext& op) {
  const Expr x = widened(op[0]);
  const Expr weights = widened(op[1]);
  const int spatial = weights.rank() - 2;
  const Window window = window_attributes(op, spatial);
  expect_rank(x, weights.rank(), "X");
  expect_rank(op[2], weights.rank(), "offset");
  const auto offset_groups = op.attr<int64_t>("offset_group");
  const auto group_as_batch = [&](Expr value) {
    return merge_axes(split_axis(value, 1, offset_groups, -1), 0, 2);
  };
  const Expr results = slice(shape_of(op[2]), 0, 2, kPastEnd);

  // `[batch * offset groups, taps, spatial, results...]`
  const Expr offsets = split_axis(group_as_batch(widened(op[2])), 1, -1, spatial);
  const Expr taps_by_results =
      broadcast_to(like(x, 0), join_ints({slice(shape_of(weights), 0, 2, kPastEnd), results}));
  Exprs positions;
  for (int axis = 0; axis < spatial; ++axis) {
    const auto steps = [&](int along, int64_t step) {
      const Expr counts = cast(arange(dim_of(taps_by_results, along)), x.dtype());
      return along_axis(counts * static_cast<double>(step), taps_by_results, along);
    };
    const Expr regular = taps_by_results + steps(axis, window.dilations[axis]) +
                         steps(spatial + axis, window.strides[axis]) -
                         static_cast<double>(window.before[axis]);
    positions.push_back(merge_axes(merge_axes(regular, 0, spatial) + take(offsets, 2, axis), 1, 2 + spatial));
  }
  Expr samples = sample(group_as_batch(x), positions, {});
  if (op[4]) samples = samples * expand_dims(merge_axes(group_as_batch(widened(op[4])), 1, 2 + spatial), {1});

  const auto groups = op.attr<int64_t>("group");
  const Expr filters = split_axis(merge_axes(weights, 1, weights.rank()), 0, groups, -1);
  Builder& builder = op.builder();
  const Expr columns = reshape(
      samples, join_ints({dim_of(x, 0), builder.index(groups), dim_of(filters, 2), builder.index(-1)}));
  const Expr y = reshape(matmul(filters, columns), join_ints({dim_of(x, 0), dim_of(weights, 0), results}));
  return cast(op[3] ? y + along_axis(widened(op[3]), y, 1) : y, op[0].dtype());
}

/// Along one axis of a region, `[bins, samples * 2]`: the pixels that each bin reads, and their weights.
Taps bin_taps(const OpContext& op, Expr start, Expr end, int64_t bins, Expr size) {
  const bool is_centred =
      op.version() >= 16 && choice<bool>(op, "coordinate_transformation_mode",
                                         {{"half_pixel", true}, {"output_half_pixel", false}});
  const Expr zero = like(start, 0);
  const Expr one = like(start, 1);
  const Expr bin_size = (is_centred ? end - start : maximum(end - start, one)) / static_cast<double>(bins);
  const auto ratio = op.attr<double>("sampling_ratio");
  // A bin with no samples gets one of weight zero.
  const Expr wanted = ratio > 0 ? like(start, ratio) : ops::ceil(bin_size);
  const Expr samples = maximum(wanted, one);
  const Expr bin_starts =
      start - (is_centred ? 0.5 : 0) + arange(zero, like(start, static_cast<double>(bins)), one) * bin_size;
  const Expr positions =
      expand_dims(bin_starts, {1}) + (arange(zero, samples, one) + 0.5) * bin_size / samples;
  const Expr counts = bitwise_and(greater(wanted, zero),
                                  bitwise_and(greater_equal(positions, -one), less_equal(positions, size)));
  const Taps taps = taps_around(clip(positions, zero, size - 1), Interpolation::Linear);
  return {cast(merge_axes(minimum(taps.places, size - 1), 1, 3), DType::Int64),
          merge_axes(where(expand_dims(counts, {2}), taps.weights, zero), 1, 3)};
}

Exprs lower_roi_align(OpContext& op) {
  expect_rank(op[0], 4, "X");
  const Expr x = widened(op[0]);
  const bool takes_max = choice<bool>(op, "mode", {{"avg", false}, {"max", true}});
  const Expr pixels = merge_axes(to_channels_last(x), 0, 3);
  const auto pool_region = [&](const Exprs& /*carried*/, const Exprs& region) -> Exprs {
    const Exprs box = unstack(region[0], 0, 4);
    const Taps rows =
        bin_taps(op, box[1], box[3], op.attr<int64_t>("output_height"), cast(dim_of(x, 2), x.dtype()));
    const Taps columns =
        bin_taps(op, box[0], box[2], op.attr<int64_t>("output_width"), cast(dim_of(x, 3), x.dtype()));
    const Expr places =
        expand_dims((region[1] * dim_of(x, 2) + rows.places) * dim_of(x, 3), {2, 3}) + columns.places;
    const Expr weights = expand_dims(rows.weights, {2, 3}) * columns.weights;
    const Expr terms = gather(pixels, places, 0, 0, OutOfRange::Error) * expand_dims(weights, {4});
    return takes_max ? reduce(Reduction::Max, terms, {1, 3}) : mean(terms, {1, 3}) * 4;
  };
  const Exprs regions{widened(op[1]) * op.attr<double>("spatial_scale"), cast(op[2], DType::Int64)};
  return cast(to_channels_first(scan({}, regions, 1, pool_region)[0]), op[0].dtype());
}

/// Booleans, `[bins, size]`: which pixels along one axis each bin covers.
Expr bin_members(Expr first, Expr last, int64_t bins, Expr size) {
  const Expr bin_size = maximum(last - first + 1, like(first, 1)) / static_cast<double>(bins);
  const Expr numbers = expand_dims(cast(arange(first.builder().index(bins)), first.dtype()), {1});
  const Expr places = cast(arange(size), first.dtype()) - first;
  return bitwise_and(greater_equal(places, ops::floor(numbers * bin_size)),
                     less(places, ops::ceil((numbers + 1) * bin_size)));
}

Exprs lower_max_roi_pool(OpContext& op) {
  expect_rank(op[0], 4, "X");
  const auto bins = op.attr<Dims>("pooled_shape");
  check(bins.size() == 2, "pooled_shape needs 2 entries, but is {}", bins);
  const Expr never = like(op[0], -std::numeric_limits<double>::infinity());
  const auto pool_region = [&](const Exprs& /*carried*/, const Exprs& region) -> Exprs {
    const Expr scaled = widened(region[0]) * op.attr<double>("spatial_scale");
    const Exprs box = unstack(ops::trunc(scaled + 0.5 * sign(scaled)), 0, 5);
    Expr y = gather(op[0], cast(take(region[0], 0, 0), DType::Int64), 0);
    // Each pass pools the last axis and moves it before the other.
    for (const int axis : {1, 0}) {
      const Expr members = bin_members(box[2 - axis], box[4 - axis], bins[axis], dim_of(y, 2));
      y = matrix_transpose(reduce(Reduction::Max, where(members, expand_dims(y, {2}), never), {3}));
    }
    return where(equal(y, never), like(y, 0), y);
  };
  return scan({}, op[1], 1, pool_region);
}

constexpr auto kOps = std::to_array<OpDef>({
    {"GridSample(X: T, grid) -> (Y: T) "
     "{mode: string = 'linear', padding_mode: string = 'zeros', align_corners: int = 0}",
     lower_grid_sample},
    {"AffineGrid(theta: T, size) -> (grid: T) {align_corners: int = 0}", lower_affine_grid},
    {"DeformConv(X: T, W, offset, B?, mask?) -> (Y: T) {group: int = 1, offset_group: int = 1, "
     "kernel_shape: list(int), strides: list(int), dilations: list(int), pads: list(int)}",
     lower_deform_conv},
    {"RoiAlign(X: T, rois, batch_indices) -> (Y: T) {mode: string = 'avg', output_height: int = 1, "
     "output_width: int = 1, sampling_ratio: int = 0, spatial_scale: float = 1, "
     "coordinate_transformation_mode: string = 'half_pixel'}",
     lower_roi_align},
    {"MaxRoiPool(X: T, rois) -> (Y: T) {pooled_shape: list(int), spatial_scale: float = 1}",
     lower_max_roi_pool},
});

}  // namespace

std::span<const OpDef> sampling_ops() { return kOps; }

}  // namespace weir::onnx
