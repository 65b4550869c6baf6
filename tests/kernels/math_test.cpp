#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "base/half.h"
#include "kernels/element_rows.h"
#include "kernels/every_target.h"

namespace weir {
namespace {

using Op = ElementOp;
using Limits = std::numeric_limits<float>;

WEIR_TEST_ON_EVERY_TARGET(VectorMath);

std::vector<float> edge_cases() {
  std::vector<float> values = {Limits::quiet_NaN()};
  for (const float size : {0.0F, Limits::denorm_min(), 1e-20F, 0.3F, 0.5F, 1.0F, 1.5F, 2.0F, 2.5F, 3.0F, 7.0F,
                           88.5F, 1e4F, 1e20F, Limits::max(), Limits::infinity()}) {
    values.insert(values.end(), {size, -size});
  }
  return values;
}

/// Every exponent, in order, so that ordinary arguments do not share a vector with rare ones.
std::vector<float> sweep() {
  std::vector<float> values = edge_cases();
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 65'521) {
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  return values;
}

/// Differences among numbers near the smallest normal one do not count.
double error_in_ulp(float actual, double exact) {
  if (actual == static_cast<float>(exact) || (std::isnan(actual) && std::isnan(exact))) return 0;
  if (!std::isfinite(actual) || !std::isfinite(exact)) return Limits::infinity();
  const double error = std::abs(actual - exact);
  if (exact == 0) return Limits::infinity();
  return error < Limits::min() ? 0 : error / std::ldexp(1.0, std::ilogb(exact) - 23);
}

/// The f64 functions, which are the C library's, give the exact values.
void expect_within(double ulp, Op op, const std::vector<float>& a, const std::vector<float>& b = {}) {
  const auto actual = run_row<float>(op, a, b);
  const auto exact = run_row<double, double>(op, {a.begin(), a.end()}, {b.begin(), b.end()});
  for (size_t i = 0; i < a.size(); ++i) {
    if (error_in_ulp(actual[i], exact[i]) <= ulp) continue;
    FAIL() << "op " << static_cast<int>(op) << " of " << a[i] << ", " << (b.empty() ? 0 : b[i]) << " is "
           << actual[i] << ", not " << exact[i];
  }
}

TEST_P(VectorMath, UnaryFunctionsKeepTheirStatedError) {
  const std::vector<std::pair<Op, double>> bounds = {
      {Op::Exp, 2},    {Op::Expm1, 3},  {Op::Log, 2},       {Op::Log1p, 3}, {Op::Sigmoid, 4},  {Op::Tanh, 4},
      {Op::Erf, 4},    {Op::Sin, 3},    {Op::Cos, 3},       {Op::Atan, 3},  {Op::Softplus, 5}, {Op::Rsqrt, 2},
      {Op::Sqrt, 0},   {Op::Floor, 0},  {Op::Ceil, 0},      {Op::Round, 0}, {Op::Sign, 0},     {Op::Abs, 0},
      {Op::Negate, 0}, {Op::Square, 0}, {Op::Reciprocal, 0}};
  const std::vector<float> values = sweep();
  for (const auto& [op, ulp] : bounds) expect_within(ulp, op, values);
}

TEST_P(VectorMath, BinaryFunctionsKeepTheirStatedError) {
  const std::vector<std::pair<Op, double>> bounds = {{Op::Power, 1},   {Op::Atan2, 3},   {Op::Hypot, 2},
                                                     {Op::Maximum, 0}, {Op::Minimum, 0}, {Op::Divide, 0}};
  std::mt19937 random(1);
  const std::vector<float> a = uniform_numbers(10'000, random);
  const std::vector<float> b = uniform_numbers(10'000, random);
  for (const auto& [op, ulp] : bounds) {
    expect_within(ulp, op, a, b);
    for (const float left : edge_cases()) {
      for (const float right : edge_cases()) expect_within(ulp, op, {left}, {right});
    }
  }
}

TEST_P(VectorMath, FractionalPowersKeepTheirStatedError) {
  const std::vector<float> x = sweep();
  for (const float exponent : {0.3F, -0.7F, 2.333F, -3.9F}) {
    std::vector<float> actual(x.size());
    find_row(Op::Power, DType::Float32, DType::Float32, {})({.steps = {1, 0}}, actual.data(), x.data(),
                                                            &exponent, nullptr, std::ssize(x));
    for (size_t i = 0; i < x.size(); ++i) {
      ASSERT_LE(error_in_ulp(actual[i], std::pow(double{x[i]}, exponent)), 4) << x[i] << " ^ " << exponent;
    }
  }
}

template <class Half>
void expect_scalar_rounding() {
  std::vector<float> x = sweep();
  x.insert(x.begin(), {1 + 0x1p-11F, 1 + 0x3p-11F, 1 + 0x1p-8F, 1 + 0x3p-8F, 65'520});
  const auto actual = run_row<float>(Op::Cast, run_row<Half>(Op::Cast, x));
  for (size_t i = 0; i < x.size(); ++i) {
    const auto expected = static_cast<float>(Half(x[i]));
    ASSERT_TRUE(actual[i] == expected || (std::isnan(actual[i]) && std::isnan(x[i]))) << x[i];
  }
}

TEST_P(VectorMath, HalvesRoundToEven) {
  expect_scalar_rounding<Float16>();
  expect_scalar_rounding<BFloat16>();
}

TEST_P(VectorMath, PowersThatAreWholeNumbersAreExact) {
  EXPECT_EQ((run_row<float, float>(Op::Power, {2, -3, 10, 49, 2}, {10, 3, 7, 0.5, -2})),
            (std::vector<float>{1024, -27, 1e7, 7, 0.25}));
}

TEST_P(VectorMath, GeluKeepsItsStatedError) {
  const std::vector<float> x = sweep();
  const auto actual = run_row<float>(Op::Activate, x, {}, {Activation::Kind::Gelu});
  for (size_t i = 0; i < x.size(); ++i) {
    const double exact = x[i] * std::erfc(-x[i] / std::numbers::sqrt2) / 2;
    if (std::isfinite(exact)) {
      ASSERT_NEAR(actual[i], exact, 3e-7 + Limits::epsilon() * std::abs(exact)) << x[i];
    }
  }
}

TEST_P(VectorMath, SaturatingFunctionsStayInRange) {
  std::vector<float> values = {-18.25F, -18.5625F};
  for (int i = -12'000; i <= 12'000; ++i) values.push_back(static_cast<float>(i) / 100);
  for (const auto& [op, lowest] : {std::pair(Op::Sigmoid, 0.0F), {Op::Tanh, -1.0F}, {Op::Erf, -1.0F}}) {
    const auto range = std::ranges::minmax(run_row<float>(op, values));
    EXPECT_EQ(range.min, lowest);
    EXPECT_EQ(range.max, 1);
  }
}

TEST_P(VectorMath, ActivationsMatchTheirFormulas) {
  using Kind = Activation::Kind;
  const std::vector<std::pair<Activation, std::function<double(double)>>> cases = {
      {{Kind::Clamp, 0, 6}, [](double x) { return std::clamp(x, 0.0, 6.0); }},
      {{Kind::LeakyRelu, 0.25}, [](double x) { return x < 0 ? x / 4 : x; }},
      {{Kind::Elu, 1.5, 2}, [](double x) { return 2 * (x < 0 ? 1.5 * std::expm1(x) : x); }},
      {{Kind::HardSigmoid, 0.25, 0.5}, [](double x) { return std::clamp(x / 4 + 0.5, 0.0, 1.0); }},
      {{Kind::HardSwish, 0.25, 0.5}, [](double x) { return x * std::clamp(x / 4 + 0.5, 0.0, 1.0); }},
      {{Kind::Swish, 2}, [](double x) { return x / (1 + std::exp(-2 * x)); }},
      {{Kind::Gelu}, [](double x) { return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2; }},
      {{Kind::GeluTanh}, [](double x) {
         return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
       }}};
  std::vector<float> values = {Limits::quiet_NaN()};
  for (int i = -800; i <= 800; ++i) values.push_back(static_cast<float>(i) / 100);
  for (const auto& [activation, formula] : cases) {
    const auto actual = run_row<float>(Op::Activate, values, {}, activation);
    EXPECT_TRUE(std::isnan(actual[0]));
    for (size_t i = 1; i < values.size(); ++i) ASSERT_NEAR(actual[i], formula(values[i]), 1e-6) << values[i];
  }
}

}  // namespace
}  // namespace weir
