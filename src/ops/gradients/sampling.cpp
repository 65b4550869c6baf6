#include "ops/gradients/sampling.h"

#include <array>

#include "base/check.h"
#include "ops/vocabulary.h"

namespace weir::gradients {
namespace {

using namespace ops;

Expr add_rows(Expr model, Expr positions, Expr rows) {
  return scatter_nd(zero_gradient(model), expand_dims(positions, {-1}), rows, Combine::Add);
}

/// Where the samples of each box lie along one axis of the image, as `[boxes, rows, columns]` with one of the
/// last two of size one.
struct CropAxis {
  CropAxis(const Backward& op, int axis) {
    const auto side = [&](int index) { return expand_dims(take(op.input(1), 1, index), {1, 2}); };
    const int64_t count = op.output().dim(1 + axis);
    const auto intervals = static_cast<double>(count - 1);
    const Expr start = side(axis);
    const Expr end = side(axis + 2);
    const Expr zero = like(start, 0);
    const Expr numbers = expand_dims(cast(arange(op.builder().index(count)), DType::Float32), {1 - axis});
    last = cast(dim_of(op.input(0), 1 + axis) - 1, DType::Float32);
    progress = count > 1 ? numbers / intervals : like(start, 0.5);
    const Expr exact =
        count > 1 ? start * last + numbers * ((end - start) * last / intervals) : (start + end) * 0.5 * last;
    is_inside = bitwise_and(greater_equal(exact, zero), less_equal(exact, last));
    Expr position = where(is_inside, exact, zero);
    if (op.attributes().get<bool>("nearest")) position = floor(position + 0.5);
    taps = {cast(floor(position), DType::Int64), cast(ceil(position), DType::Int64)};
    weights = {1.0 - (position - floor(position)), position - floor(position)};
  }

  Expr last;
  /// From 0 at the box's start to 1 at its end.
  Expr progress;
  Expr is_inside;
  Exprs taps;
  Exprs weights;
};

}  // namespace

Exprs resample(const Backward& op) {
  if (op.wants(2)) unsupported("the gradient of a resize by its scale or region");
  const auto axis = op.attributes().get<int64_t>("axis");
  const Expr x = move_axis(op.input(0), axis, 0);
  const Dims others = Dims::iota(x.rank() + 1).sub(2, x.rank() + 1);
  const Expr shares = expand_dims(move_axis(op.gradient(), axis, 0), {1}) * expand_dims(op.input(2), others);
  return {move_axis(add_rows(x, op.input(1), shares), 0, axis), Expr(), Expr()};
}

Exprs crop_and_resize(const Backward& op) {
  const std::array<CropAxis, 2> axes{CropAxis(op, 0), CropAxis(op, 1)};
  const auto& [down, across] = axes;
  const Expr is_inside = bitwise_and(down.is_inside, across.is_inside);
  const Expr dy = where(expand_dims(is_inside, {3}), op.gradient(), like(op.gradient(), 0));
  Expr of_images = zero_gradient(op.input(0));
  Exprs of_positions(2, like(dy, 0));
  for (const int row : {0, 1}) {
    for (const int column : {0, 1}) {
      Exprs coordinates{expand_dims(op.input(2), {1, 2}), down.taps[row], across.taps[column]};
      for (Expr& coordinate : coordinates) coordinate = broadcast_to(coordinate, shape_of(is_inside));
      const Expr corner = stack(coordinates, 3);
      const Expr weight = expand_dims(down.weights[row] * across.weights[column], {3});
      of_images = scatter_nd(of_images, corner, dy * weight, Combine::Add);
      const Expr pull = sum(gather_nd(op.input(0), corner) * dy, {3});
      of_positions[0] = of_positions[0] + pull * across.weights[column] * (2.0 * row - 1);
      of_positions[1] = of_positions[1] + pull * down.weights[row] * (2.0 * column - 1);
    }
  }
  Exprs sides(4);
  for (const int axis : {0, 1}) {
    const Expr scaled = of_positions[axis] * axes[axis].last;
    sides[axis] = sum(scaled * (1.0 - axes[axis].progress), {1, 2});
    sides[axis + 2] = sum(scaled * axes[axis].progress, {1, 2});
  }
  return {of_images, stack(sides, 1), Expr(), Expr()};
}

Exprs sum_rows(const Backward& op) {
  return {add_rows(op.input(0), op.input(1), ops::gather(op.gradient(), op.input(2), 0)), Expr(), Expr(),
          Expr()};
}

}  // namespace weir::gradients
