#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace weir::tensorflow {

inline constexpr int kMaxTextNesting = 100;

/// One field of one of TensorFlow's messages.
struct TextField {
  std::string_view name;
  uint32_t number = 0;
  /// "int" (any integer or boolean), "unsigned", "float", "double", "bytes", "DataType", the name of a
  /// message, that name after "map " for a map from strings, the name of an enum after "enum ", or nothing
  /// for a field that has no bearing on running the model.
  std::string_view type;
};

/// Empty if the message is not known.
std::span<const TextField> fields_of(std::string_view message);

/// The names and numbers of an enum. Empty for any other type of field.
std::span<const TextField> enumerators_of(std::string_view type);

/// The fields of a message, or of a map's entry.
class TextMessage {
 public:
  explicit TextMessage(std::string_view type);
  std::span<const TextField> fields() const { return is_map_ ? entry_ : fields_; }

 private:
  bool is_map_;
  std::array<TextField, 2> entry_;
  std::span<const TextField> fields_;
};

}  // namespace weir::tensorflow
