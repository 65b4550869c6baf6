#pragma once

#include <gtest/gtest.h>

#include <string>

#include "kernels/target.h"

namespace weir {

/// A fixture whose tests run once for each instruction set of this processor.
class EveryTarget : public testing::TestWithParam<SimdTarget> {
 protected:
  void SetUp() override { set_simd_target(GetParam()); }
  void TearDown() override { set_simd_target(usual_); }

 private:
  SimdTarget usual_ = simd_target();
};

}  // namespace weir

/// Declares the fixture of a group of `TEST_P` tests.
#define WEIR_TEST_ON_EVERY_TARGET(Suite)                                           \
  class Suite : public EveryTarget {};                                             \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::ValuesIn(supported_simd_targets()), \
                           [](const auto& test) { return std::string(name_of(test.param)); })
