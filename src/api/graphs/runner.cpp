#include "api/graphs/runner.h"

#include <array>

#include "base/memory.h"
#include "transform/driver.h"

namespace weir {
namespace {

/// A plan that needs no more runs on the stack. The thread's arena will not do: a user's kernel may run ops.
constexpr int64_t kStackBytes = 4096;

bool accepts(const Specialization& specialization, std::span<const Tensor* const> arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!specialization.accepts({arguments[i], 1}, i)) return false;
  }
  return true;
}

}  // namespace

Runner::Runner(std::shared_ptr<const Dialect> dialect, const Region& region)
    : source_(std::make_shared<Source>(std::move(dialect))),
      schedule_(source_->schedule(region)),
      needs_(survey(*source_, schedule_)),
      function_([this](Builder& builder, const Exprs& arguments) { return trace(builder, arguments); },
                std::make_shared<Compiler>(), {}) {
  needs_.require_support();
}

Exprs Runner::trace(Builder& builder, const Exprs& arguments) const {
  const size_t input_count = schedule_.region.inputs.size();
  Lowering lowering(source_, builder);
  size_t next = input_count;
  for (const auto& variable : variables()) lowering.declare(*variable, arguments[next++]);
  Exprs results = lowering.lower(schedule_, arguments.sub(0, input_count));
  for (const auto& variable : variables()) {
    if (needs_.written.contains(variable.get())) results.push_back(lowering.value_of(*variable));
  }
  return results;
}

void Runner::run_plan(std::span<const Tensor* const> arguments, FunctionRef<void(Tensor&&)> take) {
  if (!last_ || !accepts(*last_, arguments)) {
    Tensors copies;
    for (const Tensor* argument : arguments) copies.push_back(*argument);
    last_ = function_.specialize(copies);
  }
  const std::shared_ptr<const Specialization> running = last_;
  const Plan& plan = running->plan;
  alignas(kAlignment) std::array<std::byte, kStackBytes>
      stack;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  const auto heap = plan.memory_bytes > kStackBytes ? allocate(plan.memory_bytes) : nullptr;
  Frame frame(plan, heap ? heap.get() : stack.data(), *function_.compiler()->workers);
  Tensors dense_copies;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Tensor& argument = *arguments[i];
    frame.set_input(i, argument.is_dense() ? argument : dense_copies.emplace_back(argument.clone()));
  }
  frame.run();
  for (size_t i = 0; i < plan.outputs.size(); ++i) {
    Tensor result = frame.take_output(i);
    if (result && (!result.is_unique() || !result.is_dense())) result = result.clone();
    take(std::move(result));
  }
}

void Runner::run(std::span<const Tensor* const> inputs, std::span<const Slot> slots,
                 FunctionRef<void(Tensor&&)> take) {
  if (slots.empty()) return run_plan(inputs, take);
  Tensors values;
  for (const Slot& slot : slots) values.push_back(slot->value());
  std::vector<const Tensor*> arguments(inputs.begin(), inputs.end());
  for (const Tensor& value : values) arguments.push_back(&value);
  Tensors results;
  run_plan(arguments, [&](Tensor&& result) { results.push_back(std::move(result)); });
  size_t next = 0;
  while (next < schedule_.region.outputs.size()) take(std::move(results[next++]));
  for (size_t i = 0; i < slots.size(); ++i) {
    if (needs_.written.contains(variables()[i].get())) slots[i]->set_value(std::move(results[next++]));
  }
}

}  // namespace weir
