#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/planner.h"

namespace weir {

/// How a general call reaches one of its operands, whose address it is given if it has one.
struct Slot {
  /// Negative unless the value is boxed.
  int box = -1;
  bool is_last_use = false;
  bool is_constant = false;
  /// A constant, or else the type and layout of a planned value.
  Tensor form;

  Tensor load(Frame& frame, const void* address) const;
  bool load_flag(Frame& frame, const void* address) const;
  void store(Frame& frame, void* address, Tensor value) const;
  /// The address of a value that is planned or constant.
  const void* data(const void* address) const { return is_constant ? form.data() : address; }
};

bool as_flag(const Tensor& condition);

struct Slots {
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
};

/// A call that is more than a bound kernel.
struct GeneralCall {
  std::function<void(Frame&, const Buffers&)> run;
  int64_t scratch_bytes = 0;
  /// Beyond those of any boxed operand.
  std::string real_time_obstacle;
};

/// Sizes, binds and runs the node's primitive at each step.
GeneralCall boxed_call(const Node& node, Slots slots, const std::shared_ptr<Compiler>& compiler);
/// A concatenation onto a state that leaves room for the next, so a growing cache is not copied each step.
GeneralCall append_call(const Node& node, Slots slots);
/// Planned inputs of a branch or a loop must be dense.
GeneralCall if_call(const Node& node, Slots slots, const std::shared_ptr<Compiler>& compiler);
GeneralCall while_call(const Node& node, Slots slots, const std::shared_ptr<Compiler>& compiler);
GeneralCall scan_call(const Node& node, Slots slots, const std::shared_ptr<Compiler>& compiler);
GeneralCall deferred_call(const Node& node, Slots slots, const std::shared_ptr<Compiler>& compiler);

}  // namespace weir
