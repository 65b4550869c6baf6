#include "kernels/dense/matrix_product.h"

#include "base/half.h"
#include "kernels/dense/plain.h"
#include "kernels/dense_testing.h"
#include "kernels/every_target.h"

namespace weir {
namespace {

WEIR_TEST_ON_EVERY_TARGET(Products);

/// A batch of matrices, perhaps transposed, with gaps between their rows or columns.
Layout loose_layout(Dice& dice, const Dims& shape, bool transposed) {
  const int64_t line = shape[transposed ? 1 : 2] + dice.between(0, 2);
  const int64_t matrix = line * shape[transposed ? 2 : 1];
  return {shape, transposed ? Dims{matrix, 1, line} : Dims{matrix, line, 1}};
}

void expect_plain_product(Dice& dice, int64_t batch, int64_t rows, int64_t depth, int64_t columns) {
  ProductLayouts layouts{loose_layout(dice, {batch, rows, depth}, dice.between(0, 3) == 0),
                         loose_layout(dice, {batch, depth, columns}, dice.toss()),
                         loose_layout(dice, {batch, rows, columns}, false)};
  const std::vector<float> a = dice.values(batch * layouts.a.strides[0]);
  const std::vector<float> b = dice.values(batch * layouts.b.strides[0]);
  const std::vector<float> bias = dice.values(dice.toss() ? columns : 0);
  const std::vector<float> addend = dice.values(dice.toss() ? rows * columns : 0);
  if (dice.toss()) layouts.b.strides[0] = 0;
  const Activation activation = dice.activation();
  const bool packs_ahead = dice.toss();
  SCOPED_TRACE(testing::Message() << to_string(Dims{batch, rows, depth, columns}) << packs_ahead);

  std::vector<float> want = dice.values(batch * layouts.c.strides[0]);
  std::vector<float> got = want;
  plain::matrix_product(layouts, a.data(), b.data(), want.data());
  for_each_index(layouts.c.shape, [&](const Dims& index) {
    float& value = want[offset_of(index, layouts.c.strides)];
    if (!bias.empty()) value += bias[index[2]];
    if (!addend.empty()) value += addend[index[1] * columns + index[2]];
    value = activated(activation, value);
  });

  const ThreeWorkers workers;
  const MatrixProduct product(layouts, addend.empty() ? Dims{} : Dims{0, columns, 1}, activation,
                              packs_ahead ? Packing::Ahead : Packing::None);
  std::vector<float> packed(packs_ahead ? product.packed_bytes() / sizeof(float) : 0);
  if (packs_ahead) product.pack(b.data(), packed.data());
  std::vector<float> scratch(product.scratch_bytes(workers.count()) / sizeof(float));
  product.run({a.data(), packs_ahead ? packed.data() : b.data(), bias.empty() ? nullptr : bias.data(),
               addend.empty() ? nullptr : addend.data(), got.data()},
              scratch.data(), workers);
  ASSERT_TRUE(all_near(got, want, 1e-6F * static_cast<float>(depth + 2)));
}

TEST_P(Products, OfSmallSizesAreThePlainOnes) {
  Dice dice;
  for (int trial = 0; trial < 600 && !HasFailure(); ++trial) {
    expect_plain_product(dice, dice.between(1, 3), dice.toss() ? dice.between(1, 8) : dice.between(1, 30),
                         dice.between(0, 70), dice.toss() ? dice.between(1, 9) : dice.between(1, 140));
  }
}

TEST_P(Products, InBlocksAndOnThreadsAreThePlainOnes) {
  Dice dice;
  for (int trial = 0; trial < 4; ++trial) {
    expect_plain_product(dice, 1, 7, 1100, 390);
    expect_plain_product(dice, 2, 130, 300, 33);
    expect_plain_product(dice, 1, 250, 2100, 3);
  }
}

TEST_P(Products, WithHalfWeightsAreThoseOfTheRoundedWeights) {
  Dice dice;
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t rows = dice.between(1, 11);
    const int64_t depth = dice.between(1, 40);
    const int64_t columns = dice.between(1, 140);
    const ProductLayouts layouts{Layout::dense({rows, depth}), Layout::dense({depth, columns}),
                                 Layout::dense({rows, columns})};
    const std::vector<float> a = dice.values(rows * depth);
    std::vector<float> b = dice.values(depth * columns);
    const MatrixProduct product(layouts, {}, {}, Packing::AsHalves);
    std::vector<float> packed(product.packed_bytes() / sizeof(float));
    product.pack(b.data(), packed.data());
    std::vector<float> halves(packed.size() / 2);
    narrow_to_halves(packed, halves.data());
    std::vector<float> got(rows * columns);
    product.run({.a = a.data(), .b = halves.data(), .c = got.data()}, nullptr, Workers::caller_only());

    for (float& weight : b) weight = static_cast<float>(Float16(weight));
    std::vector<float> want(got.size());
    plain::matrix_product(layouts, a.data(), b.data(), want.data());
    ASSERT_TRUE(all_near(got, want, 1e-5F));
  }
}

}  // namespace
}  // namespace weir
