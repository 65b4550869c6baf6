#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

#include "base/workers.h"
#include "kernels/activation.h"

namespace weir {

/// A seeded source of shapes and values.
class Dice {
 public:
  int64_t between(int64_t low, int64_t high) { return std::uniform_int_distribution(low, high)(engine_); }
  bool toss() { return between(0, 1) == 1; }
  int64_t one_of(std::initializer_list<int64_t> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  std::vector<float> values(int64_t count, float scale = 1) {
    std::vector<float> result(count);
    for (float& value : result) value = scale * (static_cast<float>(engine_() % 2001) / 1000 - 1);
    return result;
  }
  Activation activation() {
    const int64_t choice = between(0, 2);
    if (choice == 0) return {};
    return choice == 1 ? Activation{Activation::Kind::Clamp, -0.5F, 2} : Activation{Activation::Kind::Tanh};
  }

 private:
  std::minstd_rand engine_{1};  // NOLINT(cert-msc51-cpp): tests repeat exactly.
};

/// The activations that the tests use.
inline float activated(const Activation& activation, float x) {
  using Kind = Activation::Kind;
  if (activation.kind == Kind::Clamp) return std::clamp(x, activation.alpha, activation.beta);
  if (activation.kind == Kind::HardSigmoid)
    return std::clamp(activation.alpha * x + activation.beta, 0.0F, 1.0F);
  if (activation.kind == Kind::Sigmoid) return 1 / (1 + std::exp(-x));
  return activation.kind == Kind::Tanh ? std::tanh(x) : x;
}

inline testing::AssertionResult all_near(const std::vector<float>& got, const std::vector<float>& want,
                                         float tolerance) {
  for (size_t index = 0; index < want.size(); ++index) {
    if (got[index] == want[index] || std::abs(got[index] - want[index]) <= tolerance) continue;
    return testing::AssertionFailure()
           << "element " << index << " is " << got[index] << ", not " << want[index];
  }
  return testing::AssertionSuccess();
}

/// Makes kernels divide their work, and runs the parts in turn.
class ThreeWorkers : public Workers {
 public:
  int count() const override { return 3; }
};

}  // namespace weir
