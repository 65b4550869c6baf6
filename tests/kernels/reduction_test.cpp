#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/layout.h"
#include "kernels/element_rows.h"
#include "kernels/every_target.h"
#include "kernels/reduction/normalize.h"
#include "kernels/reduction/reduce.h"
#include "kernels/reduction/scan.h"

namespace weir {
namespace {

WEIR_TEST_ON_EVERY_TARGET(Reductions);

double fold(Reduction reduction, const std::vector<double>& group) {
  if (reduction == Reduction::Max) return std::ranges::max(group);
  if (reduction == Reduction::Min) return std::ranges::min(group);
  const double sum = std::accumulate(group.begin(), group.end(), 0.0);
  return reduction == Reduction::Mean ? sum / static_cast<double>(group.size()) : sum;
}

TEST_P(Reductions, AnyAxesOfAnyLayoutMatchAPlainLoop) {
  std::mt19937 random(1);
  const std::vector<int64_t> sizes = {1, 2, 3, 8, 17, 70, 300};
  for (int trial = 0; trial < 200; ++trial) {
    Dims stored;
    for (int axis = 0; axis < 4; ++axis) {
      const int64_t size = sizes[random() % sizes.size()];
      if (stored.product() * size <= 22'000) stored.push_back(size);
    }
    Dims order = Dims::iota(stored.size());
    if (trial % 3 == 0) std::ranges::shuffle(order, random);
    const Layout layout = Layout::dense(stored).transposed(order);
    Dims axes;
    Dims kept;
    for (int axis = 0; axis < stored.size(); ++axis) (random() % 2 == 0 ? axes : kept).push_back(axis);

    const std::vector<float> x = uniform_numbers(stored.product(), random);
    std::vector<std::vector<double>> groups(layout.shape.pick(kept).product());
    const Dims out_strides = dense_strides(layout.shape.pick(kept));
    for_each_index(layout.shape, [&](const Dims& index) {
      groups[offset_of(index.pick(kept), out_strides)].push_back(x[offset_of(index, layout.strides)]);
    });
    for (const auto reduction : {Reduction::Sum, Reduction::Mean, Reduction::Max, Reduction::Min}) {
      std::vector<float> out(groups.size());
      ReduceKernel(reduction, DType::Float32, layout.shape, layout.strides, axes)(x.data(), out.data());
      for (size_t i = 0; i < out.size(); ++i) {
        ASSERT_NEAR(out[i], fold(reduction, groups[i]), 2e-6 * std::sqrt(groups[i].size())) << trial;
      }
    }
  }
}

float reduce_all(Reduction reduction, const std::vector<float>& x) {
  float result = -1;
  ReduceKernel(reduction, DType::Float32, {std::ssize(x)}, {1}, {0})(x.data(), &result);
  return result;
}

TEST_P(Reductions, NoElementsGiveTheIdentity) {
  EXPECT_EQ(reduce_all(Reduction::Sum, {}), 0);
  EXPECT_EQ(reduce_all(Reduction::Product, {}), 1);
  EXPECT_EQ(reduce_all(Reduction::Max, {}), -INFINITY);
  EXPECT_TRUE(std::isnan(reduce_all(Reduction::Mean, {})));
}

TEST_P(Reductions, NanAnywhereIsTheExtreme) {
  for (int place = 0; place < 90; ++place) {
    std::vector<float> x(90);
    x[place] = NAN;
    EXPECT_TRUE(std::isnan(reduce_all(Reduction::Max, x)) && std::isnan(reduce_all(Reduction::Min, x)));
  }
}

TEST_P(Reductions, LongSumsStayAccurate) {
  EXPECT_NEAR(reduce_all(Reduction::Mean, std::vector(2'000'000, 0.1F)), 0.1, 3e-6);
}

TEST_P(Reductions, ScansRunEitherWay) {
  const std::vector<int32_t> x = {1, 5, 3, 5, 3, 2};
  std::vector<int32_t> running(6);
  accumulate_function(Reduction::Sum, DType::Int32)({{1, 3, 2}, true, true}, x.data(), running.data());
  EXPECT_EQ(running, (std::vector{6, 7, 3, 2, 0, 0}));
  std::vector<int64_t> places(2);
  const auto find = [&](const Scan& scan) {
    find_extreme_function(Reduction::Max, DType::Int32, scan)(scan, x.data(), places.data());
  };
  find({{1, 3, 2}});
  EXPECT_EQ(places, (std::vector<int64_t>{1, 0}));
  find({{1, 3, 2}, true});
  EXPECT_EQ(places, (std::vector<int64_t>{2, 1}));
}

TEST_P(Reductions, VectorsFindTheSameExtremesAsScalars) {
  std::mt19937 random(1);
  for (const Lines lines : {Lines{50, 16, 1}, {50, 45, 1}, {3, 4, 5}, {2, 9, 70}}) {
    std::vector<float> x(lines.outer * lines.length * lines.inner, NAN);
    for (size_t i = lines.length; i < x.size(); ++i)
      x[i] = random() % 9 == 0 ? NAN : static_cast<float>(random() % 9) - 9;
    const std::vector<double> wide(x.begin(), x.end());
    for (const auto reduction : {Reduction::Max, Reduction::Min}) {
      std::vector<int64_t> actual(lines.outer * lines.inner);
      std::vector<int64_t> expected = actual;
      find_extreme_function(reduction, DType::Float32, {lines})({lines}, x.data(), actual.data());
      find_extreme_function(reduction, DType::Float64, {lines})({lines}, wide.data(), expected.data());
      EXPECT_EQ(actual, expected);
    }
  }
}

std::vector<double> normalized(Normalization kind, std::vector<double> line,
                               const std::vector<float>& affine) {
  const double mean = kind == Normalization::MeanVariance ? fold(Reduction::Mean, line) : 0;
  double powers = 0;
  double variance = 0;
  for (const double x : line) {
    powers += std::exp(x);
    variance += (x - mean) * (x - mean) / static_cast<double>(line.size());
  }
  for (size_t i = 0; i < line.size(); ++i) {
    if (kind == Normalization::Softmax) {
      line[i] = std::exp(line[i]) / powers;
    } else if (kind == Normalization::LogSoftmax) {
      line[i] -= std::log(powers);
    } else {
      line[i] = (line[i] - mean) / std::sqrt(variance + 0.125) * affine[i] + affine[i + 1];
    }
  }
  return line;
}

TEST_P(Reductions, NormalizationsMatchTheirFormulas) {
  std::mt19937 random(1);
  for (const auto kind : {Normalization::Softmax, Normalization::LogSoftmax, Normalization::MeanVariance,
                          Normalization::RootMeanSquare}) {
    for (const Lines lines : {Lines{3, 1, 1},
                              {40, 2, 1},
                              {19, 5, 1},
                              {17, 16, 1},
                              {20, 37, 1},
                              {3, 600, 1},
                              {2, 5, 3},
                              {2, 9, 37}}) {
      const std::vector<float> x = uniform_numbers(lines.outer * lines.length * lines.inner, random);
      const std::vector<float> affine = uniform_numbers(lines.length + 1, random);
      std::vector<float> y = x;
      NormalizeKernel(kind, lines, 0.125)({y.data(), y.data(), affine.data(), &affine[1]});
      for_each_index({lines.outer, lines.inner}, [&](const Dims& index) {
        const auto at = [&](int64_t i) { return (index[0] * lines.length + i) * lines.inner + index[1]; };
        std::vector<double> line(lines.length);
        for (int64_t i = 0; i < lines.length; ++i) line[i] = x[at(i)];
        line = normalized(kind, line, affine);
        for (int64_t i = 0; i < lines.length; ++i) ASSERT_NEAR(y[at(i)], line[i], 2e-6);
      });
    }
  }
}

}  // namespace
}  // namespace weir
