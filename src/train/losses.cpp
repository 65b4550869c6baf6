#include "train/losses.h"

#include <algorithm>
#include <array>

#include "ops/vocabulary.h"

namespace weir {
namespace {

using namespace ops;

/// Keeps logarithms and lengths away from zero.
constexpr double kTiny = 1e-7;

Expr itself(Expr y, Expr /*target*/, double /*parameter*/) { return y; }
Expr absolute_error(Expr y, Expr target, double /*parameter*/) { return abs(y - target); }
Expr squared_error(Expr y, Expr target, double /*parameter*/) { return square(y - target); }
Expr l2(Expr y, Expr /*target*/, double /*parameter*/) { return square(y) * 0.5; }
Expr poisson(Expr y, Expr target, double /*parameter*/) { return y - target * log(y + kTiny); }

/// The mean over all pairs in a row of the squared difference of their errors.
Expr pairwise_squared_error(Expr y, Expr target, double /*parameter*/) {
  const Expr error = y - target;
  return sum(square(error - mean(error, {-1}, true)), {-1}) *
         (2.0 / static_cast<double>(std::max<int64_t>(y.dim(-1) - 1, 1)));
}

Expr huber(Expr y, Expr target, double delta) {
  const Expr error = abs(y - target);
  const Expr near = minimum(error, like(y, delta));
  return square(near) * 0.5 + (error - near) * delta;
}

Expr hinge(Expr y, Expr target, double /*parameter*/) {
  return relu(1.0 - where(greater(target, like(y, 0)), y, -y));
}

Expr cosine_distance(Expr y, Expr target, double /*parameter*/) {
  const auto unit = [](Expr x) {
    return x * rsqrt(maximum(sum(square(x), {-1}, true), like(x, kTiny * kTiny)));
  };
  return 1.0 - sum(unit(y) * unit(target), {-1});
}

Expr log_loss(Expr y, Expr target, double /*parameter*/) {
  return -(target * log(y + kTiny) + (1.0 - target) * log((1.0 + kTiny) - y));
}

Expr weighted_cross_entropy(Expr logits, Expr target, double positive_weight) {
  return (1.0 - target) * softplus(logits) + target * softplus(-logits) * positive_weight;
}

Expr sigmoid_cross_entropy(Expr logits, Expr target, double /*parameter*/) {
  return weighted_cross_entropy(logits, target, 1);
}

Expr softmax_cross_entropy(Expr logits, Expr target, double /*parameter*/) {
  return -sum(target * log_softmax(logits, -1), {-1});
}

Expr sparse_softmax_cross_entropy(Expr logits, Expr labels, double /*parameter*/) {
  return -gather(log_softmax(logits, -1), labels, -1, labels.rank(), OutOfRange::Error);
}

constexpr auto kLosses = std::to_array<LossKind>({
    {"absolute_error", absolute_error},
    {"cosine_distance", cosine_distance},
    {"hinge", hinge},
    {"huber", huber},
    {"l2", l2, false},
    {"log", log_loss},
    {"output", itself, false},
    {"pairwise_squared_error", pairwise_squared_error},
    {"poisson", poisson},
    {"sigmoid_cross_entropy", sigmoid_cross_entropy},
    {"softmax_cross_entropy", softmax_cross_entropy},
    {"sparse_softmax_cross_entropy", sparse_softmax_cross_entropy, true, true},
    {"squared_error", squared_error},
    {"weighted_cross_entropy", weighted_cross_entropy},
});

}  // namespace

const LossKind& find_loss(std::string_view name) {
  const auto* found = std::ranges::find(kLosses, name, &LossKind::name);
  if (found != kLosses.end()) return *found;
  std::vector<std::string_view> names;
  for (const LossKind& loss : kLosses) names.push_back(loss.name);
  fail(ErrorCode::NotFound, "there is no loss '{}'; the losses are {}", name, names);
}

}  // namespace weir
