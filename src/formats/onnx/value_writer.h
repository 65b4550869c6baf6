#pragma once

#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "graph/attribute.h"
#include "graph/value_type.h"

/// Each function adds one message to `parent`, as its field `field`.
namespace weir::onnx {

using Message = protozero::pbf_writer;

inline void add_text(Message& message, uint32_t field, std::string_view text) {
  message.add_bytes(field, text.data(), text.size());
}
/// Adds fields that are encoded already.
void add_encoded(Message& message, std::string_view fields);

void write_tensor(Message& parent, uint32_t field, std::string_view name, const Tensor& value);
void write_value_info(Message& parent, uint32_t field, std::string_view name, const ValueType& type,
                      const std::vector<std::string>& dim_names = {}, std::string_view other_fields = {});

}  // namespace weir::onnx
