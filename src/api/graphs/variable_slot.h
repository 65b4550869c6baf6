#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "graph/value_type.h"
#include "graph/variable.h"
#include "weir/graph.h"

namespace weir {

/// What a user knows of a variable.
struct VariableInfo {
  /// Never changes, so graphs, their copies and their models share it.
  std::shared_ptr<Variable> declaration;
  std::string name;
  bool is_trainable = false;
  graphs::Aggregation aggregation = graphs::Aggregation::None;
  std::string device;
  std::string caching_device;
  /// What is known of the list that it holds, if it holds one.
  std::shared_ptr<const ListType> list;
};

/// A variable and its present value, which is replaced and never written in place. Safe on any thread.
class VariableSlot : public VariableInfo {
 public:
  VariableSlot(VariableInfo info, Tensor value) : VariableInfo(std::move(info)), value_(std::move(value)) {}

  /// Null if it has none.
  Tensor value() const {
    const std::scoped_lock lock(mutex_);
    return value_;
  }
  void set_value(Tensor value) {
    const std::scoped_lock lock(mutex_);
    value_ = std::move(value);
  }

 private:
  mutable std::mutex mutex_;
  Tensor value_;
};

using Slot = std::shared_ptr<VariableSlot>;

}  // namespace weir
