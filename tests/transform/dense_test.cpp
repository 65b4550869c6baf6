#include <gmock/gmock.h>

#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/products.h"
#include "ops/recurrent.h"
#include "transform/rewritten.h"

namespace weir {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Not;
using namespace ops;  // NOLINT(google-build-using-namespace)

constexpr double kTolerance = 2e-5;

std::vector<std::string> kernels_of(const Dims& shape, const std::function<Exprs(Expr)>& function) {
  return rewritten({shape}, [&](const Exprs& inputs) { return function(inputs[0]); }, kTolerance);
}

Expr weights(Expr x, const Dims& shape, int seed = 7) {
  return x.builder().constant(random_tensor(shape, seed)) * 0.1;
}

Expr dense(Expr x, int64_t columns, int seed = 7) {
  return matmul(x, weights(x, {x.dim(-1), columns}, seed));
}

Expr convolve(Expr x, const Window& window = {}, int64_t groups = 1) {
  return conv(x, weights(x, {3, 2, x.dim(-1) / groups, 6}), window, groups);
}

TEST(Products, TakeBiasScaleResidualAndActivation) {
  EXPECT_THAT(kernels_of({5, 6},
                         [](Expr x) {
                           const Expr scaled =
                               (dense(x, 6) - weights(x, {6}, 1)) / (weights(x, {6}, 2) + 1.0);
                           return relu(x + (2.0 - scaled * weights(x, {1, 6}, 3)));
                         }),
              ElementsAre("matmul"));
  EXPECT_THAT(kernels_of({2, 3, 4},
                         [](Expr x) {
                           const Expr y = reshape(dense(reshape(x, Dims{6, 4}) * 3.0, 5), Dims{2, 3, 5});
                           return gelu(y + weights(x, {5}), false);
                         }),
              ElementsAre("matmul"));
}

TEST(Products, LeaveAloneWhatDoesNotCommute) {
  EXPECT_EQ(kernels_of({5, 6}, [](Expr x) { return relu(dense(x, 6)) * -2.0 + 1.0; }).size(), 2);
  EXPECT_EQ(kernels_of({6, 6}, [](Expr x) { return dense(x, 6) * weights(x, {6, 1}); }).size(), 2);
  EXPECT_EQ(kernels_of({6, 6}, [](Expr x) { return (dense(x, 6) + x) * 2.0; }).size(), 2);
  EXPECT_EQ(kernels_of({1, 6}, [](Expr x) { return dense(x, 6) + weights(x, {4, 6}); }).size(), 2);
}

TEST(Products, OfOneInputMerge) {
  EXPECT_THAT(kernels_of({3, 8},
                         [](Expr x) {
                           return Exprs{dense(x, 4, 1) + weights(x, {4}), dense(x, 5, 2),
                                        tanh(dense(x, 3, 3))};
                         }),
              ElementsAre("matmul", "matmul"));
}

TEST(Products, WithWeightsOnTheLeftKeepTheirResults) {
  EXPECT_THAT(kernels_of({2, 7, 3}, [](Expr x) { return matmul(weights(x, {20, 7}), x); }),
              ElementsAre("matmul"));
}

TEST(Products, OfOneHotRowsAreGathers) {
  // The indices run from -9 to 9, so some match no column.
  EXPECT_THAT(kernels_of({4, 10},
                         [](Expr x) {
                           const Expr hot = one_hot(cast(x * 3.0, DType::Int32), x.builder().index(6), -1);
                           return dense(cast(hot, DType::Float32), 5);
                         }),
              Not(Contains("matmul")));
}

TEST(Convolutions, TakePaddingSlicesAndBatchNormalisation) {
  for (const int64_t groups : {1, 2}) {
    for (const Padding padding : {Padding::Explicit, Padding::SameUpper, Padding::SameLower}) {
      EXPECT_THAT(kernels_of({2, 9, 8, 4},
                             [&](Expr x) {
                               const Expr padded = pad(x, Dims{0, 2, 0, 0}, Dims{0, 1, 3, 0});
                               const Expr y = convolve(padded, {{2, 1}, {1, 2}, padding}, groups);
                               const Expr part = slice(slice(y, 1, 1, 4), 2, 2, kPastEnd, 2);
                               return relu(part * weights(x, {6}, 1) + weights(x, {6}, 2));
                             }),
                  ElementsAre("conv"));
    }
  }
  EXPECT_THAT(
      kernels_of({2, 5, 5, 3}, [](Expr x) { return slice(slice(convolve(x), 3, 5, 0, -2), 0, 1, 2); }),
      ElementsAre("conv"));
}

TEST(Convolutions, KeepOtherPaddingApart) {
  const Window window{.before = {1, 1}, .after = {1, 1}};
  const Dims amounts{0, 1, 1, 0};
  const std::vector<std::function<Expr(Expr)>> pads = {
      [&](Expr x) { return pad(x, amounts, amounts, PadMode::Reflect); },
      [&](Expr x) { return pad(x, amounts, amounts, PadMode::Constant, like(x, 1)); },
      [&](Expr x) { return pad(x, Dims{0, -1, 2, 0}, amounts); }};
  for (const auto& padded : pads) {
    EXPECT_THAT(kernels_of({1, 5, 5, 3}, [&](Expr x) { return convolve(padded(x), window); }),
                Contains("conv"));
  }
}

TEST(Convolutions, PointwiseAndTransposedTakeSimplerForms) {
  EXPECT_THAT(
      kernels_of({1, 4, 5, 3}, [](Expr x) { return conv_transpose(x, weights(x, {1, 1, 7, 3}), {}); }),
      ElementsAre("matmul"));
  EXPECT_THAT(kernels_of({1, 6, 5, 4},
                         [](Expr x) {
                           const Window window{.dilations = {2, 1}, .before = {3, -1}, .after = {0, 1}};
                           return conv_transpose(x, weights(x, {3, 2, 3, 4}), window, 2);
                         }),
              ElementsAre("conv"));
}

TEST(Convolutions, WithFewOutputsInAGroupOrAStrideAreWidened) {
  EXPECT_THAT(kernels_of({2, 6, 5, 3}, [](Expr x) { return convolve(x, {}, 3); }), ElementsAre("conv"));
  for (const int64_t padding : {0, 3}) {
    EXPECT_THAT(kernels_of({2, 3, 5, 4},
                           [&](Expr x) {
                             const Window window{.strides = {2, 4}, .before = {1, 2}, .after = {0, padding}};
                             return conv_transpose(x, weights(x, {3, 8 + padding, 2, 4}), window);
                           }),
                ElementsAre("conv"));
  }
}

std::vector<std::string> cell_kernels(const std::function<Exprs(Expr x, Expr h, Expr c)>& cell) {
  return rewritten(
      {{2, 3}, {2, 5}, {2, 5}}, [&](const Exprs& in) { return cell(in[0], in[1], in[2]); }, kTolerance);
}

Expr hard_gate(Expr x) { return hard_sigmoid(x, 0.2, 0.5); }

TEST(Cells, EachSpellingOfAnLstmIsOneKernel) {
  EXPECT_THAT(cell_kernels([](Expr x, Expr h, Expr c) {
                const Exprs z = split_evenly(dense(x, 20, 1) + dense(h, 20, 2) + weights(x, {20}), 1, 4);
                const Expr next = sigmoid(z[1]) * c + sigmoid(z[0]) * tanh(z[2]);
                return Exprs{sigmoid(z[3]) * tanh(next), next};
              }),
              ElementsAre("matmul", "recurrence"));
  EXPECT_THAT(cell_kernels([](Expr x, Expr h, Expr c) {
                const Exprs z = split_evenly(dense(concat({x, h}, 1), 20) + weights(x, {20}), 1, 4);
                const Expr next = sigmoid(z[0]) * tanh(z[1]) + c * sigmoid(z[2] + 1.0);
                return Exprs{tanh(next) * sigmoid(z[3]), next};
              }),
              ElementsAre("matmul", "recurrence"));
  EXPECT_THAT(cell_kernels([](Expr x, Expr h, Expr c) {
                const auto z = [&](int seed) {
                  return dense(x, 5, seed) + weights(x, {5}, seed) + dense(h, 5, seed + 4);
                };
                const Expr next = hard_gate(z(1)) * c + hard_gate(z(2)) * relu(z(3));
                return Exprs{hard_gate(z(4)) * relu(next), next};
              }),
              ElementsAre("matmul", "recurrence"));
}

TEST(Cells, EachSpellingOfAGruIsOneKernel) {
  for (const bool blends_by_difference : {false, true}) {
    EXPECT_THAT(cell_kernels([&](Expr x, Expr h, Expr /*c*/) {
                  const Exprs a = split_evenly(dense(x, 15, 1) + weights(x, {15}, 2), 1, 3);
                  const Exprs b = split_evenly(dense(h, 15, 3) + weights(x, {15}, 4), 1, 3);
                  const Expr update = sigmoid(a[1] + b[1]);
                  const Expr candidate = tanh(a[2] + sigmoid(a[0] + b[0]) * b[2]);
                  return blends_by_difference ? (h - candidate) * update + candidate
                                              : update * h + (1.0 - update) * candidate;
                }),
                ElementsAre("matmul", "recurrence"));
  }
  EXPECT_THAT(cell_kernels([](Expr x, Expr h, Expr /*c*/) {
                const Exprs gates = split_evenly(sigmoid(dense(concat({x, h}, 1), 10, 1) + 1.0), 1, 2);
                const Expr candidate = dense(concat({x, gates[0] * h}, 1), 5, 2) + weights(x, {5});
                return gates[1] * h + (1.0 - gates[1]) * candidate;
              }),
              ElementsAre("matmul", "recurrence"));
}

RecurrentResult tiny_layer(Expr x, Expr h, int64_t gates, bool reverse, int seed) {
  const int64_t hidden = h.dim(1);
  const Recurrent layer{.x = x,
                        .input_weights = weights(x, {x.dim(2), gates * hidden}, seed),
                        .recurrent_weights = weights(x, {hidden, gates * hidden}, seed + 1),
                        .h = h,
                        .reverse = reverse,
                        .linear_before_reset = true,
                        .candidate_bias = weights(x, {hidden}, seed + 2)};
  return gates == 4 ? lstm(layer) : gru(layer);
}

TEST(Layers, ThatAreTinyAndIndependentMerge) {
  for (const int64_t gates : {3, 4}) {
    const auto both_ways = [&](const Exprs& in) {
      const RecurrentResult forth = tiny_layer(slice(in[0], 2, 0, 4), in[1], gates, false, 1);
      const RecurrentResult back = tiny_layer(slice(in[0], 2, 2, 6), in[2], gates, true, 4);
      return Exprs{forth.y, forth.h, back.y, gates == 4 ? back.c : back.h};
    };
    EXPECT_THAT(rewritten({{7, 2, 6}, {2, 3}, {2, 5}}, both_ways, kTolerance),
                Contains("recurrence").Times(1));
  }
}

TEST(Layers, StayApartIfOneStartsFromTheOther) {
  const auto chained = [](const Exprs& in) {
    return tiny_layer(in[0], tiny_layer(in[0], in[1], 3, false, 1).h, 3, true, 4).y;
  };
  EXPECT_THAT(rewritten({{7, 2, 6}, {2, 3}}, chained, kTolerance), Contains("recurrence").Times(2));
}

TEST(Cells, WithPeepholesStaySpelledOut) {
  EXPECT_THAT(cell_kernels([](Expr x, Expr h, Expr c) {
                const Exprs z = split_evenly(dense(x, 20, 1) + dense(h, 20, 2), 1, 4);
                const Expr next = sigmoid(z[1]) * c + sigmoid(z[0]) * tanh(z[2]);
                return Exprs{sigmoid(z[3] + next * weights(x, {5})) * tanh(next), next};
              }),
              Not(Contains("recurrence")));
}

}  // namespace
}  // namespace weir
