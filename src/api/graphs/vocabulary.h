#pragma once

#include <span>
#include <string_view>

#include "transform/op_table.h"

namespace weir {

/// Weir's own ops: a fourth dialect, beside the three formats.
const OpTable& vocabulary();

/// The ops that compute, each a function in `weir/ops.h` and in Python.
std::span<const OpDef> array_vocabulary();
std::span<const OpDef> layer_vocabulary();

/// The position among `options` of a string attribute. Refuses any other string.
int choice(const OpContext& op, std::string_view attribute, std::initializer_list<std::string_view> options);

/// Stands for a value that a caller supplies. Its node states the type.
inline constexpr std::string_view kGraphInputOp = "input";

}  // namespace weir
