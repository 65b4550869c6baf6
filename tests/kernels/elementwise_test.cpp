#include <algorithm>
#include <cmath>
#include <limits>

#include "base/layout.h"
#include "kernels/element_rows.h"
#include "kernels/elementwise/kernel.h"
#include "kernels/every_target.h"
#include "weir/error.h"

namespace weir {
namespace {

using Op = ElementOp;
using Ints = std::vector<int32_t>;
constexpr int32_t kLowest = std::numeric_limits<int32_t>::lowest();

WEIR_TEST_ON_EVERY_TARGET(Elementwise);

struct ThreeParts : Workers {
  int count() const override { return 3; }
};

/// Elements in a random layout: transposed, spaced out, reversed, and with `broadcasts` repeated.
struct Strided {
  Dims strides;
  int64_t origin = 0;
  std::vector<float> memory;

  Strided(const Dims& shape, bool broadcasts, std::mt19937& random) : strides(shape) {
    Dims order = Dims::iota(shape.size());
    if (random() % 4 == 0) std::ranges::shuffle(order, random);
    int64_t extent = 1;
    for (int i = shape.size() - 1; i >= 0; --i) {
      const int64_t axis = order[i];
      const auto choice = random() % 8;
      if (choice == 0) extent *= 2;
      strides[axis] = choice == 1 ? -extent : extent;
      if (choice == 1) origin += extent * (shape[axis] - 1);
      if (broadcasts && choice >= 6) {
        strides[axis] = 0;
      } else {
        extent *= shape[axis];
      }
    }
    memory = uniform_numbers(extent, random);
  }

  float& at(const Dims& index) { return memory[origin + offset_of(index, strides)]; }
  float* data() { return &memory[origin]; }
};

/// Gives `(a < b ? a + c : b) * b`.
void expect_program_works(const Dims& shape, std::mt19937& random) {
  const ElementwiseProgram program = {std::vector(3, DType::Float32),
                                      {{Op::Less, DType::Bool, {0, 1}},
                                       {Op::Add, DType::Float32, {0, 2}},
                                       {Op::Select, DType::Float32, {3, 4, 1}},
                                       {Op::Cast, DType::Float64, {5}},
                                       {Op::Cast, DType::Float32, {6}},
                                       {Op::Multiply, DType::Float32, {7, 1}}}};
  std::vector<Strided> operands;
  std::vector<Dims> strides;
  std::vector<void*> data;
  for (int i = 0; i < 4; ++i) {
    strides.push_back(operands.emplace_back(shape, i < 3, random).strides);
    data.push_back(operands.back().data());
  }
  std::vector<Strided> expected = operands;
  for_each_index(shape, [&](const Dims& index) {
    const float a = expected[0].at(index);
    const float b = expected[1].at(index);
    expected[3].at(index) = (a < b ? a + expected[2].at(index) : b) * b;
  });
  ElementwiseKernel(program, shape, strides)(data.data(), ThreeParts());
  for (int i = 0; i < 4; ++i) ASSERT_TRUE(operands[i].memory == expected[i].memory) << to_string(shape);
}

TEST_P(Elementwise, ProgramsRunOnAnyLayoutAndWriteNothingElse) {
  std::mt19937 random(1);
  const std::vector<int64_t> sizes = {1, 2, 3, 4, 7, 16, 17, 33, 130, 1100};
  for (int trial = 0; trial < 400; ++trial) {
    Dims shape;
    for (auto rank = random() % 5; rank > 0; --rank) {
      const int64_t size = sizes[random() % sizes.size()];
      if (shape.product() * size <= 12000) shape.push_back(size);
    }
    expect_program_works(shape, random);
  }
  for (int trial = 0; trial < 100; ++trial) expect_program_works({70, 2}, random);
  expect_program_works({3, 500, 40}, random);
}

TEST_P(Elementwise, OutputMayBeAnInput) {
  const ElementwiseProgram add = {std::vector(2, DType::Float32), {{Op::Add, DType::Float32, {0, 1}}}};
  for (int64_t count = 0; count < 40; ++count) {
    std::vector<float> x(count, 1);
    float two = 2;
    const std::array<void*, 3> data = {x.data(), &two, x.data()};
    ElementwiseKernel(add, {count}, {{1}, {0}, {1}})(data.data());
    EXPECT_EQ(x, std::vector<float>(count, 3));
  }
}

TEST_P(Elementwise, IntegerDivisionNeverTraps) {
  const Ints a = {7, -7, 7, -7, kLowest};
  const Ints b = {2, 2, -2, -2, -1};
  EXPECT_EQ(run_row<int32_t>(Op::Divide, a, b), (Ints{3, -3, -3, 3, kLowest}));
  EXPECT_EQ(run_row<int32_t>(Op::FloorDivide, a, b), (Ints{3, -4, -4, 3, kLowest}));
  EXPECT_EQ(run_row<int32_t>(Op::Remainder, a, b), (Ints{1, -1, 1, -1, 0}));
  EXPECT_EQ(run_row<int32_t>(Op::FloorMod, a, b), (Ints{1, 1, -1, -1, 0}));

  const ElementwiseProgram divide = {{DType::Int32}, {{Op::Divide, DType::Int32, {0, 0}}}};
  Ints x = {1, 0};
  const std::array<void*, 2> data = {x.data(), x.data()};
  EXPECT_THROW(ElementwiseKernel(divide, {2}, {{1}, {1}})(data.data()), Error);
}

TEST_P(Elementwise, IntegerPowersAndShiftsAreDefinedEverywhere) {
  EXPECT_EQ(run_row<int32_t>(Op::Power, Ints{-3, 2, 2, -1, 0}, {3, 31, -1, -3, 0}),
            (Ints{-27, kLowest, 0, -1, 1}));
  EXPECT_EQ(run_row<int32_t>(Op::ShiftLeft, Ints{1, 1, 1}, {31, 32, -1}), (Ints{kLowest, 0, 0}));
  EXPECT_EQ(run_row<int32_t>(Op::ShiftRight, Ints{-8, -8, 8}, {1, 40, 40}), (Ints{-4, -1, 0}));
}

TEST_P(Elementwise, FloatsOutOfRangeBecomeTheLowestInteger) {
  const std::vector<float> x = {-1.9F, 1.9F, 3e9F, -3e9F, std::nanf("")};
  const Ints expected = {-1, 1, kLowest, kLowest, kLowest};
  EXPECT_EQ(run_row<int32_t>(Op::Cast, x), expected);
  EXPECT_EQ((run_row<int32_t, double>(Op::Cast, {x.begin(), x.end()})), expected);
  EXPECT_EQ(run_row<uint8_t>(Op::Cast, x), (std::vector<uint8_t>{255, 1, 0, 0, 0}));
}

}  // namespace
}  // namespace weir
