// Distributions whose parameters are tensors.
#include <algorithm>
#include <numeric>
#include <random>

#include "ops/evaluated.h"
#include "ops/philox.h"
#include "ops/random.h"
#include "ops/vocabulary.h"

namespace weir {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

const uint64_t* generator_in(const Tensor& tensor) {
  check(tensor.size() == 3, "expected a generator of type uint64[3], but got {}", tensor);
  return tensor.values<const uint64_t>().data();
}

/// Makes a block's worth of numbers at a time and hands them out last first, as TensorFlow's samplers do.
class Draws {
 public:
  explicit Draws(Philox& philox) : philox_(philox) {}

  double uniform() {
    if (remaining_ == 0) {
      for (double& number : numbers_) number = philox_.uniform<double>();
      remaining_ = numbers_.size();
    }
    return numbers_[--remaining_];
  }

 private:
  Philox& philox_;
  std::array<double, 2> numbers_{};
  size_t remaining_ = 0;
};

/// By the method of Marsaglia and Tsang (2000).
double sample_gamma(Philox& philox, double alpha) {
  if (!std::isfinite(alpha) || alpha <= 0) return alpha >= 0 ? alpha : kNan;
  Draws draws(philox);
  if (alpha == 1) return -std::log(1 - draws.uniform());
  const double centre = alpha + (alpha < 1 ? 2.0 : -1.0) / 3;
  const double spread = 1 / (3 * std::sqrt(centre));
  while (true) {
    const auto pair = philox.normal_pair<double>();
    for (const double normal : {pair[1], pair[0]}) {
      const double cube = std::pow(1 + spread * normal, 3);
      if (cube <= 0) continue;
      const double uniform = draws.uniform();
      if (uniform < 1 - 0.0331 * std::pow(normal, 4) ||
          std::log(uniform) < normal * normal / 2 + centre * (1 - cube + std::log(cube))) {
        return centre * cube * (alpha < 1 ? std::pow(draws.uniform(), 1 / alpha) : 1);
      }
    }
  }
}

/// By Hörmann's transformed rejection (1993), for a rate of ten or more.
double sample_large_poisson(Draws& draws, double rate) {
  const double b = 0.931 + 2.53 * std::sqrt(rate);
  const double a = -0.059 + 0.02483 * b;
  while (true) {
    const double u = draws.uniform() - 0.5;
    const double v = draws.uniform();
    const double margin = 0.5 - std::abs(u);
    const double count = std::floor((2 * a / margin + b) * u + rate + 0.43);
    if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return count;
    if (count < 0 || (margin < 0.013 && v > margin)) continue;
    int sign = 0;
    const double envelope = std::log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b));
    if (envelope <= count * std::log(rate) - rate - lgamma_r(count + 1, &sign)) return count;
  }
}

double sample_poisson(Philox& philox, double rate) {
  if (!std::isfinite(rate) || rate < 0) return rate > 0 ? rate : kNan;
  Draws draws(philox);
  if (rate >= 10) return sample_large_poisson(draws, rate);
  const double limit = std::exp(-rate);
  int count = 0;
  for (double product = draws.uniform(); product > limit; product *= draws.uniform()) ++count;
  return count;
}

double sample_binomial(Philox& philox, double trials, double probability) {
  constexpr double kMostTrials = 1e15;
  const bool is_valid = trials >= 0 && trials <= kMostTrials && probability >= 0 && probability <= 1;
  if (!is_valid) return kNan;
  return static_cast<double>(
      std::binomial_distribution<int64_t>(static_cast<int64_t>(trials), probability)(philox));
}

/// Calls `sampler(philox, index)` for each element of input 1, with a stretch of the stream to itself.
Tensors sample_each(std::span<Tensor> inputs, FunctionRef<double(Philox&, int64_t)> sampler) {
  const Tensor samples = Tensor::empty(DType::Float64, inputs[1].shape());
  const uint64_t* generator = generator_in(inputs[0]);
  for (int64_t index = 0; index < samples.size(); ++index) {
    Philox philox(generator, index * ops::kBlocksPerSample);
    samples.data<double>()[index] = sampler(philox, index);
  }
  return {samples};
}

Tensors draw_gamma(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  const auto alphas = inputs[1].values<const double>();
  return sample_each(inputs,
                     [&](Philox& philox, int64_t index) { return sample_gamma(philox, alphas[index]); });
}

Tensors draw_poisson(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  const auto rates = inputs[1].values<const double>();
  return sample_each(inputs,
                     [&](Philox& philox, int64_t index) { return sample_poisson(philox, rates[index]); });
}

Tensors draw_binomial(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  broadcast_together(inputs.subspan(1));
  return sample_each(inputs, [&](Philox& philox, int64_t index) {
    return sample_binomial(philox, inputs[1].data<double>()[index], inputs[2].data<double>()[index]);
  });
}

/// The running sum of the weights of `logits`. One that is not finite has no weight.
void accumulate_weights(std::span<const double> logits, std::vector<double>& totals) {
  double largest = std::numeric_limits<double>::lowest();
  for (const double logit : logits) largest = std::isfinite(logit) ? std::max(largest, logit) : largest;
  totals.clear();
  double total = 0;
  for (const double logit : logits) {
    if (std::isfinite(logit)) total += std::exp(logit - largest);
    totals.push_back(total);
  }
}

Tensors draw_categories(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  const Tensor& logits = inputs[1];
  check(logits.rank() == 2, "logits must be a matrix, but have shape {}", logits.shape());
  const auto count = only_element<int64_t>(inputs[2], "the number of samples");
  const Tensor samples = Tensor::empty(DType::Int64, {logits.shape()[0], count});
  if (samples.size() == 0) return {samples};
  check(logits.size() > 0, "there are no classes to draw from");
  Philox philox(generator_in(inputs[0]));
  std::vector<double> totals;
  for (int64_t row = 0; row < logits.shape()[0]; ++row) {
    accumulate_weights(logits.row(row).values<const double>(), totals);
    for (int64_t& sample : samples.values<int64_t>().subspan(row * count, count)) {
      sample = std::ranges::upper_bound(totals, philox.uniform<double>() * totals.back()) - totals.begin();
    }
  }
  return {samples};
}

Tensors draw_permutation(std::span<Tensor> inputs, const Attributes& /*attributes*/) {
  const Tensor result = Tensor::empty(DType::Int64, {only_element<int64_t>(inputs[1], "the count")});
  const auto order = result.values<int64_t>();
  std::iota(order.begin(), order.end(), 0);
  Philox philox(generator_in(inputs[0]));
  for (size_t index = 0; index + 1 < order.size(); ++index) {
    std::swap(order[index], order[index + philox() % (order.size() - index)]);
  }
  return {result};
}

constexpr Primitive kGamma = evaluated("random_gamma", draw_gamma);
constexpr Primitive kPoisson = evaluated("random_poisson", draw_poisson);
constexpr Primitive kBinomial = evaluated("random_binomial", draw_binomial);
constexpr Primitive kCategorical = evaluated("random_categorical", draw_categories);
constexpr Primitive kPermutation = evaluated("random_permutation", draw_permutation);

Expr wide(Expr x) { return ops::cast(x, DType::Float64); }

}  // namespace

namespace ops {

Expr random_categorical(Expr generator, Expr logits, Expr count) {
  return apply_declared(kCategorical, {generator, wide(logits), cast(count, DType::Int64)},
                        {{DType::Int64, Dims{known_dim(logits, 0), known_size(count)}}})[0];
}

Expr random_permutation(Expr generator, Expr count) {
  return apply_declared(kPermutation, {generator, cast(count, DType::Int64)},
                        {{DType::Int64, Dims{known_size(count)}}})[0];
}

Expr random_gamma(Expr generator, Expr shape_parameter) {
  return apply_declared(kGamma, {generator, wide(shape_parameter)},
                        {{DType::Float64, shape_parameter.shape()}})[0];
}

Expr random_poisson(Expr generator, Expr rate) {
  return apply_declared(kPoisson, {generator, wide(rate)}, {{DType::Float64, rate.shape()}})[0];
}

Expr random_binomial(Expr generator, Expr trials, Expr probability) {
  return apply_declared(kBinomial, {generator, wide(trials), wide(probability)},
                        {{DType::Float64, broadcast_shapes(trials.shape(), probability.shape())}})[0];
}

Expr random_normal_between(Expr generator, Expr low, Expr high) {
  // Inverts the distribution function in the lower tail, where that is precise, mirroring the range if need
  // be.
  const Expr is_mirrored = greater(low, -high);
  const Expr start = wide(where(is_mirrored, -high, low));
  const Expr end = wide(where(is_mirrored, -low, high));
  const auto share_below = [](Expr x) { return erfc(x / -std::numbers::sqrt2) / 2; };
  const Expr uniform = random_uniform(generator, shape_of(start), DType::Float64);
  const Expr share = share_below(end) - uniform * (share_below(end) - share_below(start));
  const Expr sample = where(greater(share, like(share, 0)), clip(ndtri(share), start, end), end);
  return where(is_mirrored, -sample, sample);
}

}  // namespace ops
}  // namespace weir
