// Ops that tell shapes, change them, or fill a tensor of a given shape.

#include <array>

#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/gradients/backward.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

Exprs shapes_of_inputs(OpContext& op) {
  Exprs shapes;
  for (const Expr x : op.inputs()) shapes.push_back(cast(shape_of(x), op.attr<DType>("out_type")));
  return shapes;
}

Exprs squeeze_axes(OpContext& op) {
  auto axes = op.attr<Dims>("squeeze_dims");
  if (!axes.empty()) return squeeze(op[0], axes);
  for (int axis = 0; axis < op[0].rank(); ++axis) {
    if (op[0].dim(axis) == 1) axes.push_back(axis);
  }
  return squeeze(op[0], axes);
}

/// For each of two shapes, the axes over which a gradient of their broadcast must be summed.
Exprs broadcast_gradient_axes(OpContext& op) {
  const std::array shapes{constant_dims(op[0]), constant_dims(op[1])};
  const int rank = constant_dims(broadcast_shape(op[0], op[1])).size();
  Exprs results;
  for (const Dims& shape : shapes) {
    const int missing = rank - shape.size();
    Dims axes;
    for (int axis = 0; axis < rank && shapes[0] != shapes[1]; ++axis) {
      if (axis < missing || shape[axis - missing] == 1) axes.push_back(axis);
    }
    results.push_back(cast(op.builder().ints(axes), op[0].dtype()));
  }
  return results;
}

Exprs concat_offsets(OpContext& op) {
  const Expr length = dim_of(op[1], 0);
  const Expr axis = op.builder().index(normalize_axis(op[0].to_int(), static_cast<int>(length.to_int())));
  const Expr mask = cast(one_hot(axis, length, 0), op[1].dtype());
  Exprs offsets{full_like(op[1], 0)};
  for (const Expr shape : op.inputs().sub(1, op.inputs().size() - 1)) {
    offsets.push_back(offsets.back() + shape * mask);
  }
  return offsets;
}

Exprs fill(OpContext& op) { return broadcast_to(reshape(op[1], Dims{}), op[0]); }

Exprs count_from_start(OpContext& op) {
  const Expr start = reshape(op[0], Dims{});
  const Expr limit = reshape(op[1], Dims{});
  const Expr delta = reshape(op[2], Dims{});
  if (!is_half(start.dtype())) return arange(start, limit, delta);
  // TensorFlow works out the count in half precision too, which can change it.
  return start + cast(arange(cast(ceil((limit - start) / delta), DType::Int64)), start.dtype()) * delta;
}

Exprs evenly_spaced(OpContext& op) {
  const int64_t count = op[2].to_int();
  check(count > 0, "the number of values must be positive, but is {}", count);
  if (count == 1) return reshape(op[0], Dims{1});
  const Expr step = (op[1] - op[0]) / static_cast<double>(count - 1);
  const Expr places = cast(arange(op.builder().index(count - 1)), step.dtype());
  return concat({op[0] + step * places, reshape(op[1], Dims{1})}, 0);
}

Exprs one_hot_values(OpContext& op) {
  return where(one_hot(op[0], op[1], op.attr<int64_t>("axis")), op[2], op[3]);
}

constexpr auto kOps = std::to_array<OpDef>({
    {"Shape(input: T) -> (output: out_type) {T: type, out_type: type = int32}", shapes_of_inputs},
    {"ShapeN(input: N*T) -> (output: N*out_type) {N: int, T: type, out_type: type = int32}",
     shapes_of_inputs},
    {"Size(input: T) -> (output: out_type) {T: type, out_type: type = int32}",
     [](OpContext& op) -> Exprs { return cast(size_of(op[0]), op.attr<DType>("out_type")); }},
    {"Rank(input: T) -> (output: int32) {T: type}",
     [](OpContext& op) -> Exprs { return cast(size_of(shape_of(op[0])), DType::Int32); }},
    {"BroadcastArgs(s0: T, s1: T) -> (r0: T) {T: type = int32}",
     [](OpContext& op) -> Exprs { return cast(broadcast_shape(op[0], op[1]), op[0].dtype()); }},
    {"BroadcastGradientArgs(s0: T, s1: T) -> (r0: T, r1: T) {T: type = int32}", broadcast_gradient_axes},
    {"ConcatOffset(concat_dim: int32, shape: N*shape_type) -> (offset: N*shape_type) {N: int, "
     "shape_type: type = int32}",
     concat_offsets},

    {"EnsureShape(input: T) -> (output: T) {shape: shape, T: type}",
     [](OpContext& op) -> Exprs { return ensure_shape(op[0], op.attr<Shape>("shape")); }},
    {"Reshape(tensor: T, shape: Tshape) -> (output: T) {T: type, Tshape: type = int32}",
     [](OpContext& op) -> Exprs { return reshape(op[0], op[1]); }},
    {"ExpandDims(input: T, dim: Tdim) -> (output: T) {T: type, Tdim: type = int32}",
     [](OpContext& op) -> Exprs { return expand_dims(op[0], {op[1].to_int()}); }},
    {"Squeeze(input: T) -> (output: T) {T: type, squeeze_dims: list(int) = []}", squeeze_axes},
    {"BroadcastTo(input: T, shape: Tidx) -> (output: T) {T: type, Tidx: type = int32}",
     [](OpContext& op) -> Exprs { return broadcast_to(op[0], op[1]); }},

    {"Fill(dims: index_type, value: T) -> (output: T) {T: type, index_type: type = int32}", fill},
    {"Empty(shape: int32) -> (output: dtype) {dtype: type, init: bool = false}",
     [](OpContext& op) -> Exprs { return zeros(op.attr<DType>("dtype"), op[0]); }},
    {"ZerosLike(x: T) -> (y: T) {T: type}", [](OpContext& op) -> Exprs { return zero_gradient(op[0]); }},
    {"OnesLike(x: T) -> (y: T) {T: type}", [](OpContext& op) -> Exprs { return full_like(op[0], 1); }},
    {"Range(start: Tidx, limit: Tidx, delta: Tidx) -> (output: Tidx) {Tidx: type = int32}", count_from_start},
    {"LinSpace(start: T, stop: T, num: Tidx) -> (output: T) {T: type, Tidx: type = int32}", evenly_spaced},
    {"OneHot(indices: TI, depth: int32, on_value: T, off_value: T) -> (output: T) {axis: int = -1, "
     "T: type, TI: type = int64}",
     one_hot_values},
});

}  // namespace

std::span<const OpDef> shape_ops() { return kOps; }

}  // namespace weir::tensorflow
