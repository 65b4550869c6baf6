// Pools and their gradients, and ops that trade space for batch or depth.

#include <array>

#include "formats/tensorflow/ops/backprop.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/image_layout.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/layers.h"
#include "ops/rearrangement.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

/// A pool over space, as the attributes or the given lists describe it.
struct Pool {
  Pool(const OpContext& op, int spatial_rank, const Dims& sizes, const Dims& strides)
      : layout(op, spatial_rank), kernel(layout.spatial(sizes, "ksize")), window(layout.window(strides)) {}
  Pool(const OpContext& op, int spatial_rank)
      : Pool(op, spatial_rank, op.attr<Dims>("ksize"), op.attr<Dims>("strides")) {}

  ImageLayout layout;
  Dims kernel;
  Window window;
};

/// The window lies either in space or, with no overlap, along the channels.
Expr pool_maxima(const OpContext& op, int spatial_rank, const Dims& sizes, const Dims& strides) {
  const ImageLayout layout(op, spatial_rank);
  const Expr x = layout.to_core(op[0]);
  if (sizes.size() == x.rank() && sizes == strides) {
    const int64_t depth = sizes[layout.channel_axis()];
    if (depth > 1 && sizes.product() == depth) {
      return layout.from_core(reduce(Reduction::Max, split_axis(x, -1, -1, depth), {-1}));
    }
  }
  const Pool pool(op, spatial_rank, sizes, strides);
  return layout.from_core(max_pool(x, pool.kernel, pool.window));
}

template <int kSpatialRank>
Exprs max_pool_by_attributes(OpContext& op) {
  return pool_maxima(op, kSpatialRank, op.attr<Dims>("ksize"), op.attr<Dims>("strides"));
}

template <int kSpatialRank>
Exprs pool_averages(OpContext& op) {
  const Pool pool(op, kSpatialRank);
  return pool.layout.from_core(average_pool(pool.layout.to_core(op[0]), pool.kernel, pool.window, false));
}

/// Where each maximum lies, as a row-major index into its own image or into the whole batch.
Expr flat_positions(Expr x, const Pool& pool, bool counts_batch) {
  const Expr channels = dim_of(x, -1);
  const Expr in_image = max_pool_positions(x, pool.kernel, pool.window) * channels + arange(channels);
  if (!counts_batch) return in_image;
  const Expr image_size = reduce(Reduction::Product, trailing_shape(x, 1), {0});
  return in_image + along_axis(arange(dim_of(x, 0)) * image_size, x, 0);
}

Exprs max_pool_with_positions(OpContext& op) {
  const Pool pool(op, 2);
  const Expr x = pool.layout.to_core(op[0]);
  const Expr positions = flat_positions(x, pool, op.attr<bool>("include_batch_in_index"));
  return {max_pool(x, pool.kernel, pool.window), cast(positions, op.attr<DType>("Targmax"))};
}

Expr pull_through_maxima(const OpContext& op, const Pool& pool) {
  const auto forward = [&](Expr x) { return max_pool(x, pool.kernel, pool.window); };
  return pool.layout.from_core(backprop(pool.layout.to_core(op[0]), forward, pool.layout.to_core(op[2])));
}

template <int kSpatialRank>
Exprs max_pool_gradient(OpContext& op) {
  return pull_through_maxima(op, Pool(op, kSpatialRank));
}

Exprs max_pool_gradient_by_inputs(OpContext& op) {
  return pull_through_maxima(op, Pool(op, 2, constant_dims(op[3]), constant_dims(op[4])));
}

Exprs spread_to_positions(OpContext& op) {
  const bool counts_batch = op.attr<bool>("include_batch_in_index");
  const auto rows = [&](Expr x) { return counts_batch ? flattened(x) : merge_axes(x, 1, x.rank()); };
  const int axis = counts_batch ? 0 : 1;
  const auto forward = [&](Expr x) { return gather(rows(x), op[2], axis, axis, OutOfRange::Error); };
  return backprop_linear(shape_of(op[0]), forward, op[1]);
}

template <int kSpatialRank>
Exprs average_pool_gradient(OpContext& op) {
  const Pool pool(op, kSpatialRank);
  const auto forward = [&](Expr x) {
    return pool.layout.from_core(average_pool(pool.layout.to_core(x), pool.kernel, pool.window, false));
  };
  return backprop_linear(op[0], forward, op[1]);
}

/// `sizes` is a matrix of what to pad or crop, with a row for each block.
template <Expr (*kMove)(Expr, const Dims&, Expr, Expr)>
Expr move_by_blocks(Expr x, const Dims& blocks, Expr sizes) {
  check(blocks.size() < x.rank(), "{} has too few axes for {} blocks", x.type(), blocks.size());
  const auto column = [&](int index) {
    return pad(ensure_shape(padding_column(sizes, index), Dims{blocks.size()}), Dims{1},
               Dims{x.rank() - 1 - blocks.size()});
  };
  return kMove(x, blocks, column(0), column(1));
}

template <Expr (*kMove)(Expr, const Dims&, Expr, Expr)>
Exprs move_blocks(OpContext& op) {
  return move_by_blocks<kMove>(op[0], constant_dims(op[1]), op[2]);
}

template <Expr (*kMove)(Expr, const Dims&, Expr, Expr)>
Exprs move_square_blocks(OpContext& op) {
  return move_by_blocks<kMove>(op[0], Dims::filled(2, op.attr<int64_t>("block_size")), op[1]);
}

template <Expr (*kMove)(Expr, int64_t, BlockOrder)>
Exprs move_depth(OpContext& op) {
  const ImageLayout layout(op, 2);
  const Expr x = to_channels_first(layout.to_core(op[0]));
  return layout.from_core(
      to_channels_last(kMove(x, op.attr<int64_t>("block_size"), BlockOrder::BlocksFirst)));
}

constexpr auto kOps = std::to_array<OpDef>({
    {"MaxPool(input: T) -> (output: T) {T: type = float32, ksize: list(int), strides: list(int), "
     "padding: string, explicit_paddings: list(int) = [], data_format: string = 'NHWC'}",
     max_pool_by_attributes<2>},
    {"MaxPool3D(input: T) -> (output: T) {ksize: list(int), strides: list(int), padding: string, "
     "data_format: string = 'NDHWC', T: type}",
     max_pool_by_attributes<3>},
    {"MaxPoolV2(input: T, ksize: int32, strides: int32) -> (output: T) {T: type = float32, "
     "padding: string, data_format: string = 'NHWC'}",
     [](OpContext& op) -> Exprs { return pool_maxima(op, 2, constant_dims(op[1]), constant_dims(op[2])); }},
    {"MaxPoolWithArgmax(input: T) -> (output: T, argmax: Targmax) {ksize: list(int), strides: list(int), "
     "Targmax: type = int64, padding: string, include_batch_in_index: bool = false, T: type}",
     max_pool_with_positions},
    {"AvgPool(value: T) -> (output: T) {ksize: list(int), strides: list(int), padding: string, "
     "data_format: string = 'NHWC', T: type}",
     pool_averages<2>},
    {"AvgPool3D(input: T) -> (output: T) {ksize: list(int), strides: list(int), padding: string, "
     "data_format: string = 'NDHWC', T: type}",
     pool_averages<3>},
    {"MaxPoolGrad(orig_input: T, orig_output: T, grad: T) -> (output: T) {ksize: list(int), "
     "strides: list(int), padding: string, explicit_paddings: list(int) = [], "
     "data_format: string = 'NHWC', T: type = float32}",
     max_pool_gradient<2>},
    {"MaxPool3DGrad(orig_input: TInput, orig_output: TInput, grad: T) -> (output: T) {ksize: list(int), "
     "strides: list(int), padding: string, data_format: string = 'NDHWC', T: type = float32, "
     "TInput: type = float32}",
     max_pool_gradient<3>},
    {"AvgPoolGrad(orig_input_shape: int32, grad: T) -> (output: T) {ksize: list(int), strides: list(int), "
     "padding: string, data_format: string = 'NHWC', T: type}",
     average_pool_gradient<2>},
    {"AvgPool3DGrad(orig_input_shape: int32, grad: T) -> (output: T) {ksize: list(int), "
     "strides: list(int), padding: string, data_format: string = 'NDHWC', T: type}",
     average_pool_gradient<3>},

    {"SpaceToBatch(input: T, paddings: Tpaddings) -> (output: T) {T: type, Tpaddings: type = int32, "
     "block_size: int}",
     move_square_blocks<space_to_batch>},
    {"BatchToSpace(input: T, crops: Tidx) -> (output: T) {T: type, block_size: int, Tidx: type = int32}",
     move_square_blocks<batch_to_space>},
    {"SpaceToBatchND(input: T, block_shape: Tblock_shape, paddings: Tpaddings) -> (output: T) {T: type, "
     "Tblock_shape: type = int32, Tpaddings: type = int32}",
     move_blocks<space_to_batch>},
    {"BatchToSpaceND(input: T, block_shape: Tblock_shape, crops: Tcrops) -> (output: T) {T: type, "
     "Tblock_shape: type = int32, Tcrops: type = int32}",
     move_blocks<batch_to_space>},
    {"SpaceToDepth(input: T) -> (output: T) {T: type, block_size: int, data_format: string = 'NHWC'}",
     move_depth<space_to_depth>},
    {"DepthToSpace(input: T) -> (output: T) {T: type, block_size: int, data_format: string = 'NHWC'}",
     move_depth<depth_to_space>},
    {"MaxPoolGradV2(orig_input: T, orig_output: T, grad: T, ksize: int32, strides: int32) -> (output: T) "
     "{padding: string, data_format: string = 'NHWC', T: type = float32}",
     max_pool_gradient_by_inputs},
    {"MaxPoolGradWithArgmax(input: T, grad: T, argmax: Targmax) -> (output: T) {ksize: list(int), strides: "
     "list(int), padding: string, include_batch_in_index: bool = false, Targmax: type, T: type}",
     spread_to_positions},
});

}  // namespace

std::span<const OpDef> pooling_ops() { return kOps; }

}  // namespace weir::tensorflow
