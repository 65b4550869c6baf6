// Gradient = finite difference, in f64.

#include "transform/gradient.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ops/convolution.h"
#include "ops/gradients/backward.h"
#include "ops/list.h"
#include "ops/loops.h"
#include "ops/recurrent.h"
#include "ops/spectral.h"
#include "ops/vocabulary.h"
#include "runtime/function.h"
#include "runtime/random_program.h"

namespace weir {
namespace {

using namespace ops;
using Body = std::function<Exprs(const Exprs&)>;

/// A number that depends on every element of every output, differently.
Expr weighted_sum(const Exprs& outputs) {
  Expr total;
  for (const Expr& output : outputs) {
    const Expr flat = reshape(output, Dims{-1});
    const Expr weights = sin(cast(arange(size_of(flat)), flat.dtype()) * 1.7 + 0.3);
    total = add_gradients(total, sum(flat * weights, {0}));
  }
  return total;
}

Body gradient_of(const Body& body) {
  return [body](const Exprs& xs) {
    return pull_back(xs, [&](const Exprs& in) { return weighted_sum(body(in)); }, like(xs[0], 1));
  };
}

Tensors run(const Body& body, const Tensors& inputs) {
  const auto tracer = [&](Builder& /*builder*/, const Exprs& in) { return body(in); };
  return Function(tracer, std::make_shared<Compiler>(), {}).call(inputs);
}

/// Between 0.1 and 0.9, where every function here is defined.
Tensors inputs_of(const std::vector<Dims>& shapes, DType dtype) {
  Tensors inputs;
  for (const Dims& shape : shapes) inputs.push_back(noise(shape, static_cast<int>(inputs.size()) + 1));
  return fold(
      [&](Builder& /*builder*/, Exprs in) {
        for (Expr& x : in) x = cast(x * 0.4 + 0.5, dtype);
        return in;
      },
      inputs);
}

void expect_finite_differences(const std::vector<Dims>& shapes, const Body& body) {
  constexpr double kStep = 1e-6;
  const Tensors inputs = inputs_of(shapes, DType::Float64);
  const Tensors gradients = run(gradient_of(body), inputs);
  Function loss([&](Builder& /*builder*/, const Exprs& in) { return Exprs{weighted_sum(body(in))}; },
                std::make_shared<Compiler>(), {});
  for (size_t input = 0; input < inputs.size(); ++input) {
    ASSERT_EQ(gradients[input].shape(), shapes[input]);
    const std::vector<double> gradient = gradients[input].to_doubles();
    for (size_t i = 0; i < gradient.size(); ++i) {
      double& element = inputs[input].values<double>()[i];
      const double original = element;
      element = original + kStep;
      const double above = loss.call(inputs)[0].to_doubles()[0];
      element = original - kStep;
      const double below = loss.call(inputs)[0].to_doubles()[0];
      element = original;
      const double expected = (above - below) / (2 * kStep);
      ASSERT_NEAR(gradient[i], expected, 1e-6 * (1 + std::abs(expected)))
          << "element " << i << " of input " << input;
    }
  }
}

/// To the second order.
void expect_gradients(const std::vector<Dims>& shapes, const Body& body) {
  expect_finite_differences(shapes, body);
  expect_finite_differences(shapes, gradient_of(body));
}

/// For primitives that exist in f32 only: in f64 the vocabulary spells them out.
void expect_f32_like_f64(const std::vector<Dims>& shapes, const Body& body) {
  EXPECT_TRUE(all_close(run(gradient_of(body), inputs_of(shapes, DType::Float32)),
                        run(gradient_of(body), inputs_of(shapes, DType::Float64))));
}

TEST(Gradient, OfFunctionsOfOneNumber) {
  using Unary = Expr (*)(Expr);
  for (const Unary function : std::initializer_list<Unary>{
           negative,    ops::abs,   sign,     square,     ops::sqrt,  rsqrt,     reciprocal,
           ops::exp,    ops::expm1, ops::log, ops::log1p, ops::floor, ops::ceil, ops::rint,
           ops::sin,    ops::cos,   ops::tan, arcsin,     arccos,     arctan,    ops::sinh,
           ops::cosh,   ops::tanh,  arcsinh,  arctanh,    ops::erf,   ops::erfc, ndtri,
           ops::lgamma, digamma,    sigmoid,  softplus,   softsign}) {
    expect_gradients({{5}}, [&](const Exprs& in) { return function(in[0]); });
  }
  expect_gradients({{5}}, [](const Exprs& in) {
    return Exprs{arccosh(in[0] + 1.0), relu(in[0] - 0.5), elu(in[0] - 0.5, 0.7), gelu(in[0], false)};
  });
}

TEST(Gradient, OfBroadcastArithmetic) {
  using Binary = Expr (*)(Expr, Expr);
  for (const Binary function :
       std::initializer_list<Binary>{add, subtract, multiply, divide, floor_divide, ops::remainder, ops::fmod,
                                     power, maximum, minimum, arctan2}) {
    expect_gradients({{2, 1, 3}, {4, 1}}, [&](const Exprs& in) { return function(in[0], in[1]); });
  }
  expect_gradients({{4}}, [](const Exprs& in) {
    const Expr two = like(in[0], 2);
    return Exprs{igamma(two, in[0]), igammac(two, in[0]), zeta(two, in[0]), polygamma(two, in[0]),
                 betainc(two, two + 1.0, in[0])};
  });
}

TEST(Gradient, ThroughComplexNumbersAndTransforms) {
  for (const int64_t length : {4, 5, 8}) {
    expect_gradients({{2, 6}, {2, 6}}, [&](const Exprs& in) {
      const Expr z = complex(in[0], in[1]);
      return Exprs{ops::abs(fft(z * z, length)), angle(ifft(ops::exp(z), length)), imag(rfft(in[0], length)),
                   irfft(conj(z) / z, length)};
    });
  }
}

TEST(Gradient, OfReductions) {
  expect_gradients({{3, 2, 4}}, [](const Exprs& in) {
    Exprs all{softmax(in[0], 1), log_softmax(in[0], 2), normalize(in[0], {1, 2}, 1e-3),
              top_k(in[0], in[0].builder().index(2), 0)[0]};
    for (const Reduction kind :
         {Reduction::Sum, Reduction::Product, Reduction::Max, Reduction::Min, Reduction::Mean}) {
      all.append({reduce(kind, in[0], {0, 2}), reduce(kind, in[0], {1}, true)});
    }
    for (const Reduction kind : {Reduction::Sum, Reduction::Product}) {
      all.append({accumulate(kind, in[0], 2), accumulate(kind, in[0], 0, true, true)});
    }
    for (const Reduction kind : {Reduction::Max, Reduction::Min}) {
      all.append({accumulate(kind, in[0], 2), slice(accumulate(kind, in[0], 0, true, true), 0, 0, -1)});
    }
    return all;
  });
  expect_f32_like_f64({{3, 4}}, [](const Exprs& in) {
    return Exprs{softmax(in[0], 0), log_softmax(in[0], 1), normalize(in[0], {1}, 0.1)};
  });
}

TEST(Gradient, OfIndexing) {
  expect_gradients({{4, 3}, {3, 3}}, [](const Exprs& in) {
    Builder& builder = in[0].builder();
    const Expr rows = reshape(builder.ints({2, 0, 2}), Dims{3, 1});
    Exprs all{gather(in[0], rows, 1),
              gather_nd(in[0], rows),
              gather(in[1], rows, 1, 1),
              take_along_axis(in[1], rows, 1),
              slice(in[0], 0, -1, kBeforeStart, -2),
              sliding_windows(in[0], 0, 2, 1),
              tile(in[0], builder.ints({2, 1})),
              pad(in[0], Dims{1, -1}, Dims{0, 2}, PadMode::Constant, take(take(in[1], 0, 0), 0, 0)),
              pad(in[0], Dims{2, 0}, Dims{1, 2}, PadMode::Reflect),
              concat(in, 0),
              matrix_transpose(in[0])};
    for (int combine = 0; combine <= static_cast<int>(Combine::Min); ++combine) {
      all.push_back(scatter_nd(in[0], rows, in[1], static_cast<Combine>(combine)));
    }
    for (Expr& result : all) result = square(result);
    return all;
  });
}

TEST(Gradient, OfProductsConvolutionsAndPools) {
  expect_gradients({{2, 1, 3, 4}, {3, 4, 2}, {4, 2}},
                   [](const Exprs& in) { return Exprs{matmul(in[0], in[1]), matmul(in[0], in[2])}; });
  const std::vector<Window> windows{
      {}, {{2, 1}, {}, Padding::SameUpper}, {{1, 3}, {2, 1}, Padding::Explicit, {1, 0}, {2, 1}}};
  for (const Window& window : windows) {
    expect_gradients({{2, 5, 4, 4}, {3, 2, 2, 6}},
                     [&](const Exprs& in) { return conv(in[0], in[1], window, 2); });
    expect_gradients({{1, 5, 4, 2}}, [&](const Exprs& in) {
      return Exprs{square(max_pool(in[0], {3, 2}, window)), square(max_pool(in[0], {2, 2}, {{2, 2}})),
                   square(average_pool(in[0], {3, 2}, window, false)),
                   square(average_pool(in[0], {3, 2}, window, true, PoolRounding::CeilInside))};
    });
  }
  expect_gradients({{2, 4, 4}, {3, 3, 4}}, [](const Exprs& in) {
    return conv_transpose(in[0], in[1], {{2}, {}, Padding::Explicit, {1}, {-1}}, 2);
  });
}

TEST(Gradient, ThroughRecurrentLayers) {
  for (const int64_t gates : {1, 3, 4}) {
    const std::vector<Dims> shapes{{5, 2, 3}, {3, gates * 2}, {2, gates * 2}, {2, 2}};
    for (const bool is_unusual : {false, true}) {
      const Body body = [&](const Exprs& in) {
        const Recurrent layer{.x = in[0] - 0.5,
                              .input_weights = in[1],
                              .recurrent_weights = in[2] - 0.5,
                              .h = in[3],
                              .lengths = is_unusual ? in[0].builder().ints({5, 3}) : Expr(),
                              .reverse = is_unusual,
                              .linear_before_reset = is_unusual};
        const RecurrentResult result = gates == 4 ? lstm(layer) : gates == 3 ? gru(layer) : rnn(layer);
        return Exprs{result.y, result.h};
      };
      expect_gradients(shapes, body);
      expect_f32_like_f64(shapes, body);
    }
  }
}

TEST(Gradient, ThroughBranchesLoopsListsAndCells) {
  expect_finite_differences({{3}, {3}}, [](const Exprs& in) {
    Builder& builder = in[0].builder();
    const Expr cell = builder.new_cell("cell", in[1]);
    const auto is_small = [](Expr x, double bound) { return less(sum(x, {0}), like(x, bound)); };
    const Exprs last = collect_while(
        builder, {in[0]}, 1, [&](Expr /*trip*/, const Exprs& x) { return is_small(x[0], 9); },
        [&](Expr /*trip*/, const Exprs& x) {
          builder.write(cell, ops::tanh(builder.read(cell) * x[0]));
          const Expr next =
              cond(is_small(x[0], 4), [&] { return x[0] + in[1]; }, [&] { return x[0] * 1.3; })[0];
          return Exprs{next, ops::sin(next)};
        });
    const Expr edited = list_erase(list_insert(last[1], builder.index(1), in[0]), builder.index(2));
    return Exprs{last[0], list_stack(last[1]), list_concat(edited, 0)[0],
                 list_gather(edited, builder.ints({1, 0, 1})), builder.read(cell)};
  });
}

TEST(Gradient, CountsEachUseOfAValue) {
  const Body cube = [](const Exprs& x) { return 0.1 * x[0] * x[0] * x[0]; };
  const Tensors gradient =
      run([&](const Exprs& x) { return pull_back(x, cube, like(x[0], 1)); }, {Tensor::scalar(7.0)});
  EXPECT_NEAR(gradient[0].to_doubles()[0], 14.7, 1e-12);
}

TEST(Gradient, CanBeStoppedOrReplaced) {
  const Body body = [](const Exprs& x) {
    const Tracer tenfold = [](Builder& /*builder*/, const Exprs& given) { return Exprs{given[0] * 10.0}; };
    return x[0] * stop_gradient(x[0]) + with_gradient(ops::floor(x[0]), x, tenfold);
  };
  const Tensors gradient =
      run([&](const Exprs& x) { return pull_back(x, body, like(x[0], 1)); }, {Tensor::scalar(3.5)});
  EXPECT_EQ(gradient[0].to_doubles()[0], 13.5);
}

TEST(Gradient, NamesAnOpThatHasNone) {
  const Body body = [](const Exprs& x) { return igamma(x[0], x[0]); };
  EXPECT_THAT([&] { run(gradient_of(body), {Tensor::scalar(1.0)}); },
              testing::ThrowsMessage<Error>(testing::ContainsRegex("the gradient of [Ii]gamma")));
}

}  // namespace
}  // namespace weir
