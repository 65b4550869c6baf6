#include "ops/slicing.h"

#include <algorithm>

#include "base/check.h"
#include "ops/batching.h"
#include "ops/gradients/rules.h"
#include "ops/movement.h"
#include "ops/primitive.h"

namespace weir {
namespace {

struct Run {
  int64_t start;
  int64_t count;
};

Run clamp_run(int64_t begin, int64_t end, int64_t step, int64_t size) {
  const int64_t lowest = step > 0 ? 0 : -1;
  const auto clamp = [&](int64_t bound) {
    return std::clamp(bound < 0 ? bound + size : bound, lowest, size + lowest);
  };
  const int64_t span = clamp(end) - clamp(begin);
  if (span == 0 || (span > 0) != (step > 0)) return {0, 0};
  return {clamp(begin), (span - (step > 0 ? 1 : -1)) / step + 1};
}

Box clamp_box(const Dims& shape, const Tensor& begin, const Tensor& end, const Dims& steps) {
  Box box;
  for (int axis = 0; axis < shape.size(); ++axis) {
    const Run run =
        clamp_run(begin.data<int64_t>()[axis], end.data<int64_t>()[axis], steps[axis], shape[axis]);
    box.starts.push_back(run.start);
    box.counts.push_back(run.count);
    box.steps.push_back(run.count > 1 ? steps[axis] : 1);
  }
  return box;
}

void infer_slice(Inference& in) {
  Dims dims = in.dims(0);
  const auto steps = in.attributes().get<Dims>("steps");
  const std::vector<int64_t> begin = in.ints(1);
  const std::vector<int64_t> end = in.ints(2);
  for (int axis = 0; axis < dims.size(); ++axis) {
    check(steps[axis] != 0, "a slice's step cannot be zero");
    const bool is_known = dims[axis] != kUnknownDim && begin[axis] != kUnknownInt && end[axis] != kUnknownInt;
    dims[axis] = is_known ? clamp_run(begin[axis], end[axis], steps[axis], dims[axis]).count : kUnknownDim;
  }
  in.result(in.dtype(0), dims);
}

Exprs simplify_slice(const Application& app) {
  const Expr x = app.inputs[0];
  if (!app.inputs[1].is_constant() || !app.inputs[2].is_constant()) return {};
  const auto steps = app.attributes.get<Dims>("steps");
  if (!x.shape().is_static()) {
    const std::vector<int64_t> begin = app.inputs[1].ints();
    const std::vector<int64_t> end = app.inputs[2].ints();
    for (int axis = 0; axis < x.rank(); ++axis) {
      const int64_t size = x.dims()[axis] == kUnknownDim ? ops::kPastEnd : x.dims()[axis];
      if (begin[axis] != 0 || end[axis] < size || steps[axis] != 1) return {};
    }
    return x;
  }
  Box box = clamp_box(x.dims(), app.inputs[1].constant(), app.inputs[2].constant(), steps);
  if (box == Box::whole(x.dims())) return x;
  if (!x.is(prim::kSlice) || !x.input(0).shape().is_static()) return {};
  if (!x.input(1).is_constant() || !x.input(2).is_constant()) return {};
  const Box first = Box::of_slice(x);
  for (int axis = 0; axis < x.rank(); ++axis) {
    box.starts[axis] = first.starts[axis] + box.starts[axis] * first.steps[axis];
    box.steps[axis] *= first.steps[axis];
  }
  return ops::slice(x.input(0), box);
}

std::optional<Layout> view_slice(const Binding& binding) {
  const Tensor& x = binding.input(0);
  const Box box =
      clamp_box(x.shape(), binding.input(1), binding.input(2), binding.attributes().get<Dims>("steps"));
  Layout layout{box.counts, x.strides(), offset_of(box.starts, x.strides())};
  for (int axis = 0; axis < x.rank(); ++axis) layout.strides[axis] *= box.steps[axis];
  return layout;
}

void infer_windows(Inference& in) {
  Dims dims = in.dims(0);
  const int axis = in.attributes().get<int>("axis");
  const auto size = in.attributes().get<int64_t>("size");
  const auto step = in.attributes().get<int64_t>("step");
  check(size > 0 && step > 0, "a window's size and step must be positive, but are {} and {}", size, step);
  if (dims[axis] != kUnknownDim) dims[axis] = dims[axis] < size ? 0 : (dims[axis] - size) / step + 1;
  dims.insert(axis + 1, size);
  in.result(in.dtype(0), dims);
}

std::optional<Layout> view_windows(const Binding& binding) {
  const int axis = binding.attributes().get<int>("axis");
  Dims strides = binding.input(0).strides();
  strides.insert(axis + 1, strides[axis]);
  if (binding.output().shape()[axis] > 1) strides[axis] *= binding.attributes().get<int64_t>("step");
  return Layout{binding.output().shape(), strides};
}

Exprs batch_slice(const Batching& op) {
  if (!op.only_first_is_batched()) return {};
  const int rank = op.input(0).rank();
  return ops::slice(op.input(0), Dims::iota(rank).sub(1, rank), op.input(1), op.input(2),
                    op.attributes().get<Dims>("steps"));
}

const Primitive kSlidingWindows{.name = "sliding_windows",
                                .infer = infer_windows,
                                .view = view_windows,
                                .batch = batch_leading_axes,
                                .gradient = gradients::by_positions};

/// One bound for each axis of `x`, from those given for `axes`.
Expr spread_bounds(Expr x, const Dims& axes, Expr bounds, int64_t fallback) {
  bounds = ops::join_ints(bounds);
  check(bounds.dim(0) == axes.size(), "a slice of {} axes has {} bounds", axes.size(), bounds.dim(0));
  Builder& builder = x.builder();
  if (bounds.is_constant()) {
    Dims all = Dims::filled(x.rank(), fallback);
    for (int i = 0; i < axes.size(); ++i) all[x.axis(axes[i])] = bounds.constant().data<int64_t>()[i];
    return builder.ints(all);
  }
  Dims positions = Dims::filled(x.rank(), axes.size());
  for (int i = 0; i < axes.size(); ++i) positions[x.axis(axes[i])] = i;
  if (positions == Dims::iota(axes.size())) return bounds;
  return ops::gather(ops::concat({bounds, builder.ints({fallback})}, 0), builder.ints(positions), 0);
}

}  // namespace

const Primitive prim::kSlice{
    .name = "slice",
    .infer = infer_slice,
    .simplify = simplify_slice,
    .view = view_slice,
    .value_inputs = 0b110,
    .batch = batch_slice,
    .gradient = gradients::slice,
};

Box Box::whole(const Dims& shape) {
  return {Dims::filled(shape.size(), 0), shape, Dims::filled(shape.size(), 1)};
}

Box Box::of_slice(const Dims& shape, Expr begin, Expr end, const Attributes& attributes) {
  return clamp_box(shape, begin.constant(), end.constant(), attributes.get<Dims>("steps"));
}

Box Box::of_slice(Expr slice) {
  return of_slice(slice.input(0).static_dims(), slice.input(1), slice.input(2), slice.attributes());
}

namespace ops {

Expr slice(Expr x, const Box& box) {
  Dims end = box.starts;
  for (int axis = 0; axis < end.size(); ++axis) {
    end[axis] += box.counts[axis] * box.steps[axis];
    if (end[axis] < 0) end[axis] = kBeforeStart;
  }
  Builder& builder = x.builder();
  return builder.apply(prim::kSlice, {x, builder.ints(box.starts), builder.ints(end)},
                       {{"steps", box.steps}});
}

Expr slice(Expr x, const Dims& axes, Expr begin, Expr end, const Dims& steps) {
  check(steps.size() == axes.size(), "a slice of {} axes has {} steps", axes.size(), steps.size());
  Dims all_steps = Dims::filled(x.rank(), 1);
  Dims seen;
  for (int i = 0; i < axes.size(); ++i) {
    check(!seen.contains(x.axis(axes[i])), "the axes {} repeat", axes);
    seen.push_back(x.axis(axes[i]));
    all_steps[seen.back()] = steps[i];
  }
  return x.builder().apply(prim::kSlice,
                           {x, spread_bounds(x, axes, begin, 0), spread_bounds(x, axes, end, kPastEnd)},
                           {{"steps", all_steps}});
}

Expr slice(Expr x, int64_t axis, int64_t begin, int64_t end, int64_t step) {
  const auto bounds = [&](int64_t fallback, int64_t bound) {
    Dims all = Dims::filled(x.rank(), fallback);
    all[x.axis(axis)] = bound;
    return all;
  };
  Builder& builder = x.builder();
  return builder.apply(prim::kSlice, {x, builder.ints(bounds(0, begin)), builder.ints(bounds(kPastEnd, end))},
                       {{"steps", bounds(1, step)}});
}

Expr reverse(Expr x, const Dims& axes) {
  const auto each = [&](int64_t value) { return Dims::filled(axes.size(), value); };
  return slice(x, axes, x.builder().ints(each(-1)), x.builder().ints(each(kBeforeStart)), each(-1));
}

Exprs split(Expr x, int64_t axis, std::span<const int64_t> sizes) {
  Dims expected = Dims::filled(x.rank(), kUnknownDim);
  int64_t& total = expected[x.axis(axis)] = 0;
  for (const int64_t size : sizes) {
    check(size >= 0, "cannot split into a part of size {}", size);
    total = checked_add(total, size);
  }
  check(x.shape().is_compatible_with(expected), "cannot split axis {} of {} into sizes {}", axis, x.type(),
        sizes);
  x = ensure_shape(x, expected);
  Exprs parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    parts.push_back(slice(x, axis, start, start + size));
    start += size;
  }
  return parts;
}

Exprs split_evenly(Expr x, int64_t axis, int64_t parts) {
  check(parts > 0 && x.dim(axis) % parts == 0, "cannot split axis {} of {} into {} equal parts", axis,
        x.type(), parts);
  return split(x, axis, std::vector(parts, x.dim(axis) / parts));
}

Exprs unstack(Expr x, int64_t axis, int64_t count) {
  match_dims(x.dims()[x.axis(axis)], count, "the size of the axis and the number of parts");
  Exprs parts = split(x, axis, std::vector<int64_t>(count, 1));
  for (Expr& part : parts) part = squeeze(part, {axis});
  return parts;
}

Expr sliding_windows(Expr x, int64_t axis, int64_t size, int64_t step) {
  return x.builder().apply(kSlidingWindows, {x}, {{"axis", x.axis(axis)}, {"size", size}, {"step", step}});
}

}  // namespace ops
}  // namespace weir
