#pragma once

#include <memory>
#include <span>
#include <vector>

#include "api/graphs/variable_slot.h"
#include "base/function_ref.h"
#include "runtime/function.h"
#include "transform/survey.h"

namespace weir {

/// Runs a region on variables that live in slots, compiling it for the arguments that it meets. One thread at
/// a time may use it.
class Runner {
 public:
  /// Throws if the region needs an op that Weir lacks.
  Runner(std::shared_ptr<const Dialect> dialect, const Region& region);

  const std::vector<std::shared_ptr<Variable>>& variables() const { return needs_.variables; }

  /// `slots` has one for each of `variables()`. They change only if the run succeeds. Each output is handed
  /// to `take` in order, dense and sharing memory with nothing.
  void run(std::span<const Tensor* const> inputs, std::span<const Slot> slots,
           FunctionRef<void(Tensor&&)> take);

 private:
  Exprs trace(Builder& builder, const Exprs& arguments) const;
  void run_plan(std::span<const Tensor* const> arguments, FunctionRef<void(Tensor&&)> take);

  std::shared_ptr<Source> source_;
  const Schedule& schedule_;
  Survey needs_;
  Function function_;
  std::shared_ptr<const Specialization> last_;
};

}  // namespace weir
