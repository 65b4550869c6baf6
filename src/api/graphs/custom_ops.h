#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "transform/op_table.h"
#include "weir/custom_op.h"

namespace weir {

/// Null if no user has registered that name.
const Op* find_custom_op(std::string_view name);

/// One application of a user's op.
struct CustomCall {
  const graphs::CustomOp* op;
  /// With defaults filled in.
  graphs::Attributes attributes;
  /// What the op's shape rule said.
  std::vector<graphs::Type> results;
};

namespace prim {
/// Attribute: "call", a `CustomCall` object.
extern const Primitive kCustom;
}  // namespace prim

}  // namespace weir
