#include "ops/batching.h"

#include <algorithm>

#include "ops/movement.h"

namespace weir {

Expr MaybeBatched::as_batch(Expr size) const {
  return is_batched ? value : ops::broadcast_to(value, ops::join_ints({size, ops::shape_of(value)}));
}

Exprs Batching::inputs() const {
  Exprs all;
  for (const MaybeBatched& input : inputs_) all.push_back(input.value);
  return all;
}

bool Batching::only_first_is_batched() const {
  return std::none_of(inputs_.begin() + 1, inputs_.end(),
                      [](const MaybeBatched& input) { return input.is_batched; });
}

Expr Batching::aligned(int index, int example_rank) const {
  if (!is_batched(index)) return input(index);
  Dims added;
  for (int axis = 1; axis <= example_rank + 1 - input(index).rank(); ++axis) added.push_back(axis);
  return ops::expand_dims(input(index), added);
}

Exprs Batching::apply(const Exprs& inputs, const Attributes& attributes) const {
  return builder().apply_all(*node_.primitive, inputs, attributes);
}

Expr Batching::split_batch(Expr x, int axis, Expr example_size) const {
  const Expr shape = ops::shape_of(x);
  return ops::reshape(x, ops::join_ints({ops::slice(shape, 0, 0, axis), size_, example_size,
                                         ops::slice(shape, 0, axis + 1, ops::kPastEnd)}));
}

Exprs batch_elementwise(const Batching& op) {
  if (!op.node().type().shape.has_rank()) return {};
  Exprs inputs;
  for (int i = 0; i < op.input_count(); ++i) inputs.push_back(op.aligned(i, op.node().type().shape.rank()));
  return op.apply(inputs, op.attributes());
}

Exprs batch_leading_axes(const Batching& op) {
  if (!op.only_first_is_batched()) return {};
  const auto shifted = [](int64_t axis) { return axis < 0 ? axis : axis + 1; };
  Attributes attributes = op.attributes();
  if (attributes.has("axis")) attributes.set("axis", shifted(attributes.get<int64_t>("axis")));
  if (attributes.has("axes")) {
    auto axes = attributes.get<Dims>("axes");
    std::ranges::transform(axes, axes.begin(), shifted);
    attributes.set("axes", axes);
  }
  return op.apply(op.inputs(), attributes);
}

Exprs batch_into_first_axis(const Batching& op) {
  if (!op.only_first_is_batched()) return {};
  Exprs inputs = op.inputs();
  inputs[0] = ops::merge_axes(inputs[0], 0, 2);
  Exprs results = op.apply(inputs, op.attributes());
  for (Expr& result : results) result = op.split_batch(result, 0, ops::dim_of(op.input(0), 1));
  return results;
}

}  // namespace weir
