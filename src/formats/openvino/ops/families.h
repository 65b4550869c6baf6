#pragma once

#include <span>

#include "transform/op_table.h"

namespace weir::openvino {

std::span<const OpDef> control_ops();
std::span<const OpDef> image_ops();
std::span<const OpDef> indexing_ops();
std::span<const OpDef> math_ops();
std::span<const OpDef> movement_ops();
std::span<const OpDef> network_ops();
std::span<const OpDef> recurrent_ops();
std::span<const OpDef> state_ops();

}  // namespace weir::openvino
