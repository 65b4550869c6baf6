#pragma once

#include <memory>
#include <span>
#include <vector>

#include "api/graphs/mixed_file.h"
#include "api/graphs/variable_slot.h"
#include "base/function_ref.h"
#include "transform/source.h"

namespace weir {

/// What is known of a value of a user's graph.
struct StaticType {
  /// Only a small constant is kept.
  ValueType value;
  /// The variable that a handle or reference names, where that is known.
  Slot variable;

  bool names_cell() const { return value.dtype == DType::Handle || value.dtype == DType::Reference; }
  /// The type that a consumer sees, which for a reference is its variable's.
  ValueType seen() const;
  bool operator==(const StaticType& other) const;
};

using StaticTypes = std::vector<StaticType>;

/// Whether the op stands for a value that must be fed.
bool is_placeholder(const Op& op);

/// What a variable may hold.
ValueType held_type(const VariableInfo& variable);

/// The types of a node's outputs, from lowering it aside on what is known of its inputs. An input that is
/// left out, or not typed yet, is null. There is a type for each value that the lowering gives, or else for
/// each output. Throws if the node is invalid.
StaticTypes infer_types(const Node& node, std::span<const StaticType* const> inputs,
                        const std::shared_ptr<Source>& source,
                        FunctionRef<Slot(const std::shared_ptr<Variable>&)> slot_of);

/// What the file or the signature says, for a node that cannot be lowered.
StaticTypes declared_types(const Node& node, const Op* op);

}  // namespace weir
