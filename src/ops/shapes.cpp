// Ops that ask for a shape, or give the same elements another.

#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "ops/batching.h"
#include "ops/elementwise.h"
#include "ops/gradients/rules.h"
#include "ops/movement.h"
#include "ops/primitive.h"
#include "ops/reduction.h"

namespace weir {
namespace {

std::vector<int64_t> as_entries(const Dims& dims) {
  std::vector<int64_t> entries(dims.begin(), dims.end());
  std::ranges::replace(entries, kUnknownDim, kUnknownInt);
  return entries;
}

Dims as_dims(const std::vector<int64_t>& entries) {
  Dims dims;
  for (const int64_t entry : entries) {
    check(entry >= 0 || entry == kUnknownInt, "a shape cannot have the dimension {}", entry);
    dims.push_back(entry == kUnknownInt ? kUnknownDim : entry);
  }
  return dims;
}

Expr as_vector(Expr ints) {
  check(is_integer(ints.dtype()) && ints.shape().rank() <= 1, "expected a vector of integers, but got {}",
        ints.type());
  const Expr wide = ops::cast(ints, DType::Int64);
  return ints.shape() == Shape::scalar() ? ops::expand_dims(wide, {0}) : wide;
}

void infer_shape_of(Inference& in) {
  const Shape& shape = in.input(0).shape;
  in.result(DType::Int64, Dims{shape.has_rank() ? shape.rank() : kUnknownDim});
  in.results[0].partial = as_entries(shape.dims());
}

Kernel bind_shape_of(Binding& binding) {
  return [shape = binding.input(0).shape()](const Buffers& buffers) {
    std::ranges::copy(shape, buffers.out<int64_t>());
  };
}

void infer_reshape(Inference& in) {
  if (!in.input(1).shape.is_static()) return in.result(in.dtype(0), {});
  std::vector<int64_t> entries = in.ints(1);
  const int64_t count = in.input(0).shape.has_rank() ? in.dims(0).product() : kUnknownDim;
  check(std::ranges::count(entries, -1) <= 1, "a shape may hold one -1, but is [{}]", entries);
  const auto free = std::ranges::find(entries, -1);
  const bool has_free = free != entries.end();
  if (has_free) *free = kUnknownInt;
  Dims dims = as_dims(entries);
  if (count != kUnknownDim && std::ranges::count(dims, kUnknownDim) <= 1) {
    auto* unknown = std::ranges::find(dims, kUnknownDim);
    if (unknown != dims.end() && (has_free || !dims.contains(0))) {
      *unknown = 1;
      // With no elements any size would fit. TensorFlow then matches the dimensions that are not zero.
      const auto nonzero_product = [](Dims sizes) {
        std::ranges::replace_if(sizes, [](int64_t size) { return size <= 0; }, 1);
        return sizes.product();
      };
      *unknown = (dims.contains(0) ? nonzero_product(in.dims(0)) : count) / nonzero_product(dims);
      if (dims.contains(0) && count == 0 && in.dims(0).contains(kUnknownDim)) *unknown = kUnknownDim;
    }
    check(dims.product() == count, "cannot reshape {} to [{}]", in.input(0), in.ints(1));
  }
  in.result(in.dtype(0), dims);
}

std::optional<Layout> view_reshaped(const Binding& binding) {
  return binding.layout(0).reshaped(binding.output().shape());
}

Exprs simplify_reshape(const Application& app) {
  const Expr x = app.inputs[0];
  const Shape& shape = app.results[0].shape;
  if (!shape.is_static() || !x.shape().is_static()) return {};
  if (x.shape() == shape) return x;
  if (x.is(prim::kReshape)) return ops::reshape(x.input(0), shape.dims());
  const bool is_spelled_out = app.inputs[1].is_constant() && Dims(app.inputs[1].ints()) == shape.dims();
  return is_spelled_out ? Exprs{} : ops::reshape(x, shape.dims());
}

Exprs simplify_to_reshape(const Application& app) {
  return app.inputs[0].shape().is_static() ? ops::reshape(app.inputs[0], app.results[0].shape.dims())
                                           : Exprs{};
}

Dims sorted_axes(Dims axes, int rank) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  std::ranges::sort(axes);
  return axes;
}

void infer_expand_dims(Inference& in) {
  if (!in.input(0).shape.has_rank()) return in.result(in.dtype(0), {});
  Dims dims = in.dims(0);
  const auto given = in.attributes().get<Dims>("axes");
  const Dims axes = sorted_axes(given, dims.size() + given.size());
  check(std::ranges::adjacent_find(axes) == axes.end(), "the axes {} repeat", given);
  for (const int64_t axis : axes) dims.insert(static_cast<int>(axis), 1);
  in.result(in.dtype(0), dims);
}

void infer_squeeze(Inference& in) {
  if (!in.input(0).shape.has_rank()) return in.result(in.dtype(0), {});
  const Dims axes = sorted_axes(in.attributes().get<Dims>("axes"), in.dims(0).size());
  Dims dims;
  for (int axis = 0; axis < in.dims(0).size(); ++axis) {
    const int64_t size = in.dims(0)[axis];
    if (!axes.contains(axis)) dims.push_back(size);
    check(!axes.contains(axis) || size == 1 || size == kUnknownDim, "cannot squeeze axis {} of {}", axis,
          in.input(0));
  }
  in.result(in.dtype(0), dims);
}

void infer_transpose(Inference& in) {
  const auto permutation = in.attributes().get<Dims>("permutation");
  const int rank = permutation.size();
  check(sorted_axes(permutation, rank) == Dims::iota(rank), "{} is not a permutation", permutation);
  check(in.input(0).shape.is_compatible_with(Shape::of_rank(rank)), "cannot transpose {} by {}", in.input(0),
        permutation);
  in.result(in.dtype(0), in.input(0).shape.refined_by(Shape::of_rank(rank)).dims().pick(permutation));
}

Exprs simplify_transpose(const Application& app) {
  const Expr x = app.inputs[0];
  const auto permutation = app.attributes.get<Dims>("permutation");
  if (!x.shape().has_rank()) return {};
  if (std::ranges::is_sorted(permutation)) return x;
  if (x.is(prim::kTranspose)) {
    return ops::transpose(x.input(0), x.attributes().get<Dims>("permutation").pick(permutation));
  }
  Dims moved;
  for (const int64_t axis : permutation) {
    if (x.dims()[axis] != 1) moved.push_back(axis);
  }
  return std::ranges::is_sorted(moved) ? simplify_to_reshape(app) : Exprs{};
}

void infer_broadcast(Inference& in) {
  if (!in.input(1).shape.is_static()) return in.result(in.dtype(0), {});
  const Shape target = as_dims(in.ints(1));
  const Shape joint = broadcast_shapes(in.input(0).shape, target);
  check(joint.is_compatible_with(target), "cannot broadcast {} to {}", in.input(0), target);
  in.result(in.dtype(0), target.refined_by(joint));
}

Exprs simplify_broadcast(const Application& app) {
  const Expr x = app.inputs[0];
  const Shape& shape = app.results[0].shape;
  const bool adds_nothing =
      shape.is_static() && x.shape().is_static() && x.dims().product() == shape.dims().product();
  return adds_nothing && app.inputs[1].is_constant() ? ops::reshape(x, shape.dims()) : Exprs{};
}

Exprs batch_reshape(const Batching& op) {
  const Shape& shape = op.node().type().shape;
  if (!op.only_first_is_batched() || !shape.is_static()) return {};
  return ops::reshape(op.input(0), ops::join_ints({op.size(), op.builder().ints(shape.dims())}));
}

Exprs batch_transpose(const Batching& op) {
  Dims permutation{0};
  for (const int64_t axis : op.attributes().get<Dims>("permutation")) permutation.push_back(axis + 1);
  return ops::transpose(op.input(0), permutation);
}

Exprs batch_broadcast(const Batching& op) {
  if (!op.only_first_is_batched()) return {};
  const auto rank = static_cast<int>(op.input(1).dim(0));
  return ops::broadcast_to(op.aligned(0, rank), ops::join_ints({op.size(), op.input(1)}));
}

const Primitive kBroadcastShape{
    .name = "broadcast_shape",
    .infer =
        [](Inference& in) {
          const Dims dims = broadcast_shapes(as_dims(in.ints(0)), as_dims(in.ints(1))).dims();
          in.result(DType::Int64, Dims{dims.size()});
          in.results[0].partial = as_entries(dims);
        },
    .evaluate =
        [](std::span<Tensor> inputs, const Attributes& /*attributes*/) {
          const Dims dims = broadcast_shapes(Dims(inputs[0].to_ints()), Dims(inputs[1].to_ints())).dims();
          return Tensors{Tensor::vector<int64_t>(dims)};
        },
    .value_inputs = 0b11,
};

void infer_bitcast(Inference& in) {
  const auto dtype = in.attributes().get<DType>("dtype");
  const auto is_bits = [](DType type) { return is_numeric(type) && type != DType::Bool; };
  check(is_numeric(in.dtype(0)) && is_bits(dtype), "cannot read {} as {}", in.input(0), dtype);
  const auto from = static_cast<int64_t>(element_size(in.dtype(0)));
  const auto to = static_cast<int64_t>(element_size(dtype));
  Dims dims = in.dims(0);
  if (from > to) dims.push_back(from / to);
  if (from < to) {
    check(!dims.empty(), "cannot read {} as {}", in.input(0), dtype);
    match_dims(dims.back(), to / from, "the last dimension and the ratio of the element sizes");
    dims.pop_back();
  }
  in.result(dtype, dims);
}

/// Only a change between complex numbers and pairs of their parts keeps the values.
Exprs bitcast_gradient(const Backward& op) {
  const Expr x = op.input(0);
  if (ops::real(like(x, 0)).dtype() != ops::real(like(op.output(), 0)).dtype())
    unsupported("the gradient of reading {} as {}", x.dtype(), op.output().dtype());
  return ops::bitcast(op.gradient(), x.dtype());
}

const Primitive kBitcast{
    .name = "bitcast",
    .infer = infer_bitcast,
    .bind = [](Binding& binding) -> Kernel {
      return [bytes = binding.output().byte_size()](const Buffers& buffers) {
        std::memcpy(buffers.out(), buffers.in(0), bytes);
      };
    },
    .batch = batch_leading_axes,
    .gradient = bitcast_gradient,
};

/// An effect would pin it in place; as a view it is checked whenever its result is needed.
const Primitive kEnsureShape{
    .name = "ensure_shape",
    .infer =
        [](Inference& in) {
          const auto shape = in.attributes().get<Shape>("shape");
          check(in.input(0).shape.is_compatible_with(shape), "expected shape {}, but got {}", shape,
                in.input(0));
          in.result(in.dtype(0), in.input(0).shape.refined_by(shape));
        },
    .simplify =
        [](const Application& app) {
          return app.inputs[0].shape() == app.results[0].shape ? Exprs{app.inputs[0]} : Exprs{};
        },
    .view = [](const Binding& binding) { return std::optional(binding.layout(0)); },
    .gradient = gradients::reshape,
};

}  // namespace

namespace prim {

const Primitive kShapeOf{
    .name = "shape_of",
    .infer = infer_shape_of,
    .bind = bind_shape_of,
    .reads = any_layout,
    .takes_unknown_types = true,
};
const Primitive kReshape{
    .name = "reshape",
    .infer = infer_reshape,
    .simplify = simplify_reshape,
    .view = view_reshaped,
    .value_inputs = 0b10,
    .batch = batch_reshape,
    .gradient = gradients::reshape,
};
const Primitive kExpandDims{
    .name = "expand_dims",
    .infer = infer_expand_dims,
    .simplify = simplify_to_reshape,
    .view = view_reshaped,
    .batch = batch_leading_axes,
    .gradient = gradients::reshape,
};
const Primitive kSqueeze{
    .name = "squeeze",
    .infer = infer_squeeze,
    .simplify = simplify_to_reshape,
    .view = view_reshaped,
    .batch = batch_leading_axes,
    .gradient = gradients::reshape,
};
const Primitive kTranspose{
    .name = "transpose",
    .infer = infer_transpose,
    .simplify = simplify_transpose,
    .view =
        [](const Binding& binding) {
          return std::optional(binding.layout(0).transposed(binding.attributes().get<Dims>("permutation")));
        },
    .batch = batch_transpose,
    .gradient = gradients::transpose,
};
const Primitive kBroadcast{
    .name = "broadcast",
    .infer = infer_broadcast,
    .simplify = simplify_broadcast,
    .view =
        [](const Binding& binding) {
          return std::optional(binding.layout(0).broadcast_to(binding.output().shape()));
        },
    .value_inputs = 0b10,
    .batch = batch_broadcast,
    .gradient = gradients::broadcast,
};

}  // namespace prim

namespace ops {

Expr shape_of(Expr x) {
  return x.shape().is_static() ? x.builder().ints(x.dims()) : x.builder().apply(prim::kShapeOf, {x});
}

Expr dim_of(Expr x, int64_t axis) {
  const int64_t size = x.shape().has_rank() ? x.dims()[x.axis(axis)] : kUnknownDim;
  return size == kUnknownDim ? take(shape_of(x), 0, axis) : x.builder().index(size);
}

Expr size_of(Expr x) {
  if (x.shape().is_static()) return x.builder().index(x.dims().product());
  return reduce(Reduction::Product, shape_of(x), {0});
}

Expr join_ints(const Exprs& parts) {
  Exprs vectors;
  for (const Expr& part : parts) vectors.push_back(as_vector(part));
  return concat(vectors, 0);
}

Expr reshape(Expr x, Expr shape) { return x.builder().apply(prim::kReshape, {x, as_vector(shape)}); }

Expr reshape(Expr x, const Dims& shape) {
  if (x.shape().is_static() && x.dims() == shape) return x;
  return x.builder().apply(prim::kReshape, {x, x.builder().ints(shape)});
}

Expr merge_axes(Expr x, int first, int last) {
  check(first >= 0 && first <= last && last <= x.rank(), "{} has no axes {} to {}", x.type(), first, last);
  if (last == first + 1) return x;
  const Expr shape = shape_of(x);
  const Expr merged = reduce(Reduction::Product, slice(shape, 0, first, last), {0});
  return reshape(x, join_ints({slice(shape, 0, 0, first), merged, slice(shape, 0, last, kPastEnd)}));
}

Expr expand_dims(Expr x, const Dims& axes) {
  return axes.empty() ? x : x.builder().apply(prim::kExpandDims, {x}, {{"axes", axes}});
}

Expr squeeze(Expr x, const Dims& axes) {
  return axes.empty() ? x : x.builder().apply(prim::kSqueeze, {x}, {{"axes", axes}});
}

Expr transpose(Expr x, const Dims& permutation) {
  Dims axes = permutation;
  for (int64_t& axis : axes) axis = normalize_axis(axis, axes.size());
  return x.builder().apply(prim::kTranspose, {x}, {{"permutation", axes}});
}

Expr move_axis(Expr x, int64_t from, int64_t to) {
  Dims permutation = Dims::iota(x.rank());
  permutation.erase(x.axis(from));
  permutation.insert(x.axis(to), x.axis(from));
  return transpose(x, permutation);
}

Expr matrix_transpose(Expr x) { return move_axis(x, -1, -2); }

Expr broadcast_to(Expr x, Expr shape) { return x.builder().apply(prim::kBroadcast, {x, as_vector(shape)}); }

Expr broadcast_to(Expr x, const Dims& shape) { return broadcast_to(x, x.builder().ints(shape)); }

Expr broadcast_shape(Expr a, Expr b) {
  return a.builder().apply(kBroadcastShape, {as_vector(a), as_vector(b)});
}

Expr full_like(Expr x, double value) {
  const bool is_empty_text = x.dtype() == DType::String && value == 0;
  return broadcast_to(is_empty_text ? x.builder().constant(Tensor::zeros(DType::String, {})) : like(x, value),
                      shape_of(x));
}

Expr tile(Expr x, Expr repeats) {
  repeats = as_vector(repeats);
  check(repeats.dim(0) == x.rank(), "{} needs {} repeats, but got {}", x.type(), x.rank(), repeats.dim(0));
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    const Expr count = take(repeats, 0, axis);
    if (count.is_all(1)) continue;
    const Expr before = slice(shape_of(x), 0, 0, axis);
    const Expr size = dim_of(x, axis);
    const Expr after = slice(shape_of(x), 0, axis + 1, kPastEnd);
    const Expr copies = broadcast_to(expand_dims(x, {axis}), join_ints({before, count, size, after}));
    x = reshape(copies, join_ints({before, count * size, after}));
  }
  return x;
}

Expr bitcast(Expr x, DType dtype) {
  return x.dtype() == dtype ? x : x.builder().apply(kBitcast, {x}, {{"dtype", dtype}});
}

Expr ensure_shape(Expr x, const Shape& shape) {
  return shape.has_rank() ? x.builder().apply(kEnsureShape, {x}, {{"shape", shape}}) : x;
}

}  // namespace ops
}  // namespace weir
