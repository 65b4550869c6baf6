#pragma once

#include <span>
#include <string_view>

#include "transform/op_table.h"

namespace weir::onnx {

inline constexpr int kNewestOpset = 27;
/// The op that lowers a call of a local function.
inline constexpr std::string_view kCallOp = "Call";

const OpTable& op_table();

/// Whether the node needs a generator as its variable.
bool draws_random_numbers(const Node& node);

// The families, a file each in ops/.
std::span<const OpDef> activation_ops();
std::span<const OpDef> attention_ops();
std::span<const OpDef> control_ops();
std::span<const OpDef> convolution_ops();
std::span<const OpDef> image_ops();
std::span<const OpDef> indexing_ops();
std::span<const OpDef> loss_ops();
std::span<const OpDef> math_ops();
std::span<const OpDef> normalization_ops();
std::span<const OpDef> quantization_ops();
std::span<const OpDef> random_ops();
std::span<const OpDef> recurrent_ops();
std::span<const OpDef> reduction_ops();
std::span<const OpDef> sampling_ops();
std::span<const OpDef> sequence_ops();
std::span<const OpDef> shape_ops();
std::span<const OpDef> signal_ops();
std::span<const OpDef> text_ops();

}  // namespace weir::onnx
