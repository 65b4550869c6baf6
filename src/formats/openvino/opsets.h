#pragma once

#include <string>
#include <string_view>

#include "transform/op_table.h"

namespace weir::openvino {

inline constexpr int kNewestOpset = 16;

/// Ops go by the names that files use, such as "Const" and "ReLU".
const OpTable& op_table();

/// The table's spelling of a layer's type, whose case does not matter. An unknown type stays as it is.
std::string canonical_op_name(std::string_view type);

/// Whether an op of the table belongs to that opset.
bool is_in_opset(std::string_view op, int opset);

}  // namespace weir::openvino
