#include <algorithm>

#include "ops/control.h"
#include "ops/convolution.h"
#include "ops/gradients/backward.h"
#include "ops/movement.h"
#include "ops/primitive.h"
#include "ops/products.h"
#include "ops/reduction.h"
#include "ops/slicing.h"
#include "transform/rewrites/movement.h"

namespace weir::rewrites {
namespace {

Dims permutation_of(Expr transposed) { return transposed.attributes().get<Dims>("permutation"); }

/// How much it matters that an operand is read in the order in which it was made. The answer does not
/// depend on the views around it, so a rewrite that follows the best operand never undoes itself.
int claim_of(Expr x) {
  while (x.is(prim::kTranspose) || x.is(prim::kReshape) || x.is(prim::kSlice)) x = x.input(0);
  if (x.is(prim::kConstant)) return 0;
  if (x.is(prim::kParameter)) return 1;
  return x.is(prim::kConv) || x.is(prim::kMatMul) ? 3 : 2;
}

/// The operand of full shape whose layout an element-wise op should work in, or null.
Expr leader_of(Expr root) {
  Expr leader;
  for (const Expr& input : root.inputs()) {
    if (input.shape() == root.shape() && (!leader || claim_of(input) > claim_of(leader))) leader = input;
  }
  return leader;
}

Expr with_rank(Expr x, int rank) { return ops::expand_dims(x, Dims::iota(rank - x.rank())); }

bool is_single(Expr x) { return x.shape().is_static() && x.dims().product() == 1; }

Expr rebuild(Expr root, const Exprs& inputs, const Attributes& attributes) {
  return root.builder().apply(*root.node().primitive, inputs, attributes);
}

Exprs sink_through_elementwise(Expr root) {
  const Expr leader = leader_of(root);
  if (!leader || !leader.is(prim::kTranspose)) return {};
  const Dims permutation = permutation_of(leader);
  Exprs inputs = root.inputs();
  for (Expr& input : inputs) {
    input = is_single(input)
                ? ops::reshape(input, Dims{})
                : ops::transpose(with_rank(input, root.rank()), inverse_permutation(permutation));
  }
  return ops::transpose(rebuild(root, inputs, root.attributes()), permutation);
}

Exprs sink_through_concat(Expr root) {
  Exprs parts = root.inputs();
  // A part with one element along the axis shows no layout, so the larger parts decide among equals.
  const auto weight = [](Expr part) { return std::pair(claim_of(part), part.dims().product()); };
  const Expr leader = *std::ranges::max_element(parts, {}, weight);
  if (!leader.is(prim::kTranspose)) return {};
  const Dims permutation = permutation_of(leader);
  for (Expr& part : parts) part = ops::transpose(part, inverse_permutation(permutation));
  return ops::transpose(ops::concat(parts, permutation[root.attributes().get<int>("axis")]), permutation);
}

Exprs sink_through_reduce(Expr root, const Dims& permutation) {
  const auto axes = root.attributes().get<Dims>("axes");
  const auto reduction = root.attributes().object<Reduction>("reduction");
  const Expr kept = ops::transpose(
      ops::reduce(reduction, root.input(0).input(0), permutation.pick(axes), true), permutation);
  return root.attributes().get<bool>("keep_dims") ? kept : ops::squeeze(kept, axes);
}

Exprs sink_through_normalization(Expr root, const Dims& permutation) {
  Attributes attributes = root.attributes();
  if (root.is(prim::kSoftmax)) {
    attributes.set("axis", permutation[attributes.get<int>("axis")]);
  } else {
    Dims axes = permutation.pick(attributes.get<Dims>("axes"));
    std::ranges::sort(axes);
    if (root.node().input_count() > 1 || axes.back() - axes[0] != axes.size() - 1) return {};
    attributes.set("axes", axes);
  }
  return ops::transpose(rebuild(root, root.input(0).input(0), attributes), permutation);
}

/// The shape under which `x`, broadcast to `from`, broadcasts in the same way to `to`.
std::optional<Dims> shape_across_reshape(Expr x, const Dims& from, const Dims& to) {
  if (is_single(x)) return Dims{};
  std::optional<Layout> layout = Layout::dense(x.static_dims()).broadcast_to(from).reshaped(to);
  if (!layout) return std::nullopt;
  for (int axis = 0; axis < to.size(); ++axis) {
    if (layout->strides[axis] == 0) layout->shape[axis] = 1;
  }
  return layout->shape;
}

}  // namespace

Exprs simplify_again(Expr root) {
  const Primitive& primitive = *root.node().primitive;
  const Exprs inputs = root.inputs();
  if (root.attributes().has("results")) return {};
  const bool may_fold = std::ranges::all_of(inputs, &Expr::is_constant);
  const bool has_new_input =
      std::ranges::any_of(inputs, [&](Expr input) { return input.node().id() > root.node().id(); });
  if (!has_new_input || (!may_fold && primitive.simplify == nullptr)) return {};
  Exprs results = root.builder().apply_all(primitive, inputs, root.attributes());
  const bool is_same = results[0].is(primitive) && results[0].node().inputs() == root.node().inputs();
  return is_same ? Exprs{} : results;
}

Exprs drop_custom_gradient(Expr root) { return root.is(prim::kCustomGradient) ? root.input(0) : Exprs{}; }

Exprs reshape_before_transpose(Expr root) {
  if (!root.is(prim::kReshape) || !root.input(0).is(prim::kTranspose)) return {};
  const Expr x = root.input(0).input(0);
  const std::optional<Layout> layout =
      Layout::dense(x.static_dims()).transposed(permutation_of(root.input(0))).reshaped(root.static_dims());
  if (!layout) return {};
  // Axes of size one keep their places, and the others go in the order of their strides.
  Dims places;
  for (int axis = 0; axis < root.rank(); ++axis) {
    if (layout->shape[axis] != 1) places.push_back(axis);
  }
  Dims sorted = places;
  std::ranges::sort(sorted, [&](int64_t a, int64_t b) { return layout->strides[a] > layout->strides[b]; });
  Dims order = Dims::iota(root.rank());
  for (int i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
  return ops::transpose(ops::reshape(x, layout->shape.pick(order)), inverse_permutation(order));
}

Exprs sink_transpose(Expr root) {
  if (root.node().primitive->is_elementwise) return sink_through_elementwise(root);
  if (root.is(prim::kConcat)) return sink_through_concat(root);
  if (!root.input(0).is(prim::kTranspose)) return {};
  const Expr x = root.input(0).input(0);
  const Dims permutation = permutation_of(root.input(0));
  if (root.is(prim::kReduce)) return sink_through_reduce(root, permutation);
  if (root.is(prim::kSoftmax) || root.is(prim::kNormalize))
    return sink_through_normalization(root, permutation);
  if (!root.is(prim::kSlice) && !root.is(prim::kPad)) return {};

  const Dims inverse = inverse_permutation(permutation);
  Exprs inputs = root.inputs();
  inputs[0] = x;
  for (const int bounds : {1, 2})
    inputs[bounds] = root.builder().ints(Dims(inputs[bounds].ints()).pick(inverse));
  Attributes attributes = root.attributes();
  if (root.is(prim::kSlice)) attributes.set("steps", attributes.get<Dims>("steps").pick(inverse));
  return ops::transpose(rebuild(root, inputs, attributes), permutation);
}

Exprs sink_reshape(Expr root) {
  if (!root.node().primitive->is_elementwise) return {};
  const Expr leader = leader_of(root);
  if (!leader || !leader.is(prim::kReshape)) return {};
  // A reshape that copies would be forced on the other operands too.
  if (leader.input(0).is(prim::kTranspose)) return {};
  const Dims& shape = leader.input(0).static_dims();
  Exprs inputs = root.inputs();
  for (Expr& input : inputs) {
    const std::optional<Dims> reshaped = shape_across_reshape(input, root.static_dims(), shape);
    if (!reshaped) return {};
    input = ops::reshape(input, *reshaped);
  }
  return ops::reshape(rebuild(root, inputs, root.attributes()), root.dims());
}

}  // namespace weir::rewrites
