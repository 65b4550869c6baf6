// Brings products and convolutions to the forms that their kernels do best.

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/elementwise_primitives.h"
#include "ops/layers.h"
#include "ops/movement.h"
#include "ops/products.h"
#include "ops/slicing.h"
#include "ops/window.h"
#include "transform/rewrites/dense.h"
#include "transform/rewrites/linear.h"

namespace weir::rewrites {
namespace {

/// Beyond this, a window's padding or stride is left as separate ops.
constexpr int64_t kLargestFolded = 1 << 20;

bool all_are(const Dims& list, int64_t value) { return list == Dims::filled(list.size(), value); }

bool is_transposed(const Linear& linear) { return linear.attributes.get<bool>("transposed"); }

std::optional<Linear> convolution_of(Expr y) { return y.is(prim::kConv) ? Linear::of(y) : std::nullopt; }

/// The convolution's window, with its padding as numbers.
ops::Window explicit_window(const Linear& linear) {
  const auto& given = linear.attributes.object<ops::Window>("window");
  ops::Window window = given;
  window.padding = ops::Padding::Explicit;
  for (int index = 0; index < window.strides.size() && given.padding != ops::Padding::Explicit; ++index) {
    const WindowAxis axis =
        window_axis(given, index, linear.x.dim(1 + index), linear.weights.dim(index), false);
    window.before[index] = axis.before;
    window.after[index] = axis.after;
  }
  return window;
}

Exprs with_window(Linear linear, const ops::Window& window) {
  for (const Dims* list : {&window.strides, &window.before, &window.after}) {
    if (std::ranges::any_of(*list, [](int64_t entry) { return std::abs(entry) > kLargestFolded; })) return {};
  }
  linear.attributes.set("window", Attribute::object(window));
  return linear.build();
}

/// `box` with all but `axis` taken whole from a value of another shape.
Box along_one_axis(const Box& box, int axis, const Dims& shape, int shape_axis) {
  Box result = Box::whole(shape);
  result.starts[shape_axis] = box.starts[axis];
  result.counts[shape_axis] = box.counts[axis];
  result.steps[shape_axis] = box.steps[axis];
  return result;
}

Expr slice_last_axis(Expr x, const Box& box) {
  return ops::slice(x, along_one_axis(box, box.counts.size() - 1, x.static_dims(), x.rank() - 1));
}

Exprs slice_convolution(Linear linear, const Box& box) {
  if (is_transposed(linear)) return {};
  ops::Window window = explicit_window(linear);
  for (int index = 0; index < window.strides.size(); ++index) {
    const int axis = 1 + index;
    if (box.steps[axis] < 1 || box.steps[axis] > kLargestFolded) return {};
    const int64_t reach = (linear.weights.dim(index) - 1) * window.dilations[index] + 1;
    window.before[index] -= box.starts[axis] * window.strides[index];
    window.strides[index] *= box.steps[axis];
    window.after[index] =
        (box.counts[axis] - 1) * window.strides[index] + reach - window.before[index] - linear.x.dim(axis);
  }
  linear.x = ops::slice(linear.x, along_one_axis(box, 0, linear.x.static_dims(), 0));
  return with_window(linear, window);
}

/// The integers that a one-hot matrix is made from, with a last axis of size one. Otherwise null.
Expr one_hot_indices(Expr x) {
  if (is(x, ElementOp::Select) ? !x.input(1).is_all(1) || !x.input(2).is_all(0) : !is(x, ElementOp::Cast))
    return {};
  const Expr test = x.input(0);
  if (!is(test, ElementOp::Equal) || test.shape() != x.shape()) return {};
  for (const int side : {0, 1}) {
    const Expr indices = test.input(side);
    const Expr range = test.input(1 - side);
    if (!is_integer(indices.dtype()) || indices.rank() != x.rank() || indices.dims().back() != 1) continue;
    if (!range.is_constant() || range.rank() == 0 || range.constant().size() != range.dims().back()) continue;
    int64_t expected = 0;
    if (std::ranges::all_of(range.ints(), [&](int64_t entry) { return entry == expected++; })) return indices;
  }
  return {};
}

}  // namespace

Exprs fold_padding(Expr root) {
  std::optional<Linear> linear = convolution_of(root);
  if (!linear || !linear->x.is(prim::kPad) || is_transposed(*linear)) return {};
  const Expr pad = linear->x;
  if (pad.attributes().object<ops::PadMode>("mode") != ops::PadMode::Constant || !pad.input(3).is_all(0))
    return {};
  const Dims before(pad.input(1).ints());
  const Dims after(pad.input(2).ints());
  if (before[0] != 0 || after[0] != 0 || before.back() != 0 || after.back() != 0) return {};
  ops::Window window = explicit_window(*linear);
  for (int index = 0; index < window.strides.size(); ++index) {
    // Padding after a crop would uncover what the crop removed.
    if (before[1 + index] < 0 || after[1 + index] < 0) return {};
    window.before[index] += before[1 + index];
    window.after[index] += after[1 + index];
  }
  linear->x = pad.input(0);
  return with_window(*linear, window);
}

Exprs untranspose_convolution(Expr root) {
  std::optional<Linear> linear = convolution_of(root);
  if (!linear || !is_transposed(*linear) || !linear->weights.is_constant()) return {};
  ops::Window window = explicit_window(*linear);
  if (!all_are(window.strides, 1)) return {};
  for (int index = 0; index < window.strides.size(); ++index) {
    const int64_t overhang = (linear->weights.dim(index) - 1) * window.dilations[index];
    window.before[index] = overhang - window.before[index];
    window.after[index] = overhang - window.after[index];
  }
  linear->weights = ops::reverse(linear->weights, Dims::iota(window.strides.size()));
  linear->attributes.set("transposed", false);
  return with_window(*linear, window);
}

Exprs pointwise_as_product(Expr root) {
  std::optional<Linear> linear = convolution_of(root);
  if (!linear || linear->attributes.get<int64_t>("groups") != 1) return {};
  const auto& window = linear->attributes.object<ops::Window>("window");
  const Dims& weights = linear->weights.static_dims();
  const int axes = window.strides.size();
  if (!all_are(weights.sub(0, axes), 1) || !all_are(window.strides, 1) || !all_are(window.before, 0) ||
      !all_are(window.after, 0)) {
    return {};
  }
  linear->weights = ops::reshape(linear->weights, weights.sub(axes, axes + 2));
  linear->primitive = &prim::kMatMul;
  linear->attributes = {};
  return linear->build();
}

Exprs repeat_depthwise_channels(Expr root) {
  constexpr int64_t kLargestMultiplier = 8;
  std::optional<Linear> linear = convolution_of(root);
  if (!linear) return {};
  const auto groups = linear->attributes.get<int64_t>("groups");
  const int64_t multiplier = linear->columns() / groups;
  if (groups == 1 || linear->weights.dim(-2) != 1 || multiplier <= 1 || multiplier > kLargestMultiplier)
    return {};
  const int rank = linear->x.rank();
  const Expr shape = ops::join_ints({ops::shape_of(linear->x), root.builder().index(multiplier)});
  linear->x =
      ops::merge_axes(ops::broadcast_to(ops::expand_dims(linear->x, {rank}), shape), rank - 1, rank + 1);
  linear->attributes.set("groups", linear->columns());
  return linear->build();
}

Exprs upsample_by_channels(Expr root) {
  constexpr int64_t kFewOutputs = 32;
  std::optional<Linear> linear = convolution_of(root);
  if (!linear || !is_transposed(*linear) || !linear->weights.is_constant() || linear->has_epilogue() ||
      linear->attributes.get<int64_t>("groups") != 1 || linear->columns() >= kFewOutputs) {
    return {};
  }
  ops::Window window = explicit_window(*linear);
  const int last = window.strides.size() - 1;
  const int64_t stride = window.strides[last];
  Dims shape = linear->weights.dims();
  // Zero taps make the kernel a whole number of strides.
  const int64_t added = round_up(shape[last], stride) - shape[last];
  if (stride == 1 || 2 * added > shape[last] || window.dilations[last] != 1 || window.before[last] < 0 ||
      window.after[last] < 0) {
    return {};
  }
  Dims padding = Dims::filled(shape.size(), 0);
  padding[last] = added;
  const Expr padded = ops::pad(linear->weights, Dims::filled(shape.size(), 0), padding);
  // Tap `k * stride + phase` becomes tap `k` for the output channels of that phase.
  shape[last] = padded.dim(last) / stride;
  shape.insert(last + 1, stride);
  const Expr by_phase = ops::move_axis(ops::reshape(padded, shape), last + 1, last + 2);
  const int64_t columns = linear->columns();
  linear->weights = ops::merge_axes(by_phase, last + 2, last + 4);
  const int64_t before = std::exchange(window.before[last], 0);
  const int64_t after = std::exchange(window.after[last], 0) + added;
  window.strides[last] = 1;
  linear->attributes.set("window", Attribute::object(window));
  const Expr y =
      ops::merge_axes(ops::split_axis(linear->build(), last + 2, stride, columns), last + 1, last + 3);
  return ops::slice(y, last + 1, before, after == 0 ? ops::kPastEnd : -after);
}

Exprs push_slice_into_linear(Expr root) {
  if (!root.is(prim::kSlice) || !root.input(0).has_one_use()) return {};
  std::optional<Linear> linear = Linear::of(root.input(0));
  if (!linear || linear->addend) return {};
  Box box = Box::of_slice(root);
  if (box.counts.contains(0)) return {};
  if (box.counts.back() != linear->columns() || box.steps.back() != 1) {
    if (linear->is_convolution() && linear->attributes.get<int64_t>("groups") != 1) return {};
    linear->weights = slice_last_axis(linear->weights, box);
    if (linear->bias) linear->bias = slice_last_axis(linear->bias, box);
  }
  if (linear->is_convolution()) return slice_convolution(*linear, box);
  if (linear->weights.rank() != 2) return {};
  box.starts.back() = 0;
  box.counts.back() = linear->x.dim(-1);
  box.steps.back() = 1;
  linear->x = ops::slice(linear->x, box);
  return linear->build();
}

Exprs put_weights_on_the_right(Expr root) {
  constexpr int64_t kFewColumns = 8;
  if (!root.is(prim::kMatMul) || !root.input(0).is_constant() || root.input(1).is_constant()) return {};
  const std::optional<Linear> linear = Linear::of(root);
  if (!linear || linear->has_epilogue()) return {};
  if (linear->columns() > kFewColumns || linear->x.dim(-2) <= linear->columns()) return {};
  return ops::matrix_transpose(
      ops::matmul(ops::matrix_transpose(linear->weights), ops::matrix_transpose(linear->x)));
}

Exprs allow_winograd(Expr root) {
  if (!root.is(prim::kConv) || root.attributes().has("winograd") || !root.input(1).is_constant()) return {};
  return root.builder().apply(prim::kConv, root.inputs(), root.attributes().with("winograd", true));
}

Exprs one_hot_product_as_gather(Expr root) {
  if (!root.is(prim::kMatMul) || root.node().input_count() != 2 || root.attributes().has("epilogue"))
    return {};
  const Expr table = root.input(1);
  Expr rows = root.input(0);
  const bool is_reshaped = rows.is(prim::kReshape) && rows.input(0).rank() > 0 && root.shape().is_static() &&
                           rows.input(0).dims().back() == rows.dims().back();
  if (is_reshaped) rows = rows.input(0);
  Expr indices = one_hot_indices(rows);
  if (!indices || table.rank() != 2 || !is_finite_constant(table)) return {};
  indices = ops::cast(ops::squeeze(indices, {-1}), DType::Int64);
  // A negative index matches no column, so it must not count from the end.
  indices = ops::where(ops::less(indices, like(indices, 0)), root.builder().index(table.dim(0)), indices);
  const Expr result = ops::gather(table, indices, 0, 0, ops::OutOfRange::WrapOrZero);
  return is_reshaped ? ops::reshape(result, root.dims()) : result;
}

}  // namespace weir::rewrites
