#pragma once

#include <gtest/gtest.h>

#include "ops/builder.h"
#include "ops/primitive.h"

namespace weir {

/// Seeded, between -1 and 1.
Tensor noise(const Dims& shape, int seed);

/// A seeded tangle of data movement and arithmetic on two f32 inputs of these shapes. Its last result has the
/// shape of its last input, so that it can serve as state.
struct RandomProgram {
  explicit RandomProgram(int seed);

  Exprs operator()(Builder& builder, const Exprs& inputs) const;

  int seed;
  Dims input_shape;
  Dims state_shape;
};

/// Computes op by op, with no rewrite and no plan: on constants, building is computing.
Tensors fold(const Tracer& tracer, const Tensors& inputs);

testing::AssertionResult all_close(std::span<const Tensor> actual, std::span<const Tensor> expected);

}  // namespace weir
