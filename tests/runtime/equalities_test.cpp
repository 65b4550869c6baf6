// Planned = op by op, rewritten = plain, batched = alone, and many steps = one after another.

#include <gtest/gtest.h>

#include "runtime/random_program.h"
#include "runtime/stacked_plans.h"
#include "runtime/step.h"

namespace weir {
namespace {

constexpr int kPrograms = 600;
constexpr int kRows = 4;

Function function_of(const RandomProgram& program, const std::vector<std::string>& disabled = {}) {
  return {program, std::make_shared<Compiler>(1, disabled), {.state_count = 1}};
}

Dims stacked(Dims shape) {
  shape.insert(0, kRows);
  return shape;
}

/// Two outputs, then the next state.
Tensors step(const Plan& plan, const Tensor& input, const Tensor& state) {
  Tensors results{{}, {}, state.clone()};
  run_step(plan, Workers::caller_only(), {&input, 1}, std::span(results).first(2),
           std::span(results).last(1));
  return results;
}

TEST(RandomPrograms, PlansComputeWhatOpsDo) {
  for (int seed = 0; seed < kPrograms; ++seed) {
    const RandomProgram program(seed);
    const Tensors arguments{noise(program.input_shape, 1), noise(program.state_shape, 2)};
    for (const std::vector<std::string>& disabled : {std::vector<std::string>{"all"}, {}}) {
      const auto made = function_of(program, disabled).specialize(arguments);
      ASSERT_TRUE(all_close(step(made->plan, arguments[0], arguments[1]), fold(program, arguments)))
          << "seed " << seed;
      ASSERT_EQ(made->plan.real_time_obstacle, "");
    }
  }
}

TEST(RandomPrograms, StreamsSteppedTogetherGetWhatTheyWouldAlone) {
  for (int seed = 0; seed < kPrograms; ++seed) {
    const RandomProgram program(seed);
    const Tensor inputs = noise(stacked(program.input_shape), 1);
    const Tensor states = noise(stacked(program.state_shape), 2);
    Function function = function_of(program);
    const auto single = function.specialize(Tensors{inputs.row(0), states.row(0)});
    const auto choice = StackedPlans(function).choose(single, Stacking::Streams, kRows);
    ASSERT_EQ(choice.rows, kRows) << "seed " << seed;
    const Tensors together = step(*choice.plan, inputs, states);
    for (int row = 0; row < kRows; ++row) {
      const Tensors own{together[0].row(row), together[1].row(row), together[2].row(row)};
      ASSERT_TRUE(all_close(own, fold(program, {inputs.row(row), states.row(row)}))) << "seed " << seed;
    }
  }
}

TEST(RandomPrograms, StepsRunTogetherGiveWhatTheyWouldInTurn) {
  for (int seed = 0; seed < kPrograms; ++seed) {
    const RandomProgram program(seed);
    const Tensor inputs = noise(stacked(program.input_shape), 1);
    Tensor state = noise(program.state_shape, 2);
    Function function = function_of(program);
    const auto single = function.specialize(Tensors{inputs.row(0), state});
    const auto choice = StackedPlans(function).choose(single, Stacking::Steps, kRows);
    ASSERT_EQ(choice.rows, kRows) << "seed " << seed;
    const Tensors together = step(*choice.plan, inputs, state);
    for (int row = 0; row < kRows; ++row) {
      const Tensors expected = fold(program, {inputs.row(row), state});
      state = expected[2];
      const Tensors own{together[0].row(row), together[1].row(row), row + 1 == kRows ? together[2] : state};
      ASSERT_TRUE(all_close(own, expected)) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace weir
