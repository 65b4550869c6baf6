// Biases, batch normalisation and local response normalisation.

#include <array>

#include "formats/tensorflow/ops/backprop.h"
#include "formats/tensorflow/ops/families.h"
#include "formats/tensorflow/ops/image_layout.h"
#include "formats/tensorflow/ops/operands.h"
#include "ops/layers.h"

namespace weir::tensorflow {
namespace {

using namespace ops;

int channel_axis(const OpContext& op) { return has_channels_first(op) ? 1 : -1; }

Dims all_but_channels(const OpContext& op, Expr x) {
  Dims axes = Dims::iota(x.rank());
  axes.erase(x.axis(channel_axis(op)));
  return axes;
}

Exprs add_bias(OpContext& op) {
  const Expr bias = ensure_shape(op[1], Shape::of_rank(1));
  return op[0] + (has_channels_first(op) ? along_axis(bias, op[0], 1) : bias);
}

/// Gives the result, the updated running statistics, and the statistics that the gradient needs.
Exprs fused_batch_norm(OpContext& op) {
  const int axis = channel_axis(op);
  Exprs running{op[3], op[4]};
  Exprs used = running;
  if (op.attr<bool>("is_training")) {
    const Expr x = widened(op[0]);
    const Dims axes = all_but_channels(op, x);
    used[0] = mean(x, axes);
    used[1] = mean(square(x - along_axis(used[0], x, axis)), axes);
    const Expr count =
        cast(reduce(Reduction::Product, gather(shape_of(x), op.builder().ints(axes), 0), {0}), x.dtype());
    const Exprs unbiased{used[0], used[1] * (count / maximum(count - 1, like(count, 1)))};
    const auto rate = op.attr<double>("exponential_avg_factor");
    for (size_t index = 0; index < running.size(); ++index) {
      running[index] = rate == 1 ? unbiased[index] : running[index] * (1 - rate) + unbiased[index] * rate;
    }
  }
  const Expr y = batch_norm(op[0], op[1], op[2], used[0], used[1], op.attr<double>("epsilon"), axis);
  return Exprs{y, running[0], running[1], used[0], used[1], like(op[1], 0)}.sub(0, op.output_count());
}

Exprs fused_batch_norm_gradient(OpContext& op) {
  const Expr dy = widened(op[0]);
  const Dims axes = all_but_channels(op, dy);
  const auto per_channel = [&](Expr vector) { return along_axis(vector, dy, channel_axis(op)); };
  const auto forward = [&](const Exprs& in) {
    Expr center = op[3];
    Expr variance = op[4];
    if (op.attr<bool>("is_training")) {
      center = as_saved(mean(in[0], axes), op[3]);
      variance = as_saved(mean(square(in[0] - per_channel(op[3])), axes), op[4]);
    }
    const Expr normalized =
        (in[0] - per_channel(center)) * per_channel(rsqrt(variance + op.attr<double>("epsilon")));
    return Exprs{normalized * per_channel(in[1]) + per_channel(in[2])};
  };
  const Exprs gradients = pull_back({widened(op[1]), op[2], full_like(op[2], 0)}, forward, dy);
  const Expr unused = zeros(dy.dtype(), op.builder().ints({0}));
  return {cast(gradients[0], op[0].dtype()), gradients[1], gradients[2], unused, unused};
}

Exprs global_batch_norm(OpContext& op) {
  const Expr scale = op.attr<bool>("scale_after_normalization") ? op[4] : like(op[4], 1);
  return batch_norm(op[0], scale, op[3], op[1], op[2], op.attr<double>("variance_epsilon"), -1);
}

Expr normalize_locally(const OpContext& op, Expr x) {
  const auto radius = op.attr<int64_t>("depth_radius");
  return cast(local_response_norm(widened(x), {-1}, radius, radius, op.attr<double>("bias"),
                                  op.attr<double>("alpha"), op.attr<double>("beta")),
              x.dtype());
}

Exprs local_normalization_gradient(OpContext& op) {
  return backprop(op[1], [&](Expr x) { return normalize_locally(op, x); }, op[0]);
}

constexpr auto kOps = std::to_array<OpDef>({
    {"BiasAdd(value: T, bias: T) -> (output: T) {T: type, data_format: string = 'NHWC'}", add_bias},
    {"BiasAddV1(value: T, bias: T) -> (output: T) {T: type}", add_bias},
    {"BiasAddGrad(out_backprop: T) -> (output: T) {T: type, data_format: string = 'NHWC'}",
     [](OpContext& op) -> Exprs { return sum(op[0], all_but_channels(op, op[0])); }},
    {"FusedBatchNorm(x: T, scale: T, offset: T, mean: T, variance: T) -> (y: T, batch_mean: T, "
     "batch_variance: T, reserve_space_1: T, reserve_space_2: T) {T: type, epsilon: float = 0.0001, "
     "exponential_avg_factor: float = 1.0, data_format: string = 'NHWC', is_training: bool = true}",
     fused_batch_norm},
    {"FusedBatchNormV2(x: T, scale: U, offset: U, mean: U, variance: U) -> (y: T, batch_mean: U, "
     "batch_variance: U, reserve_space_1: U, reserve_space_2: U) {T: type, U: type, "
     "epsilon: float = 0.0001, exponential_avg_factor: float = 1.0, data_format: string = 'NHWC', "
     "is_training: bool = true}",
     fused_batch_norm},
    {"FusedBatchNormV3(x: T, scale: U, offset: U, mean: U, variance: U) -> (y: T, batch_mean: U, "
     "batch_variance: U, reserve_space_1: U, reserve_space_2: U, reserve_space_3: U) {T: type, U: type, "
     "epsilon: float = 0.0001, exponential_avg_factor: float = 1.0, data_format: string = 'NHWC', "
     "is_training: bool = true}",
     fused_batch_norm},
    {"FusedBatchNormGrad(y_backprop: T, x: T, scale: T, reserve_space_1: T, reserve_space_2: T) "
     "-> (x_backprop: T, scale_backprop: T, offset_backprop: T, reserve_space_3: T, reserve_space_4: T) "
     "{T: type, epsilon: float = 0.0001, data_format: string = 'NHWC', is_training: bool = true}",
     fused_batch_norm_gradient},
    {"FusedBatchNormGradV2(y_backprop: T, x: T, scale: float32, reserve_space_1: U, reserve_space_2: U) "
     "-> (x_backprop: T, scale_backprop: U, offset_backprop: U, reserve_space_3: U, reserve_space_4: U) "
     "{T: type, U: type, epsilon: float = 0.0001, data_format: string = 'NHWC', is_training: bool = true}",
     fused_batch_norm_gradient},
    {"FusedBatchNormGradV3(y_backprop: T, x: T, scale: float32, reserve_space_1: U, reserve_space_2: U, "
     "reserve_space_3: U) -> (x_backprop: T, scale_backprop: U, offset_backprop: U, reserve_space_4: U, "
     "reserve_space_5: U) {T: type, U: type, epsilon: float = 0.0001, data_format: string = 'NHWC', "
     "is_training: bool = true}",
     fused_batch_norm_gradient},
    {"BatchNormWithGlobalNormalization(t: T, m: T, v: T, beta: T, gamma: T) -> (result: T) {T: type, "
     "variance_epsilon: float, scale_after_normalization: bool}",
     global_batch_norm},
    {"LRN(input: T) -> (output: T) {depth_radius: int = 5, bias: float = 1.0, alpha: float = 1.0, "
     "beta: float = 0.5, T: type = float32}",
     [](OpContext& op) -> Exprs { return normalize_locally(op, op[0]); }},
    {"LRNGrad(input_grads: T, input_image: T, output_image: T) -> (output: T) {depth_radius: int = 5, bias: "
     "float = 1, alpha: float = 1, beta: float = 0.5, T: type = float32}",
     local_normalization_gradient},
});

}  // namespace

std::span<const OpDef> normalization_ops() { return kOps; }

}  // namespace weir::tensorflow
