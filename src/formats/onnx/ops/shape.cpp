#include <algorithm>
#include <array>

#include "formats/onnx/ops/arguments.h"
#include "ops/linalg.h"
#include "ops/rearrangement.h"

namespace weir::onnx {
namespace {

Exprs lower_constant(OpContext& op) {
  Builder& builder = op.builder();
  for (const std::string_view name : {"value", "sparse_value"}) {
    if (op.has(name)) return builder.constant(op.attr<Tensor>(name));
  }
  if (op.has("value_int")) return builder.index(op.attr<int64_t>("value_int"));
  if (op.has("value_ints")) return builder.ints(op.attr<std::vector<int64_t>>("value_ints"));
  if (op.has("value_float")) return builder.scalar(op.attr<double>("value_float"), DType::Float32);
  if (op.has("value_floats")) return floats_attribute(op, "value_floats");
  if (op.has("value_string")) {
    return builder.constant(Tensor::from_strings({}, std::array{op.attr<std::string>("value_string")}));
  }
  check(op.has("value_strings"), "no attribute gives a value");
  return strings_attribute(op, "value_strings");
}

Exprs lower_constant_of_shape(OpContext& op) {
  const Tensor value = op.has("value") ? op.attr<Tensor>("value") : Tensor::scalar(0.0F);
  return broadcast_to(as_scalar(op.builder().constant(value)), op[0]);
}

Exprs lower_eye_like(OpContext& op) {
  expect_rank(op[0], 2, "the input");
  const Expr diagonals = diagonal_numbers(dim_of(op[0], 0), dim_of(op[0], 1));
  return cast(equal(diagonals, op.builder().index(op.attr<int64_t>("k"))),
              type_attribute_or(op, "dtype", op[0].dtype()));
}

Exprs lower_range(OpContext& op) {
  const DType dtype = op[0].dtype();
  const DType wide = is_half(dtype) ? type_attribute(op, "stash_type") : dtype;
  const auto bound = [&](int index) { return cast(as_scalar(op[index]), wide); };
  return cast(arange(bound(0), bound(1), bound(2)), dtype);
}

Exprs lower_shape(OpContext& op) {
  if (!op.has("start") && !op.has("end")) return shape_of(op[0]);
  return slice(shape_of(op[0]), 0, op.attr<int64_t>("start"),
               op.has("end") ? op.attr<int64_t>("end") : kPastEnd);
}

/// A zero in the shape copies the input's dimension. Going entry by entry keeps the known ones known.
Exprs lower_reshape(OpContext& op) {
  return op.attr<bool>("allowzero") ? reshape(op[0], op[1]) : reshape_copying_zeros(op[0], op[1]);
}

Exprs lower_flatten(OpContext& op) {
  const auto given_axis = op.attr<int64_t>("axis");
  const int axis = given_axis == op[0].rank() ? op[0].rank() : op[0].axis(given_axis);
  return merge_axes(merge_axes(op[0], axis, op[0].rank()), 0, axis);
}

Exprs lower_squeeze(OpContext& op) {
  Dims axes = constant_dims(attribute_or_input(op, "axes", 1));
  if (axes.empty()) {
    for (int axis = 0; axis < op[0].rank(); ++axis) {
      if (op[0].dim(axis) == 1) axes.push_back(axis);
    }
  }
  return squeeze(op[0], axes);
}

Exprs lower_transpose(OpContext& op) {
  if (op.has("perm")) return transpose(op[0], op.attr<Dims>("perm"));
  Dims reversed = Dims::iota(op[0].rank());
  std::ranges::reverse(reversed);
  return transpose(op[0], reversed);
}

Exprs lower_slice(OpContext& op) {
  Expr starts = attribute_or_input(op, "starts", 1);
  Dims axes = constant_dims(attribute_or_input(op, "axes", 3));
  Dims steps = constant_dims(op[4]);
  if (axes.empty()) {
    check(starts.dim(0) <= kMaxRank, "{} starts are too many", starts.dim(0));
    axes = Dims::iota(static_cast<int>(starts.dim(0)));
  }
  if (steps.empty()) steps = Dims::filled(axes.size(), 1);
  if (std::ranges::any_of(steps, [](int64_t step) { return step < 0; })) {
    // Unlike Python's, a backward slice that starts before the first element starts at it.
    const Expr sizes = gather(shape_of(op[0]), op.builder().ints(axes), 0);
    starts = maximum(cast(starts, DType::Int64), -sizes);
  }
  return slice(op[0], axes, starts, attribute_or_input(op, "ends", 2), steps);
}

Exprs lower_split(OpContext& op) {
  const Expr x = op[0];
  const auto axis = op.attr<int64_t>("axis");
  const int count = op.output_count();
  check(count > 0, "there is no output");
  Expr sizes = given(attribute_or_input(op, "split", 1));
  const Expr total = dim_of(x, axis);
  if (!sizes && op.has("num_outputs")) {
    check(op.attr<int64_t>("num_outputs") == count, "num_outputs differs from the {} outputs", count);
    const Expr part = (total + (count - 1)) / count;
    sizes = clip(total - arange(op.builder().index(count)) * part, like(part, 0), part);
  }
  if (!sizes && total.is_constant()) return split_evenly(x, axis, count);
  if (!sizes) sizes = broadcast_to(total / count, Dims{count});
  check(sizes.dim(0) == count, "{} sizes do not fit {} outputs", sizes.dim(0), count);
  if (sizes.is_constant()) return split(x, axis, sizes.ints());

  sizes = cast(sizes, DType::Int64);
  const Expr is_valid = bitwise_and(equal(sum(sizes, {0}), total), greater_equal(sizes, like(sizes, 0)));
  assert_that(is_valid, ErrorCode::InvalidArgument, "the sizes must add up to the axis", {sizes, total});
  const Expr ends = accumulate(Reduction::Sum, sizes, 0);
  Exprs parts;
  for (int part = 0; part < count; ++part) {
    const Expr begin = slice(ends - sizes, 0, part, part + 1);
    parts.push_back(slice(x, {axis}, begin, slice(ends, 0, part, part + 1), {1}));
  }
  return parts;
}

/// An entry for each axis of `x`: those of `amounts` for `axes`, and zero for the others.
Expr for_all_axes(Expr amounts, const Dims& axes, Expr x) {
  Exprs entries(x.rank(), x.builder().index(0));
  for (int place = 0; place < axes.size(); ++place) entries[x.axis(axes[place])] = take(amounts, 0, place);
  return join_ints(entries);
}

Exprs lower_pad(OpContext& op) {
  const Expr x = op[0];
  const auto mode = choice<PadMode>(op, "mode",
                                    {{"constant", PadMode::Constant},
                                     {"reflect", PadMode::Reflect},
                                     {"edge", PadMode::Edge},
                                     {"wrap", PadMode::Wrap}});
  const Expr fill = op.has("value") ? like(x, op.attr<double>("value")) : as_scalar(given(op[2]));
  const Expr pads = flattened(attribute_or_input(op, "pads", 1));
  const Dims axes = constant_dims(op[3]);
  const int64_t count = op[3] ? axes.size() : x.rank();
  check(pads.shape().is_compatible_with(Dims{2 * count}), "expected {} pads, but got {}", 2 * count,
        pads.type());
  if (count == 0) return x;
  const Expr before = slice(pads, 0, 0, count);
  const Expr after = slice(pads, 0, count, kPastEnd);
  if (!op[3]) return pad(x, before, after, mode, fill);
  return pad(x, for_all_axes(before, axes, x), for_all_axes(after, axes, x), mode, fill);
}

Exprs lower_center_crop_pad(OpContext& op) {
  const Expr x = op[0];
  const Dims axes = op.has("axes") ? op.attr<Dims>("axes") : Dims::iota(x.rank());
  const Expr sizes = gather(shape_of(x), op.builder().ints(axes), 0);
  const Expr growth = for_all_axes(cast(op[1], DType::Int64) - sizes, axes, x);
  return pad(x, growth / 2, growth - growth / 2);
}

Exprs lower_trilu(OpContext& op) {
  const Expr x = op[0];
  const Expr diagonals = diagonal_numbers(dim_of(x, -2), dim_of(x, -1));
  const Expr k = op[1] ? as_index(op[1]) : op.builder().index(0);
  return where(op.attr<bool>("upper") ? greater_equal(diagonals, k) : less_equal(diagonals, k), x,
               like(x, 0));
}

Exprs lower_depth_to_space(OpContext& op) {
  const auto order =
      choice<BlockOrder>(op, "mode", {{"DCR", BlockOrder::BlocksFirst}, {"CRD", BlockOrder::DepthFirst}});
  return depth_to_space(op[0], op.attr<int64_t>("blocksize"), order);
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Initializer() -> (value) {value: tensor}", lower_constant},
    {"Constant() -> (output) {value: tensor, sparse_value: tensor, value_int: int, value_ints: list(int), "
     "value_float: float, value_floats: list(float), value_string: string, value_strings: list(string)}",
     lower_constant},
    {"ConstantOfShape(input) -> (output) {value: tensor}", lower_constant_of_shape},
    {"EyeLike(input) -> (output) {dtype: int, k: int = 0}", lower_eye_like},
    {"Range(start: T, limit, delta) -> (output: T) {stash_type: int = 1}", lower_range},
    {"Identity(input: T) -> (output: T)", [](OpContext& op) -> Exprs { return op[0]; }},
    {"Shape(data) -> (shape: int64) {start: int = 0, end: int}", lower_shape},
    {"Size(data) -> (size: int64)", unary<size_of>},
    {"Reshape(data: T, shape) -> (reshaped: T) {allowzero: int = 0}", lower_reshape},
    {"Flatten(input: T) -> (output: T) {axis: int = 1}", lower_flatten},
    {"Squeeze(data: T, axes?) -> (squeezed: T) {axes: list(int)}", lower_squeeze},
    {"Unsqueeze(data: T, axes?) -> (expanded: T) {axes: list(int)}",
     [](OpContext& op) -> Exprs {
       return expand_dims(op[0], Dims(attribute_or_input(op, "axes", 1).ints()));
     }},
    {"Transpose(data: T) -> (transposed: T) {perm: list(int)}", lower_transpose},
    {"Expand(input: T, shape) -> (output: T)",
     [](OpContext& op) -> Exprs {
       return broadcast_to(op[0], broadcast_shape(shape_of(op[0]), flattened(op[1])));
     }},
    {"Tile(input: T, repeats) -> (output: T)", binary<tile>},
    {"Concat(inputs...) -> (concat_result) {axis: int}",
     [](OpContext& op) -> Exprs { return concat(op.inputs(), op.attr<int64_t>("axis")); }},
    {"Slice(data: T, starts?, ends?, axes?, steps?) -> (output: T) "
     "{starts: list(int), ends: list(int), axes: list(int)}",
     lower_slice},
    {"Split(input: T, split?) -> (outputs...: T) {axis: int = 0, split: list(int), num_outputs: int}",
     lower_split},
    {"Pad(data: T, pads?, constant_value?, axes?) -> (output: T) "
     "{mode: string = 'constant', pads: list(int), value: float}",
     lower_pad},
    {"CenterCropPad(input_data: T, shape) -> (output_data: T) {axes: list(int)}", lower_center_crop_pad},
    {"Trilu(input: T, k?) -> (output: T) {upper: int = 1}", lower_trilu},
    {"DepthToSpace(input: T) -> (output: T) {blocksize: int, mode: string = 'DCR'}", lower_depth_to_space},
    {"SpaceToDepth(input: T) -> (output: T) {blocksize: int}",
     [](OpContext& op) -> Exprs {
       return space_to_depth(op[0], op.attr<int64_t>("blocksize"), BlockOrder::BlocksFirst);
     }},
});

}  // namespace

std::span<const OpDef> shape_ops() { return kOps; }

}  // namespace weir::onnx
