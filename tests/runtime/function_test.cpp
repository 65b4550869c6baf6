// What a function specialises on, and how control flow and growing state run.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "ops/loops.h"
#include "ops/vocabulary.h"
#include "runtime/random_program.h"
#include "runtime/stacked_plans.h"
#include "runtime/step.h"

namespace weir {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

Function function_of(Tracer tracer, int state_count = 0) {
  return {std::move(tracer), std::make_shared<Compiler>(), {.state_count = state_count}};
}

std::vector<std::string> kernels_of(const Plan& plan) {
  std::vector<std::string> names;
  for (const Plan::CallInfo& info : plan.call_infos) names.emplace_back(info.kernel);
  return names;
}

Exprs double_or_negate(Builder& /*builder*/, const Exprs& in) {
  return ops::cond(ops::greater(in[1], like(in[1], 0)), [&] { return in[0] * 2.0; }, [&] { return -in[0]; });
}

TEST(Function, ResolvesABranchOnASmallInteger) {
  Function function = function_of(double_or_negate);
  const Tensors arguments{Tensor::scalar(3.0F), Tensor::scalar(1)};
  EXPECT_THAT(kernels_of(function.specialize(arguments)->plan), Not(Contains("if")));
  EXPECT_THAT(function.call(arguments)[0].to_doubles(), ElementsAre(6));
  EXPECT_THAT(function.call({Tensor::scalar(3.0F), Tensor::scalar(-1)})[0].to_doubles(), ElementsAre(-3));
}

TEST(Function, StopsCompilingForWhatKeepsChanging) {
  Function function = function_of(double_or_negate);
  std::set<std::shared_ptr<const Specialization>> plans;
  for (int size = 1; size < 200; ++size) {
    const Tensors arguments{noise({size}, size), Tensor::scalar(size % 2 == 0 ? size : -size)};
    ASSERT_TRUE(all_close(function.call(arguments), fold(double_or_negate, arguments)));
    plans.insert(function.specialize(arguments));
  }
  EXPECT_LE(plans.size(), 14);
}

TEST(Function, RaisesABranchsErrorOnlyWhenItIsTaken) {
  Function function = function_of([](Builder& /*builder*/, const Exprs& in) {
    const auto impossible = [&] { return ops::reshape(in[0], Dims{5}); };
    return ops::cond(ops::less(in[0], like(in[0], 0)), impossible, [&] { return in[0]; });
  });
  EXPECT_THAT(function.call({Tensor::scalar(1.0F)})[0].to_doubles(), ElementsAre(1));
  EXPECT_THAT([&] { function.call({Tensor::scalar(-1.0F)}); },
              ThrowsMessage<Error>(HasSubstr("cannot reshape")));
}

TEST(Function, ThreadsCellsThroughLoopsAndBranches) {
  // Counts the Collatz steps from a number down to one.
  Function function = function_of([](Builder& builder, const Exprs& in) {
    const Expr count = builder.new_cell("count", like(in[0], 0));
    const auto goes_on = [](const Exprs& n) { return ops::greater(n[0], like(n[0], 1)); };
    ops::while_loop(in, goes_on, [&](const Exprs& n) {
      const auto counted = [&](Expr next) {
        builder.write(count, builder.read(count) + 1.0);
        return next;
      };
      return ops::cond(
          ops::equal(ops::floor(n[0] / 2.0) * 2.0, n[0]), [&] { return counted(n[0] / 2.0); },
          [&] { return counted(n[0] * 3.0 + 1.0); });
    });
    return Exprs{builder.read(count)};
  });
  EXPECT_THAT(function.call({Tensor::scalar(27.0F)})[0].to_doubles(), ElementsAre(111));
  EXPECT_THAT(function.call({Tensor::scalar(1.0F)})[0].to_doubles(), ElementsAre(0));
  EXPECT_EQ(function.specialize(Tensors{Tensor::scalar(1.0F)})->plan.real_time_obstacle, "");
}

TEST(Function, LiftsWhatCarriesNoStateOutOfALoop) {
  const auto layers = [](Builder& builder, const Exprs& in) {
    const Expr weights = builder.constant(noise({4, 4}, 1));
    return ops::scan({in[1], in[1]}, {in[0]}, 1, [&](const Exprs& state, const Exprs& row) {
      const Expr first = ops::tanh(ops::matmul(row[0], weights) + state[0]);
      const Expr second = ops::tanh(ops::matmul(first, weights) * state[1]);
      return Exprs{first, second, ops::matmul(second - state[0], weights)};
    });
  };
  const Tensors arguments{noise({9, 2, 4}, 2), noise({2, 4}, 3)};
  Function function = function_of(layers);
  Function plain(layers, std::make_shared<Compiler>(1, std::vector<std::string>{"all"}), {});
  EXPECT_TRUE(all_close(function.call(arguments), plain.call(arguments)));
  const Plan& plan = function.specialize(arguments)->plan;
  EXPECT_THAT(kernels_of(plan), Contains("scan").Times(2));
  EXPECT_THAT(kernels_of(plan), Contains("matmul").Times(3));
  EXPECT_EQ(plan.real_time_obstacle, "");
}

TEST(Function, LetsBatchedExamplesTakeDifferentBranches) {
  Function function = function_of(double_or_negate);
  const auto single = function.specialize(Tensors{Tensor::scalar(0.0F), Tensor::scalar(0.0F)});
  const auto choice = StackedPlans(function).choose(single, Stacking::Streams, 2);
  ASSERT_EQ(choice.rows, 2);
  Tensors outputs(1);
  run_step(*choice.plan, Workers::caller_only(),
           Tensors{Tensor::from<float>({2}, {3, 5}), Tensor::from<float>({2}, {1, -1})}, outputs, {});
  EXPECT_THAT(outputs[0].to_doubles(), ElementsAre(6, -5));
}

TEST(Function, AppendsToAGrowingStateInPlaceAndUndoesAFailedStep) {
  Function function = function_of(
      [](Builder& /*builder*/, const Exprs& in) {
        const Expr cache = ops::concat({in[1], in[0]}, 1);
        ops::assert_that(ops::greater(ops::sum(cache, {0, 1}), like(cache, 0)), ErrorCode::InvalidArgument,
                         "negative");
        return Exprs{ops::sum(cache, {1}), cache};
      },
      1);
  Tensors state{Tensor::zeros(DType::Float32, {2, 0})};
  Tensors outputs(1);
  std::set<std::shared_ptr<const Specialization>> plans;
  int moves = 0;
  const auto step = [&](float first, float second) {
    const Tensors inputs{Tensor::from<float>({2, 1}, {first, second})};
    const void* before = state[0].data();
    run_step((*plans.insert(function.specialize(inputs, state)).first)->plan, Workers::caller_only(), inputs,
             outputs, state);
    moves += state[0].data() == before ? 0 : 1;
  };
  for (int count = 0; count < 500; ++count) {
    step(1, 2);
    ASSERT_THROW(step(-1e6, 0), Error);
  }
  EXPECT_THAT(outputs[0].to_doubles(), ElementsAre(500, 1000));
  EXPECT_LE(plans.size(), 3);
  EXPECT_LE(moves, 12);
}

}  // namespace
}  // namespace weir
