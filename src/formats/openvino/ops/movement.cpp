#include <algorithm>
#include <array>

#include "formats/openvino/ops/arguments.h"
#include "formats/openvino/ops/families.h"
#include "ops/layers.h"
#include "ops/rearrangement.h"
#include "ops/vocabulary.h"

namespace weir::openvino {
namespace {

Exprs reshape(OpContext& op) {
  return op.attr<bool>("special_zero") ? ops::reshape_copying_zeros(op[0], op[1])
                                       : ops::reshape(op[0], op[1]);
}

/// With no axes, all of size one go. One that is listed but has another size stays.
Exprs squeeze(OpContext& op) {
  const Expr x = op[0];
  const Dims listed = op[1] ? constant_axes(op[1], x) : Dims{};
  const bool must_know_sizes = listed.empty() || op.attr<bool>("allow_axis_skip");
  Dims axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!listed.empty() && !listed.contains(axis)) continue;
    const int64_t size = must_know_sizes ? x.dim(axis) : x.dims()[axis];
    if (size == 1 || size == kUnknownDim) axes.push_back(axis);
  }
  return ops::squeeze(x, axes);
}

Exprs transpose(OpContext& op) {
  Dims order = constant_dims(op[1]);
  if (order.empty()) {
    order = Dims::iota(op[0].rank());
    std::ranges::reverse(order);
  }
  return ops::transpose(op[0], order);
}

Exprs broadcast(OpContext& op) {
  Expr x = op[0];
  Expr shape = as_ints(op[1]);
  const std::string mode = word(op, "mode");
  if (mode == "bidirectional" && op.version() >= 3) {
    shape = ops::broadcast_shape(ops::shape_of(x), shape);
  } else if (mode == "explicit" || mode == "none") {
    const Dims mapped = constant_dims(op[2]);
    check(std::ranges::is_sorted(mapped), "the axes {} must ascend", mapped);
    Dims added;
    for (int axis = 0; axis < shape.dim(0); ++axis) {
      if (!mapped.contains(axis)) added.push_back(axis);
    }
    if (x.rank() > 0) x = ops::expand_dims(x, added);
  } else if (mode != "numpy") {
    unsupported("mode '{}'", mode);
  }
  return ops::broadcast_to(x, shape);
}

/// Whichever of the shape and the repeats is shorter gets ones in front.
Exprs tile(OpContext& op) {
  const Expr repeats = as_ints(op[1]);
  const int64_t excess = repeats.dim(0) - op[0].rank();
  check(excess <= kMaxRank, "there are {} repeats", repeats.dim(0));
  if (excess >= 0) return ops::tile(ops::expand_dims(op[0], Dims::iota(static_cast<int>(excess))), repeats);
  return ops::tile(op[0],
                   ops::join_ints({op.builder().ints(Dims::filled(static_cast<int>(-excess), 1)), repeats}));
}

Exprs split(OpContext& op) {
  const auto count = op.attr<int64_t>("num_splits");
  check(count == op.output_count(), "num_splits is {}, but there are {} outputs", count, op.output_count());
  return ops::split_evenly(op[0], op[1].to_int(), count);
}

/// One size may be -1, for what the others leave.
Exprs variadic_split(OpContext& op) {
  const Expr x = op[0];
  const int64_t axis = x.axis(op[1].to_int());
  if (op[2].is_constant() && std::ranges::count(op[2].ints(), -1) == 0) {
    return ops::split(x, axis, op[2].ints());
  }
  const Expr sizes = ops::ensure_shape(as_ints(op[2]), Dims{op.output_count()});
  const Expr rest = ops::dim_of(x, axis) - ops::sum(ops::maximum(sizes, like(sizes, 0)), {0});
  const Expr ends =
      ops::accumulate(ops::Reduction::Sum, ops::where(ops::less(sizes, like(sizes, 0)), rest, sizes), 0);
  Exprs parts;
  Expr begin = op.builder().ints({0});
  for (int part = 0; part < op.output_count(); ++part) {
    const Expr end = ops::slice(ends, 0, part, part + 1);
    parts.push_back(ops::slice(x, {axis}, begin, end, {1}));
    begin = end;
  }
  return parts;
}

Exprs strided_slice(OpContext& op) {
  const auto mask = [&op](std::string_view name) {
    const auto flags = op.attr<std::vector<int64_t>>(name);
    ops::Subscript::Mask bits;
    check(flags.size() <= bits.size(), "{} has {} entries", name, flags.size());
    for (size_t entry = 0; entry < flags.size(); ++entry) bits[entry] = flags[entry] != 0;
    return bits;
  };
  const Expr strides = op[3] ? op[3] : ops::full_like(op[1], 1);
  return ops::subscript(op[0], {op[1], op[2], strides, mask("begin_mask"), mask("end_mask"),
                                mask("ellipsis_mask"), mask("new_axis_mask"), mask("shrink_axis_mask")});
}

/// `bounds` holds the starts, the stops, the steps and perhaps the axes.
Expr sliced(Expr x, const Exprs& bounds) {
  const Dims steps = constant_dims(bounds[2]);
  const Dims axes = bounds.size() > 3 ? constant_dims(bounds[3]) : Dims::iota(steps.size());
  return ops::slice(x, axes, bounds[0], bounds[1], steps);
}

Exprs slice(OpContext& op) {
  check(op.inputs().size() >= 4, "expected 4 or 5 inputs, found {}", op.inputs().size());
  return sliced(op[0], op.inputs().sub(1));
}

/// Slicing a tensor of positions tells where each of the updates goes.
Exprs slice_scatter(OpContext& op) {
  check(op.inputs().size() >= 5, "expected 5 or 6 inputs, found {}", op.inputs().size());
  const Expr shape = ops::shape_of(op[0]);
  const Expr positions = sliced(ops::reshape(ops::arange(ops::size_of(op[0])), shape), op.inputs().sub(2));
  return ops::reshape(
      ops::scatter_nd(ops::reshape(op[0], Dims{-1}), ops::expand_dims(positions, {-1}), op[1]), shape);
}

Exprs pad(OpContext& op) {
  const auto mode = choose<ops::PadMode>(op, "pad_mode",
                                         {{"constant", ops::PadMode::Constant},
                                          {"edge", ops::PadMode::Edge},
                                          {"reflect", ops::PadMode::Reflect},
                                          {"symmetric", ops::PadMode::Symmetric}});
  return ops::pad(op[0], op[1], op[2], mode,
                  op[3] && mode == ops::PadMode::Constant ? as_scalar(op[3]) : Expr{});
}

Exprs reverse(OpContext& op) {
  const bool is_mask = choose<bool>(op, "mode", {{"index", false}, {"mask", true}});
  const Dims entries = constant_dims(op[1]);
  Dims axes;
  for (int axis = 0; axis < op[0].rank(); ++axis) {
    if (is_mask ? axis < entries.size() && entries[axis] != 0 : entries.contains(axis)) axes.push_back(axis);
  }
  return ops::reverse(op[0], axes);
}

/// A single shift serves every axis.
Exprs roll(OpContext& op) {
  const Dims axes = constant_dims(op[2]);
  const Dims shifts = constant_dims(op[1]);
  return ops::roll(op[0], shifts.size() == 1 ? Dims::filled(axes.size(), shifts[0]) : shifts, axes);
}

Exprs shuffle_channels(OpContext& op) {
  const int axis = op[0].axis(op.attr<int64_t>("axis"));
  const Expr grouped = ops::split_axis(op[0], axis, op.attr<int64_t>("group"), -1);
  return ops::merge_axes(ops::move_axis(grouped, axis, axis + 1), axis, axis + 2);
}

template <Expr (*kMove)(Expr, int64_t, ops::BlockOrder)>
Exprs move_depth(OpContext& op) {
  return kMove(op[0], op.attr<int64_t>("block_size"),
               choose<ops::BlockOrder>(op, "mode",
                                       {{"blocks_first", ops::BlockOrder::BlocksFirst},
                                        {"depth_first", ops::BlockOrder::DepthFirst}}));
}

template <Expr (*kMove)(Expr, const Dims&, Expr, Expr)>
Exprs move_batch(OpContext& op) {
  const Dims blocks = constant_dims(op[1]);
  check(blocks.size() == op[0].rank() && blocks[0] == 1,
        "expected a block size for each axis, the first being 1, found {}", blocks);
  return kMove(op[0], blocks.sub(1, blocks.size()), as_ints(op[2]), as_ints(op[3]));
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Identity(x) -> (y) {}", [](OpContext& op) -> Exprs { return op[0]; }},
    {"ShapeOf(x) -> (shape) {output_type: type = int64}",
     [](OpContext& op) -> Exprs { return ops::cast(ops::shape_of(op[0]), op.attr<DType>("output_type")); }},
    {"Reshape(x, shape) -> (y) {special_zero: bool = false}", reshape},
    {"Squeeze(x, axes?) -> (y) {allow_axis_skip: bool = false}", squeeze},
    {"Unsqueeze(x, axes) -> (y) {}",
     [](OpContext& op) -> Exprs { return ops::expand_dims(op[0], constant_dims(op[1])); }},
    {"Transpose(x, order) -> (y) {}", transpose},
    {"Broadcast(x, shape, axes?) -> (y) {mode: string = 'numpy'}", broadcast},
    {"Tile(x, repeats) -> (y) {}", tile},
    {"Concat(parts...) -> (y) {axis: int}",
     [](OpContext& op) -> Exprs { return ops::concat(op.inputs(), op.attr<int64_t>("axis")); }},
    {"Split(x, axis) -> (parts...) {num_splits: int}", split},
    {"VariadicSplit(x, axis, sizes) -> (parts...) {}", variadic_split},
    {"StridedSlice(x, begin, end, strides?) -> (y) {begin_mask: list(int) = [], end_mask: list(int) = [], "
     "new_axis_mask: list(int) = [], shrink_axis_mask: list(int) = [], ellipsis_mask: list(int) = []}",
     strided_slice},
    {"Slice(x, start, stop, step, axes?) -> (y) {}", slice},
    {"SliceScatter(x, updates, start, stop, step, axes?) -> (y) {}", slice_scatter},
    {"Pad(x, before, after, fill?) -> (y) {pad_mode: string}", pad},
    {"Reverse(x, axes) -> (y) {mode: string}", reverse},
    {"Roll(x, shifts, axes) -> (y) {}", roll},
    {"ShuffleChannels(x) -> (y) {axis: int = 1, group: int = 1}", shuffle_channels},
    {"DepthToSpace(x) -> (y) {block_size: int = 1, mode: string}", move_depth<ops::depth_to_space>},
    {"SpaceToDepth(x) -> (y) {block_size: int = 1, mode: string}", move_depth<ops::space_to_depth>},
    {"BatchToSpace(x, blocks, before, after) -> (y) {}", move_batch<ops::batch_to_space>},
    {"SpaceToBatch(x, blocks, before, after) -> (y) {}", move_batch<ops::space_to_batch>},
});

}  // namespace

std::span<const OpDef> movement_ops() { return kOps; }

}  // namespace weir::openvino
