#include "ops/elementwise.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <random>

#include "ops/convolution.h"
#include "ops/movement.h"
#include "ops/products.h"
#include "ops/reduction.h"
#include "transform/rewritten.h"

namespace weir {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::Not;
using namespace ops;  // NOLINT(google-build-using-namespace)

using Unary = std::function<Expr(Expr)>;

std::vector<std::string> kernels_of(const Unary& function, const Dims& shape = {5, 5, 5},
                                    double tolerance = 2e-6) {
  return rewritten({shape}, [&](const Exprs& inputs) { return function(inputs[0]); }, tolerance);
}

Expr weights(Expr x, const Dims& shape, int seed = 7) {
  return x.builder().constant(random_tensor(shape, seed));
}
Expr relu6(Expr x) { return clip(x, like(x, 0), like(x, 6)); }

TEST(Activations, EachSpellingBecomesOneOp) {
  const std::vector<Unary> spellings = {
      relu,
      relu6,
      [](Expr x) { return minimum(like(x, -1), relu(x)); },
      [](Expr x) { return leaky_relu(x, like(x, 1.5)); },
      [](Expr x) { return maximum(x * 0.2, x); },
      [](Expr x) { return elu(x, 0.7); },
      [](Expr x) { return where(less(x, like(x, 0)), exp(x) - 1.0, x); },
      [](Expr x) { return hard_sigmoid(x, 0.2, 0.5); },
      [](Expr x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); },
      [](Expr x) { return x * relu6(x + 3.0) / 6.0; },
      [](Expr x) { return sigmoid(1.702 * x) * x; },
      [](Expr x) { return gelu(x, false); },
      [](Expr x) { return gelu(x, true); },
      [](Expr x) { return x * (erf(x / std::numbers::sqrt2) + 1.0) * 0.5; },
      [](Expr x) { return x * (0.5 * (1.0 + tanh(0.7978845608 * (x + 0.044715 * power(x, like(x, 3)))))); },
      [](Expr x) { return x * 0.5 * (1.0 + tanh(0.79788456 * x * (1.0 + 0.044715 * x * x))); }};
  for (size_t i = 0; i < spellings.size(); ++i)
    EXPECT_THAT(kernels_of(spellings[i]), ElementsAre("activate")) << i;
  EXPECT_THAT(kernels_of([](Expr x) { return leaky_relu(x, weights(x, {5})); }), ElementsAre("leaky_relu"));
}

TEST(Activations, NearMissesKeepTheirOwnResults) {
  const std::vector<Unary> others = {[](Expr x) { return maximum(x * 1.5, x); },
                                     [](Expr x) { return x * sigmoid(x + 0.1); },
                                     [](Expr x) { return x * relu6(x + 3.0) / 5.0; },
                                     [](Expr x) { return x * (erf(x * 0.707) + 1.0) * 0.5; }};
  for (const Unary& other : others) EXPECT_THAT(kernels_of(other), ElementsAre("fused_elementwise"));
}

Expr variance(Expr x, const Dims& axes) { return mean(square(x - mean(x, axes, true)), axes, true); }

TEST(Normalizations, EachSpellingBecomesOneOp) {
  const std::vector<Unary> spellings = {
      [](Expr x) {
        return (x - mean(x, {1, 2}, true)) / sqrt(relu(variance(x, {1, 2}) + 0.1)) * weights(x, {5});
      },
      [](Expr x) {
        const Expr scale = rsqrt(variance(x, {2}) + 0.1) * weights(x, {5});
        return x * scale + (weights(x, {5}, 8) - mean(x, {2}, true) * scale);
      },
      [](Expr x) {
        const Expr scale = rsqrt(variance(x, {2}) + 0.1) * weights(x, {5});
        return x * scale + (-mean(x, {2}, true) * scale + weights(x, {5}, 8));
      },
      [](Expr x) {
        const Expr average = sum(x, {1}) * 0.2;
        const Expr spread = relu(sum(x * x, {1}) * 0.2 - average * average);
        return (x - expand_dims(average, {1})) *
               (1.0 / sqrt(expand_dims(spread, {1}) + 0.1) * weights(x, {5, 1}));
      },
      [](Expr x) { return weights(x, {5}) * (x * rsqrt(mean(x * x, {2}, true) + 0.1)); }};
  for (size_t i = 0; i < spellings.size(); ++i)
    EXPECT_THAT(kernels_of(spellings[i]), ElementsAre("normalize")) << i;
}

TEST(Normalizations, StatisticsOfOtherGroupsAreLeftAlone) {
  const std::vector<Unary> others = {
      [](Expr x) { return x * rsqrt(mean(x * x, {2}) + 0.1); },
      [](Expr x) { return x * rsqrt(sum(x * x, {2}, true) * 0.25 + 0.1); },
      [](Expr x) { return (x - mean(x, {1}, true)) / sqrt(variance(x, {2}) + 0.1); }};
  for (const Unary& other : others) EXPECT_THAT(kernels_of(other), Not(Contains("normalize")));
}

TEST(Normalizations, AreRecognizedAfterTransposesAndReshapes) {
  const std::vector<Unary> views = {[](Expr x) { return reshape(x, Dims{5, 25, 1}); },
                                    [](Expr x) { return transpose(x, {2, 0, 1}); },
                                    [](Expr x) { return transpose(x, {1, 0, 2}); }};
  for (const Unary& view : views) {
    const auto both = [&](Expr input) {
      const Expr x = view(input);
      return softmax((x - mean(x, {1, 2}, true)) * rsqrt(variance(x, {1, 2}) + 0.1), 1);
    };
    EXPECT_THAT(kernels_of(both), ElementsAre("normalize", "softmax"));
  }
}

TEST(Normalizations, SoftmaxIsRecognized) {
  const auto spelled = [](Expr x) {
    const Expr powers = exp(x - broadcast_to(reduce(Reduction::Max, x, {1}, true), x.dims()));
    return powers / expand_dims(sum(powers, {1}), {1});
  };
  EXPECT_THAT(kernels_of(spelled), ElementsAre("softmax"));
}

TEST(Attention, EachScaleAndMaskJoinsOneKernel) {
  const std::vector<std::function<Expr(Expr, Expr)>> scorings = {
      [](Expr scores, Expr /*mask*/) { return scores; },
      [](Expr scores, Expr mask) { return mask + scores / 3.0; },
      [](Expr scores, Expr mask) { return where(less(mask, like(mask, 2)), scores * 0.5, like(mask, -1e9)); },
      [](Expr scores, Expr mask) { return where(less(mask, like(mask, 0)), like(mask, -4), scores); }};
  // Queries, keys, values and mask: plain, in several blocks, with shared keys, and with a mask that adds
  // rows.
  const std::vector<std::vector<Dims>> cases = {{{2, 3, 5, 4}, {2, 3, 7, 4}, {2, 3, 7, 6}, {2, 1, 1, 7}},
                                                {{2, 100, 8}, {2, 301, 8}, {2, 301, 3}, {100, 301}},
                                                {{2, 4, 1, 8}, {2, 1, 9, 8}, {2, 1, 9, 8}, {4, 1, 9}},
                                                {{1, 4}, {6, 4}, {2, 6, 5}, {3, 1}}};
  for (const auto& scoring : scorings) {
    const auto attend = [&](const Exprs& in) {
      return matmul(softmax(scoring(matmul(in[0] * 0.5, matrix_transpose(in[1] * 0.25)), in[3]), -1), in[2]);
    };
    for (const std::vector<Dims>& shapes : cases) {
      EXPECT_THAT(rewritten(shapes, attend), AllOf(Contains("attention"), Not(Contains("multiply"))));
    }
  }
}

TEST(ComplexArithmetic, PolarFormIsOneKernelOnReals) {
  const auto polar = [](const Exprs& inputs) {
    const Expr i = complex(like(inputs[0], 0), like(inputs[0], 1));
    const Expr z = cast(inputs[0], DType::Complex64) * exp(i * cast(inputs[1], DType::Complex64));
    return abs(conj(z) * z - square(z) + i);
  };
  EXPECT_THAT(rewritten({{40}, {40}}, polar, 1e-5), ElementsAre("fused_elementwise"));
}

TEST(Chains, RandomGraphsKeepTheirResults) {
  for (int seed = 0; seed < 30; ++seed) {
    const auto build = [&](Exprs values) {
      std::mt19937 random(seed);
      const auto pick = [&] {
        return values[values.size() - 1 - random() % std::min<size_t>(values.size(), 5)];
      };
      for (int step = 0; step < 6 * seed; ++step) {
        const Expr a = pick();
        const Expr b = pick();
        const Expr c = random() % 2 == 0 ? pick() : weights(a, {7}, step);
        const Exprs choices = {tanh(a * b + c) * 0.5, maximum(a, c), where(less(a, b), a, b) * 0.5,
                               abs(a) - 1.0};
        values.push_back(choices[random() % choices.size()]);
      }
      return Exprs{values.back(), values[values.size() / 2]};
    };
    EXPECT_LE(rewritten({{3, 7}, {3, 1}, {}}, build, 1e-5).size(), 6 * seed);
  }
}

TEST(Chains, LengthOfPairsIsOneKernel) {
  EXPECT_THAT(kernels_of([](Expr x) { return sqrt(sum(x * x, {-1})); }, {9, 2}),
              ElementsAre("fused_elementwise"));
}

/// `[128, 130]`: the cosines and then the sines under a Hann window, with `error` added to one weight.
Expr fourier_basis(Expr x, double sine_sign, float error) {
  const Tensor basis = Tensor::empty(DType::Float32, {128, 130});
  float* weight = basis.data<float>();
  for (int time = 0; time < 128; ++time) {
    const double angle = std::numbers::pi * time / 64;
    for (int column = 0; column < 130; ++column) {
      const double wave =
          column < 65 ? std::cos(angle * column) : sine_sign * std::sin(angle * (column - 65));
      *weight++ = static_cast<float>(wave * (1 - std::cos(angle)) / 2);
    }
  }
  basis.data<float>()[9000] += error;
  return x.builder().constant(basis);
}

TEST(FourierBasis, BecomesATransformOnlyIfExact) {
  for (const double sign : {1, -1}) {
    const auto convolve = [&](Expr x) {
      return conv(x, reshape(fourier_basis(x, sign, 0), {128, 1, 130}),
                  {.strides = {50}, .before = {7}, .after = {9}});
    };
    EXPECT_THAT(kernels_of(convolve, {2, 300, 1}, 3e-5), Contains("fourier"));
    const auto sines = [&](Expr x) { return matmul(x, slice(fourier_basis(x, sign, 0), 1, 65, 130)); };
    EXPECT_THAT(kernels_of(sines, {3, 128}, 3e-5), Contains("fourier"));
  }
  const auto trained = [](Expr x) { return matmul(x, fourier_basis(x, 1, 1e-5F)); };
  EXPECT_THAT(kernels_of(trained, {3, 128}), Not(Contains("fourier")));
}

}  // namespace
}  // namespace weir
