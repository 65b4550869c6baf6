#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace weir::tensorflow {

/// One field of one of TensorFlow's messages.
struct TextField {
  std::string_view name;
  uint32_t number = 0;
  /// "int" (any integer or boolean), "float", "double", "bytes", "DataType", the name of a message, that name
  /// after "map " for a map from strings, or nothing for a field that has no bearing on running the model.
  std::string_view type;
};

/// Empty if the message is not known.
std::span<const TextField> fields_of(std::string_view message);

}  // namespace weir::tensorflow
