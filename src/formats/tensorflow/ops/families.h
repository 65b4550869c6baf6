#pragma once

#include <span>

#include "transform/op_table.h"

/// TensorFlow's ops, a file a family. Signatures carry TensorFlow's own names and defaults.
namespace weir::tensorflow {

const OpTable& op_table();

// State and control flow.
std::span<const OpDef> basic_ops();
std::span<const OpDef> control_flow_ops();
std::span<const OpDef> state_ops();
std::span<const OpDef> tensor_array_ops();
std::span<const OpDef> tensor_list_ops();

// Numbers.
std::span<const OpDef> arithmetic_ops();
std::span<const OpDef> array_ops();
std::span<const OpDef> convolution_ops();
std::span<const OpDef> math_function_ops();
std::span<const OpDef> normalization_ops();
std::span<const OpDef> optimizer_ops();
std::span<const OpDef> pooling_ops();
std::span<const OpDef> product_ops();
std::span<const OpDef> recurrent_block_ops();
std::span<const OpDef> reduction_ops();
std::span<const OpDef> scatter_ops();
std::span<const OpDef> search_ops();
std::span<const OpDef> segment_ops();
std::span<const OpDef> shape_ops();
std::span<const OpDef> slice_ops();

// Strings, signals and other data.
std::span<const OpDef> audio_ops();
std::span<const OpDef> diagonal_ops();
std::span<const OpDef> encoding_ops();
std::span<const OpDef> example_ops();
std::span<const OpDef> hashing_ops();
std::span<const OpDef> image_ops();
std::span<const OpDef> linalg_ops();
std::span<const OpDef> quantization_ops();
std::span<const OpDef> ragged_ops();
std::span<const OpDef> random_ops();
std::span<const OpDef> sparse_ops();
std::span<const OpDef> string_ops();
std::span<const OpDef> table_ops();

}  // namespace weir::tensorflow
