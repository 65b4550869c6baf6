// Folds the neighbours of a product or convolution into it.

#include <algorithm>

#include "ops/elementwise.h"
#include "ops/elementwise_primitives.h"
#include "ops/movement.h"
#include "ops/products.h"
#include "transform/rewrites/dense.h"
#include "transform/rewrites/linear.h"

namespace weir::rewrites {
namespace {

using Op = ElementOp;

/// Copying larger weights costs more at load than one call less saves.
constexpr int64_t kLargestMergedWeights = 1 << 15;

/// The input of `y`, if that is a reshape that keeps the rows and nothing else uses its input. Otherwise `y`.
Expr before_sole_reshape(Expr y) {
  if (!y.is(prim::kReshape) || !y.shape().is_static() || y.rank() == 0) return y;
  const Expr x = y.input(0);
  return x.has_one_use() && x.rank() > 0 && x.dims().back() == y.dims().back() ? x : y;
}

/// What computes `y` for one user alone, with no activation yet.
struct Producer {
  Linear linear;
  Expr result;
  Expr seen_as;

  static std::optional<Producer> of(Expr y) {
    if (!y.has_one_use()) return std::nullopt;
    const Expr result = before_sole_reshape(y);
    std::optional<Linear> linear = Linear::of(result);
    if (!linear || linear->has_activation()) return std::nullopt;
    return Producer{*std::move(linear), result, y};
  }

  Expr build() const {
    return result == seen_as ? linear.build() : ops::reshape(linear.build(), seen_as.static_dims());
  }
};

bool is_f32_arithmetic(Expr x) {
  return (is(x, Op::Add) || is(x, Op::Subtract) || is(x, Op::Multiply) || is(x, Op::Divide)) &&
         x.dtype() == DType::Float32;
}

/// `scale * x + offset`, with a vector for each. Either may be null.
struct ColumnAffine {
  Expr scale;
  Expr offset;

  /// The function of operand `side` that the arithmetic `y` is.
  static std::optional<ColumnAffine> of(Expr y, int side) {
    const Expr x = y.input(side);
    const Expr other = y.input(1 - side);
    if (!other.is_constant() || x.rank() == 0 || !keeps_shape(x, other)) return std::nullopt;
    const Expr constant = column_constant(other, x.dim(-1));
    if (!constant || (is(y, Op::Divide) && side == 1)) return std::nullopt;
    if (is(y, Op::Add)) return ColumnAffine{.offset = constant};
    if (is(y, Op::Subtract)) {
      return side == 0 ? ColumnAffine{.offset = -constant} : ColumnAffine{like(x, -1), constant};
    }
    const Expr scale = is(y, Op::Divide) ? 1.0 / constant : constant;
    return is_finite_constant(scale) ? std::optional(ColumnAffine{.scale = scale}) : std::nullopt;
  }
};

bool can_merge(const Linear& linear) {
  if (linear.addend || !linear.weights.is_constant() || (linear.bias && !linear.bias.is_constant()))
    return false;
  if (linear.weights.constant().size() > kLargestMergedWeights) return false;
  return linear.is_convolution() ? linear.attributes.get<int64_t>("groups") == 1 : linear.weights.rank() == 2;
}

bool are_siblings(const Linear& a, const Linear& b) {
  const int rank = a.weights.rank();
  return a.primitive == b.primitive && a.attributes == b.attributes && a.activation == b.activation &&
         can_merge(b) && a.weights.dims().sub(0, rank - 1) == b.weights.dims().sub(0, rank - 1);
}

}  // namespace

Exprs fuse_column_constant(Expr root) {
  if (!is_f32_arithmetic(root)) return {};
  for (const int side : {0, 1}) {
    std::optional<Producer> producer = Producer::of(root.input(side));
    const std::optional<ColumnAffine> affine = producer ? ColumnAffine::of(root, side) : std::nullopt;
    if (!affine) continue;
    Linear& linear = producer->linear;
    if (linear.bias && !linear.bias.is_constant()) continue;
    if (affine->scale) {
      if (linear.addend || !linear.weights.is_constant()) continue;
      linear.weights = linear.weights * affine->scale;
      if (linear.bias) linear.bias = linear.bias * affine->scale;
    }
    if (affine->offset) linear.bias = linear.bias ? linear.bias + affine->offset : affine->offset;
    return producer->build();
  }
  return {};
}

Exprs fuse_input_scale(Expr root) {
  std::optional<Linear> linear = Linear::of(root);
  if (!linear || !linear->weights.is_constant() || !linear->x.has_one_use()) return {};
  const Expr scaled = before_sole_reshape(linear->x);
  if (!is_f32_arithmetic(scaled)) return {};
  if (linear->is_convolution() && linear->attributes.get<int64_t>("groups") != 1) return {};
  // For a few rows, scaling them at each step is cheaper than a second copy of the weights.
  if (scaled.shape().is_static() && scaled.dims().product() < linear->weights.constant().size() / 8)
    return {};
  for (const int side : {0, 1}) {
    const std::optional<ColumnAffine> affine = ColumnAffine::of(scaled, side);
    // An offset moved past the sum could cancel digits that the input kept, so only scales move.
    if (!affine || affine->offset) continue;
    linear->weights = linear->weights * ops::expand_dims(affine->scale, {1});
    linear->x = scaled == linear->x ? scaled.input(side) : ops::reshape(scaled.input(side), linear->x.dims());
    return linear->build();
  }
  return {};
}

Exprs fuse_addend(Expr root) {
  if (!is(root, Op::Add)) return {};
  // The later of two products takes the other's result, which keeps their order.
  const int later = root.input(0).node().id() > root.input(1).node().id() ? 0 : 1;
  for (const int side : {later, 1 - later}) {
    std::optional<Producer> producer = Producer::of(root.input(side));
    if (!producer || producer->linear.addend) continue;
    const Expr y = root.input(side);
    const Expr other = root.input(1 - side);
    if (other.rank() == 0 || other.dims().back() != y.dim(-1) || !keeps_shape(y, other)) continue;
    if (producer->result != y && other.shape() != y.shape()) continue;
    producer->linear.addend =
        producer->result == y ? other : ops::reshape(other, producer->result.static_dims());
    return producer->build();
  }
  return {};
}

Exprs fuse_activation(Expr root) {
  const std::optional<Activation> activation = activation_of(root);
  std::optional<Producer> producer = activation ? Producer::of(root.input(0)) : std::nullopt;
  if (!producer) return {};
  producer->linear.activation = *activation;
  return producer->build();
}

Exprs merge_linear_siblings(Expr root) {
  std::optional<Linear> merged = Linear::of(root);
  if (!merged || merged->x.has_one_use() || !can_merge(*merged)) return {};
  Exprs members;
  Exprs weights;
  Exprs biases;
  bool has_bias = false;
  for (const Use& use : std::vector<Use>(merged->x.value().uses())) {
    if (use.index != 0 || use.node->primitive != merged->primitive || !use.node->is_used()) continue;
    const Expr member(root.builder(), use.node->output());
    const std::optional<Linear> sibling = Linear::of(member);
    if (!sibling || !are_siblings(*merged, *sibling)) continue;
    members.push_back(member);
    weights.push_back(sibling->weights);
    biases.push_back(sibling->bias ? sibling->bias
                                   : ops::broadcast_to(like(root, 0), Dims{sibling->columns()}));
    has_bias = has_bias || sibling->bias;
  }
  if (members.size() < 2) return {};
  merged->weights = ops::concat(weights, -1);
  if (has_bias) merged->bias = ops::concat(biases, 0);
  const Expr all = merged->build();
  Expr replacement;
  int64_t column = 0;
  for (const Expr member : members) {
    const Expr part = ops::slice(all, -1, column, column + member.dim(-1));
    column += member.dim(-1);
    if (member == root) {
      replacement = part;
    } else {
      Graph::replace_uses(member.value(), part.value());
    }
  }
  return replacement;
}

}  // namespace weir::rewrites
