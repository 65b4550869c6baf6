#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "graph/value_type.h"

namespace weir::onnx {

/// The element type for a `TensorProto.DataType`. Refuses, by name, one that Weir lacks.
DType element_type(int64_t code);
/// The reverse.
int64_t type_code(DType dtype);

/// A `ValueInfoProto`.
struct ValueInfo {
  std::string_view name;
  ValueType type;
  /// One for each dimension, empty where it has no name.
  std::vector<std::string> dim_names;
  std::string unknown_fields;
};

ValueInfo read_value_info(std::string_view message);
/// The name alone, whatever the type is.
std::string_view value_info_name(std::string_view message);

}  // namespace weir::onnx
