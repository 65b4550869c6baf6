#include <array>

#include "formats/onnx/ops/arguments.h"

namespace weir::onnx {
namespace {

/// Half-precision statistics are kept in the type that "stash_type" names.
Expr stashed(const OpContext& op, Expr x) {
  return is_half(x.dtype()) ? cast(x, type_attribute(op, "stash_type")) : x;
}

Expr variance_of(Expr x, const Dims& axes, bool keep_dims) {
  return mean(square(x - mean(x, axes, true)), axes, keep_dims);
}

Exprs lower_batch_norm(OpContext& op) {
  const Expr x = op[0];
  const auto epsilon = op.attr<double>("epsilon");
  const bool is_training = op.version() >= 14 ? op.attr<bool>("training_mode") : op.output_count() > 1;
  if (!op.attr<bool>("spatial")) {
    if (is_training) unsupported("training with spatial = 0");
    const Expr y = batch_norm(merge_axes(x, 1, x.rank()), flattened(op[1]), flattened(op[2]),
                              flattened(op[3]), flattened(op[4]), epsilon, 1);
    return reshape(y, shape_of(x));
  }
  // A vector is a batch of one channel.
  if (!is_training) return batch_norm(x, op[1], op[2], op[3], op[4], epsilon, x.rank() == 1 ? 0 : 1);

  Dims axes = axes_from(x, 2);
  axes.insert(0, 0);
  const Expr batch_mean = mean(widened(x), axes);
  const Expr batch_variance = variance_of(widened(x), axes, false);
  const auto running = [&](Expr old_value, Expr new_value) {
    const auto momentum = op.attr<double>("momentum");
    return old_value * momentum + cast(new_value, old_value.dtype()) * (1 - momentum);
  };
  return {batch_norm(x, op[1], op[2], batch_mean, batch_variance, epsilon, 1), running(op[3], batch_mean),
          running(op[4], batch_variance), cast(batch_mean, x.dtype()), cast(batch_variance, x.dtype())};
}

Exprs lower_instance_norm(OpContext& op) {
  const Expr y = normalize(op[0], axes_from(op[0], 2), op.attr<double>("epsilon"));
  return y * along_axis(op[1], y, 1) + along_axis(op[2], y, 1);
}

Exprs lower_group_norm(OpContext& op) {
  const auto groups = op.attr<int64_t>("num_groups");
  const Expr y = cast(group_norm(stashed(op, op[0]), groups, op.attr<double>("epsilon")), op[0].dtype());
  const auto affine = [&](Expr x) { return x * along_axis(op[1], x, 1) + along_axis(op[2], x, 1); };
  // Opset 21 went from a scale for each group to one for each channel.
  return op.version() >= 21 ? affine(y) : merge_axes(affine(split_axis(y, 1, groups, -1)), 1, 3);
}

Exprs lower_layer_norm(OpContext& op) {
  const Expr x = stashed(op, op[0]);
  const Dims axes = axes_from(x, x.axis(op.attr<int64_t>("axis")));
  const auto epsilon = op.attr<double>("epsilon");
  Expr y = cast(normalize(x, axes, epsilon), op[0].dtype()) * op[1];
  if (op[2]) y = y + op[2];
  if (op.output_count() < 2) return y;
  const DType stash = type_attribute(op, "stash_type");
  return {y, cast(mean(x, axes, true), stash), cast(rsqrt(variance_of(x, axes, true) + epsilon), stash)};
}

Exprs lower_rms_norm(OpContext& op) {
  const Expr x = stashed(op, op[0]);
  const Expr power = mean(square(x), axes_from(x, x.axis(op.attr<int64_t>("axis"))), true);
  return cast(x * rsqrt(power + op.attr<double>("epsilon")), op[1].dtype()) * op[1];
}

Exprs lower_lp_norm(OpContext& op) {
  const Expr x = widened(op[0]);
  const auto p = op.attr<int64_t>("p");
  if (p != 1 && p != 2) unsupported("p = {}", p);
  const Dims axes{op.attr<int64_t>("axis")};
  const Expr norm = p == 1 ? sum(ops::abs(x), axes, true) : ops::sqrt(sum(square(x), axes, true));
  return cast(where(equal(norm, like(x, 0)), like(x, 0), x / norm), op[0].dtype());
}

Exprs lower_mean_variance_norm(OpContext& op) {
  constexpr double kEpsilon = 1e-9;
  const Expr x = widened(op[0]);
  const auto axes = op.attr<Dims>("axes");
  return cast((x - mean(x, axes, true)) / (ops::sqrt(variance_of(x, axes, true)) + kEpsilon), op[0].dtype());
}

Exprs lower_lrn(OpContext& op) {
  const auto size = op.attr<int64_t>("size");
  check(size > 0, "size must be positive, but is {}", size);
  const double alpha = op.attr<double>("alpha") / static_cast<double>(size);
  const Expr y = local_response_norm(widened(op[0]), {1}, (size - 1) / 2, size / 2, op.attr<double>("bias"),
                                     alpha, op.attr<double>("beta"));
  return cast(y, op[0].dtype());
}

constexpr auto kOps = std::to_array<OpDef>({
    {"BatchNormalization(X: T, scale, B, input_mean: U, input_var) "
     "-> (Y: T, running_mean?: U, running_var?: U, saved_mean?: T, saved_var?: T) "
     "{epsilon: float = 1e-5, momentum: float = 0.9, training_mode: int = 0, spatial: int = 1}",
     lower_batch_norm},
    {"InstanceNormalization(input: T, scale, B) -> (output: T) {epsilon: float = 1e-5}", lower_instance_norm},
    {"GroupNormalization(X: T, scale, bias) -> (Y: T) {num_groups: int, epsilon: float = 1e-5, stash_type: "
     "int = 1}",
     lower_group_norm},
    {"LayerNormalization(X: T, Scale, B?) -> (Y: T, Mean?, InvStdDev?) "
     "{axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1}",
     lower_layer_norm},
    {"RMSNormalization(X, scale: T) -> (Y: T) {axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1}",
     lower_rms_norm},
    {"LpNormalization(input: T) -> (output: T) {axis: int = -1, p: int = 2}", lower_lp_norm},
    {"MeanVarianceNormalization(X: T) -> (Y: T) {axes: list(int) = [0, 2, 3]}", lower_mean_variance_norm},
    {"LRN(X: T) -> (Y: T) {size: int, alpha: float = 0.0001, beta: float = 0.75, bias: float = 1}",
     lower_lrn},
});

}  // namespace

std::span<const OpDef> normalization_ops() { return kOps; }

}  // namespace weir::onnx
