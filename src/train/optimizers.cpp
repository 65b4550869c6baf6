#include "train/optimizers.h"

#include <algorithm>
#include <array>

#include "ops/vocabulary.h"

namespace weir {
namespace {

using namespace ops;

/// `x` times a float64 scalar.
Expr scaled(Expr x, Expr factor) { return x * cast(factor, x.dtype()); }

/// Moves a running mean towards `x`, and returns it.
Expr track(Expr& mean, Expr x, double decay) { return mean = mean + (x - mean) * (1 - decay); }

/// How far a running mean that started at zero has come.
Expr warmth(double decay, Expr count) { return 1.0 - power(like(count, decay), count); }

Expr sgd(const Update& u, Exprs& /*slots*/) { return scaled(u.gradient, u.rate); }

Expr momentum(const Update& u, Exprs& slots) {
  return slots[0] = slots[0] * u.beta1 + scaled(u.gradient, u.rate);
}

Expr nesterov(const Update& u, Exprs& slots) {
  return momentum(u, slots) * u.beta1 + scaled(u.gradient, u.rate);
}

Expr adagrad(const Update& u, Exprs& slots) {
  slots[0] = slots[0] + square(u.gradient);
  return scaled(u.gradient, u.rate) / sqrt(slots[0] + u.epsilon);
}

Expr rmsprop(const Update& u, Exprs& slots) {
  return scaled(u.gradient, u.rate) / sqrt(track(slots[0], square(u.gradient), u.beta2) + u.epsilon);
}

Expr adadelta(const Update& u, Exprs& slots) {
  const Expr change = u.gradient * sqrt(slots[1] + u.epsilon) /
                      sqrt(track(slots[0], square(u.gradient), u.beta2) + u.epsilon);
  track(slots[1], square(change), u.beta2);
  return scaled(change, u.rate);
}

/// Epsilon meets the second moment before its correction.
Expr adam_step(const Update& u, Expr first, Expr second) {
  return scaled(first, u.rate * sqrt(warmth(u.beta2, u.count)) / warmth(u.beta1, u.count)) /
         (sqrt(second) + u.epsilon);
}

Expr adam(const Update& u, Exprs& slots) {
  return adam_step(u, track(slots[0], u.gradient, u.beta1), track(slots[1], square(u.gradient), u.beta2));
}

Expr amsgrad(const Update& u, Exprs& slots) {
  slots[2] = maximum(slots[2], track(slots[1], square(u.gradient), u.beta2));
  return adam_step(u, track(slots[0], u.gradient, u.beta1), slots[2]);
}

Expr adabelief(const Update& u, Exprs& slots) {
  const Expr first = track(slots[0], u.gradient, u.beta1);
  return adam_step(u, first, track(slots[1], square(u.gradient - first), u.beta2));
}

Expr nadam(const Update& u, Exprs& slots) {
  const Expr ahead = track(slots[0], u.gradient, u.beta1) * u.beta1 + u.gradient * (1 - u.beta1);
  return adam_step(u, ahead, track(slots[1], square(u.gradient), u.beta2));
}

Expr adamax(const Update& u, Exprs& slots) {
  slots[1] = maximum(slots[1] * u.beta2, abs(u.gradient));
  return scaled(track(slots[0], u.gradient, u.beta1), u.rate / warmth(u.beta1, u.count)) /
         (slots[1] + u.epsilon);
}

constexpr auto kOptimizers = std::to_array<OptimizerKind>({
    {"adabelief", adabelief, 2},
    {.name = "adadelta", .step = adadelta, .slot_count = 2, .default_beta2 = 0.95},
    {.name = "adagrad", .step = adagrad, .slot_count = 1, .slot_start = 0.1},
    {"adam", adam, 2},
    {"adamax", adamax, 2},
    {.name = "adamw", .step = adam, .slot_count = 2, .default_weight_decay = 0.004},
    {"amsgrad", amsgrad, 3},
    {"momentum", momentum, 1},
    {"nadam", nadam, 2},
    {"nesterov", nesterov, 1},
    {.name = "rmsprop", .step = rmsprop, .slot_count = 1, .default_beta2 = 0.9},
    {"sgd", sgd},
});

}  // namespace

const OptimizerKind& find_optimizer(std::string_view name) {
  const auto* found = std::ranges::find(kOptimizers, name, &OptimizerKind::name);
  if (found != kOptimizers.end()) return *found;
  std::vector<std::string_view> names;
  for (const OptimizerKind& optimizer : kOptimizers) names.push_back(optimizer.name);
  fail(ErrorCode::NotFound, "there is no optimizer '{}'; the optimizers are {}", name, names);
}

}  // namespace weir
