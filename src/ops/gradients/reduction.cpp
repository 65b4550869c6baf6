#include "base/layout.h"
#include "ops/gradients/rules.h"
#include "ops/layers.h"
#include "ops/vocabulary.h"

namespace weir::gradients {
namespace {

/// For each element, the product of the others along `axes`. It needs no division, so zeros are no trouble.
Expr product_of_others(Expr x, const Dims& axes) {
  Dims order;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!axes.contains(axis)) order.push_back(axis);
  }
  const int kept = order.size();
  order.append(axes);
  const Expr moved = ops::transpose(x, order);
  const Expr lines = ops::merge_axes(moved, kept, x.rank());
  const Expr others = ops::accumulate(Reduction::Product, lines, -1, true) *
                      ops::accumulate(Reduction::Product, lines, -1, true, true);
  return ops::transpose(ops::reshape(others, ops::shape_of(moved)), inverse_permutation(order));
}

/// The gradient of a running maximum or minimum goes to the last element that equalled it.
Expr to_record_holders(Reduction reduction, Expr x, Expr gradient, int axis, bool exclusive) {
  const Expr places = ops::along_axis(ops::arange(ops::dim_of(x, axis)), x, axis);
  const Expr is_record = ops::equal(x, ops::accumulate(reduction, x, axis));
  Expr holders = ops::accumulate(Reduction::Max, ops::where(is_record, places, like(places, 0)), axis);
  if (exclusive) {
    holders = ops::slice(holders, axis, 0, -1);
    gradient = ops::slice(gradient, axis, 1, ops::kPastEnd);
  }
  return ops::put_along_axis(zero_gradient(x), holders, gradient, axis, ops::Combine::Add);
}

}  // namespace

Exprs reduce(const Backward& op) {
  const Expr x = op.input(0);
  const auto axes = op.attributes().get<Dims>("axes");
  const auto with_axes = [&](Expr y) {
    return op.attributes().get<bool>("keep_dims") ? y : ops::expand_dims(y, axes);
  };
  const Expr dy = with_axes(op.gradient());
  switch (op.attributes().object<Reduction>("reduction")) {
    case Reduction::Sum:
      return ops::broadcast_to(dy, ops::shape_of(x));
    case Reduction::Mean: {
      const Expr count =
          ops::all_axes(Reduction::Product, ops::gather(ops::shape_of(x), op.builder().ints(axes), 0));
      return ops::broadcast_to(dy / ops::cast(count, dy.dtype()), ops::shape_of(x));
    }
    case Reduction::Product:
      return dy * ops::conj(product_of_others(x, axes));
    default: {
      const Expr is_extreme = ops::cast(ops::equal(x, with_axes(op.output())), dy.dtype());
      return is_extreme * (dy / ops::sum(is_extreme, axes, true));
    }
  }
}

Exprs accumulate(const Backward& op) {
  const auto reduction = op.attributes().object<Reduction>("reduction");
  const int axis = op.attributes().get<int>("axis");
  const bool exclusive = op.attributes().get<bool>("exclusive");
  const bool reverse = op.attributes().get<bool>("reverse");
  const auto sum_back = [&](Expr x) { return ops::accumulate(Reduction::Sum, x, axis, exclusive, !reverse); };
  if (reduction == Reduction::Sum) return sum_back(op.gradient());
  if (reduction != Reduction::Product) {
    const auto forwards = [&](Expr x) { return reverse ? ops::reverse(x, {axis}) : x; };
    return forwards(
        to_record_holders(reduction, forwards(op.input(0)), forwards(op.gradient()), axis, exclusive));
  }
  // Dividing serves up to the first zero. That zero's gradient comes from the products with a one in its
  // place.
  const Expr x = op.input(0);
  const Expr is_zero = ops::equal(x, like(x, 0));
  const Expr zeros_so_far =
      ops::accumulate(Reduction::Sum, ops::cast(is_zero, DType::Int64), axis, false, reverse);
  const Expr is_first_zero = ops::bitwise_and(is_zero, ops::equal(zeros_so_far, like(zeros_so_far, 1)));
  const Expr without_it =
      ops::accumulate(reduction, ops::where(is_first_zero, like(x, 1), x), axis, exclusive, reverse);
  return ops::where(
      is_first_zero, sum_back(op.gradient() * ops::conj(without_it)),
      sum_back(op.gradient() * ops::conj(op.output())) / ops::conj(ops::where(is_zero, like(x, 1), x)));
}

Exprs softmax(const Backward& op) {
  const Dims axes{op.attributes().get<int>("axis")};
  const Expr y = op.output();
  const Expr dy = op.gradient();
  if (op.attributes().get<bool>("log")) return dy - ops::exp(y) * ops::sum(dy, axes, true);
  return y * (dy - ops::sum(dy * y, axes, true));
}

Exprs normalize(const Backward& op) {
  if (op.inputs().size() > 1) unsupported("the gradient of a fused normalisation");
  const auto axes = op.attributes().get<Dims>("axes");
  const auto centered = [&](Expr x) {
    return op.attributes().get<bool>("centers") ? x - ops::mean(x, axes, true) : x;
  };
  const Expr variance = ops::mean(ops::square(centered(op.input(0))), axes, true);
  const Expr y = op.output();
  return (centered(op.gradient()) - y * ops::mean(op.gradient() * y, axes, true)) *
         ops::rsqrt(variance + op.attributes().get<double>("epsilon"));
}

}  // namespace weir::gradients
