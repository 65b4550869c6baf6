#include "kernels/dense/convolution.h"

#include "kernels/dense/line_winograd.h"
#include "kernels/dense/plain.h"
#include "kernels/dense/pooling.h"
#include "kernels/dense/winograd.h"
#include "kernels/dense_testing.h"
#include "kernels/every_target.h"
#include "weir/error.h"

namespace weir {
namespace {

WEIR_TEST_ON_EVERY_TARGET(Windows);

WindowGeometry random_window(Dice& dice, bool transposed) {
  WindowGeometry window{.batch = dice.between(1, 2), .transposed = transposed};
  const int64_t rank = dice.between(1, kMaxSpatialAxes);
  for (int64_t index = kMaxSpatialAxes - rank; index < kMaxSpatialAxes; ++index) {
    WindowAxis& axis = window.axes[index];
    do {
      axis = {.input = dice.between(1, 24 / (rank * rank) + 2),
              .kernel = dice.between(1, 6 - rank),
              .stride = dice.one_of({1, 1, 2, 3}),
              .dilation = dice.one_of({1, 1, 2, 3}),
              .before = dice.between(-1, 4),
              .after = dice.between(-1, 4)};
      const int64_t reach = (axis.kernel - 1) * axis.dilation + 1;
      const int64_t padding = axis.before + axis.after;
      axis.output = transposed ? (axis.input - 1) * axis.stride + reach - padding
                               : (axis.input + padding - reach + axis.stride) / axis.stride;
    } while (axis.output < 1);
  }
  return window;
}

Dims shape_of(const WindowGeometry& window, int64_t WindowAxis::* size, int64_t channels) {
  return {window.batch, window.axes[0].*size, window.axes[1].*size, window.axes[2].*size, channels};
}

template <class Algorithm>
void pack_and_run(const Algorithm& convolution, ProductOperands operands) {
  const ThreeWorkers workers;
  std::vector<float> packed(convolution.packed_bytes() / sizeof(float));
  convolution.pack(operands.b, packed.data());
  operands.b = packed.data();
  std::vector<float> scratch(convolution.scratch_bytes(workers.count()) / sizeof(float), NAN);
  convolution.run(operands, scratch.data(), workers);
}

/// `form` is empty, or the entry of `kWinogradForms`.
template <class Algorithm = Convolution>
void expect_plain_convolution(Dice& dice, const ConvolutionShape& shape, auto... form) {
  const Dims x_shape = shape_of(shape.window, &WindowAxis::input, shape.channels);
  const Dims y_shape = shape_of(shape.window, &WindowAxis::output, shape.outputs);
  SCOPED_TRACE(to_string(x_shape) + to_string(y_shape));
  const int64_t depth = shape.window.taps() * shape.channels / shape.groups;
  const std::vector<float> x = dice.values(x_shape.product());
  const std::vector<float> weights = dice.values(depth * shape.outputs);
  const std::vector<float> bias = dice.values(shape.outputs);
  const std::vector<float> addend = dice.values(dice.toss() ? y_shape.product() : 0);
  const Activation activation = dice.activation();
  std::vector<float> want(y_shape.product());
  plain::convolution(shape, x.data(), weights.data(), want.data());
  for (size_t index = 0; index < want.size(); ++index) {
    want[index] =
        activated(activation, want[index] + bias[index % bias.size()] + (addend.empty() ? 0 : addend[index]));
  }

  const Dims order = sizeof...(form) > 0 || dice.toss() ? Dims::iota(5) : Dims{0, 4, 1, 2, 3};
  const Dims x_strides = dense_strides(x_shape.pick(order)).pick(inverse_permutation(order));
  std::vector<float> stored(x.size());
  StridedCopy(sizeof(float), x_shape, dense_strides(x_shape), x_strides)(x.data(), stored.data());
  const ImageStrides y_strides = ImageStrides::of(dense_strides(y_shape));
  const WindowStrides strides{ImageStrides::of(x_strides), y_strides, y_strides, !addend.empty()};
  std::vector<float> got(want.size(), NAN);
  const ProductOperands operands{stored.data(), weights.data(), bias.data(),
                                 addend.empty() ? nullptr : addend.data(), got.data()};
  pack_and_run(Algorithm(form..., shape, strides, activation), operands);
  ASSERT_TRUE(all_near(got, want, 1e-6F * static_cast<float>(depth + 2)));
}

TEST_P(Windows, WinogradConvolutionsAreThePlainOnes) {
  Dice dice;
  for (int trial = 0; trial < 16; ++trial) {
    const int form = trial % static_cast<int>(kWinogradForms.size());
    const auto axis = [&](int64_t taps) {
      WindowAxis result{.input = dice.between(10, 18),
                        .kernel = taps,
                        .dilation = dice.between(1, 2),
                        .before = dice.between(-1, 2),
                        .after = dice.between(0, 2)};
      result.output = result.input + result.before + result.after - (taps - 1) * result.dilation;
      return result;
    };
    WindowGeometry window{
        dice.between(1, 2),
        {WindowAxis{}, axis(kWinogradForms[form].down.taps), axis(kWinogradForms[form].across.taps)}};
    if (dice.toss()) std::swap(window.axes[1], window.axes[2]);
    expect_plain_convolution<WinogradConvolution>(
        dice, {window, dice.one_of({32, 43}), dice.one_of({32, 80})}, form);
  }
}

TEST_P(Windows, LineWinogradConvolutionsAreThePlainOnes) {
  Dice dice;
  for (int trial = 0; trial < 16; ++trial) {
    const int form = 2 + trial % 2;
    WindowAxis down{.input = dice.between(6, 13),
                    .kernel = kWinogradForms[form].across.taps,
                    .before = dice.between(-1, 2)};
    down.output = down.input + down.before - down.kernel + dice.between(1, 3);
    WindowAxis across{.input = dice.between(50, 60),
                      .kernel = dice.between(4, 9),
                      .stride = dice.between(1, 2),
                      .before = 3};
    across.output = across.input / across.stride;
    const WindowGeometry window{dice.between(1, 2), {WindowAxis{}, down, across}};
    expect_plain_convolution<LineWinogradConvolution>(
        dice, {window, dice.one_of({5, 8}), dice.one_of({1, 8, 19})}, form);
  }
}

TEST_P(Windows, ConvolutionsAreThePlainOnes) {
  Dice dice;
  for (int trial = 0; trial < 400 && !HasFailure(); ++trial) {
    const int64_t groups = dice.one_of({1, 1, 1, 2, 3});
    expect_plain_convolution(dice,
                             {random_window(dice, trial % 3 == 0), groups * dice.one_of({1, 2, 5, 16, 33}),
                              groups * dice.one_of({1, 2, 4, 9, 20}), groups});
  }
}

TEST_P(Windows, DepthwiseConvolutionsAreThePlainOnes) {
  Dice dice;
  for (int trial = 0; trial < 150 && !HasFailure(); ++trial) {
    const int64_t channels = dice.one_of({2, 8, 19, 70});
    expect_plain_convolution(dice, {random_window(dice, trial % 3 == 0), channels, channels, channels});
  }
}

TEST_P(Windows, FiltersOfOneChannelAreThePlainOnes) {
  Dice dice;
  for (int trial = 0; trial < 60 && !HasFailure(); ++trial) {
    WindowGeometry window = random_window(dice, trial % 4 == 0);
    WindowAxis& line = window.axes[dice.between(1, 2)];
    line.stride = 1;
    line.input = dice.between(20, 150);
    line.output = line.input + dice.between(-3, 3);
    expect_plain_convolution(dice, {window});
  }
}

TEST_P(Windows, LargeConvolutionsAreThePlainOnes) {
  Dice dice;
  const auto square = [](int64_t size) {
    const WindowAxis axis{.input = size, .output = size, .kernel = 3, .before = 1, .after = 1};
    return WindowGeometry{.axes = {WindowAxis{}, axis, axis}};
  };
  expect_plain_convolution(dice, {square(7), 130, 70});
  expect_plain_convolution(dice, {square(40), 16, 18});
  expect_plain_convolution(dice, {square(14), 50, 70});
}

TEST(Regions, AreLimitedInNumber) {
  const WindowAxis axis{.input = 2, .output = 2001, .stride = 2000};
  const WindowGeometry window{.axes = {WindowAxis{}, axis, axis}, .transposed = true};
  EXPECT_THROW(Convolution({window}, {}, {}), Error);
}

TEST_P(Windows, PoolsAreThePlainOnes) {
  Dice dice;
  for (int trial = 0; trial < 200; ++trial) {
    WindowGeometry window = random_window(dice, false);
    window.axes.back().output += dice.between(0, 1);  // As when the size is rounded up.
    for (WindowAxis& axis : window.axes) axis.after = std::max<int64_t>(axis.after, 0);
    const int64_t channels = dice.one_of({1, 7, 16, 40});
    const Dims x_shape = shape_of(window, &WindowAxis::input, channels);
    const Dims y_shape = shape_of(window, &WindowAxis::output, channels);
    const std::vector<float> x = dice.values(x_shape.product());
    const auto kind = static_cast<PoolKind>(trial % 3);
    std::vector<float> want(y_shape.product());
    if (kind == PoolKind::Max) {
      plain::max_pool(window, channels, x.data(), want.data(), nullptr);
    } else {
      plain::average_pool(kind, window, channels, x.data(), want.data());
    }
    std::vector<float> got(want.size(), NAN);
    const WindowStrides strides{.x = ImageStrides::of(dense_strides(x_shape)),
                                .y = ImageStrides::of(dense_strides(y_shape))};
    Pooling(kind, window, channels, strides).run(x.data(), got.data(), Workers::caller_only());
    ASSERT_TRUE(all_near(got, want, 1e-6F)) << trial;
  }
}

}  // namespace
}  // namespace weir
