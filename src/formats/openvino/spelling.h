#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/attribute.h"

/// How IR spells values in XML attributes. Case does not matter, nor do spaces around commas.
namespace weir::openvino {

inline constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

/// A shape in which each dimension is an interval.
struct BoundedShape {
  /// The least and greatest size of each dimension. None if the rank is unknown.
  std::optional<std::vector<std::pair<int64_t, int64_t>>> bounds;

  /// From "2,?,1..4", or "..." for an unknown rank.
  static BoundedShape parse(std::string_view text);
  Shape shape() const;
  /// Whether every tensor that fits `other` fits this.
  bool admits(const BoundedShape& other) const;
  /// Whether some tensor fits both.
  bool overlaps(const BoundedShape& other) const;
};

std::string to_string(const BoundedShape& shape);

int64_t parse_int(std::string_view text);
/// From "f32" or "FP32". `Unknown` stands for "dynamic". None if Weir has no such type.
std::optional<DType> find_element_type(std::string_view text);
DType parse_element_type(std::string_view text);
/// "f32", and as a port's precision "FP32".
std::string element_type_name(DType dtype);
std::string precision_name(DType dtype);

/// A comma list in which "\," is a comma.
std::vector<std::string> parse_names(std::string_view text);
std::string spell_names(const std::vector<std::string>& names);

/// The reverse of `parse_attribute`. A shape has "?" for what is not known.
std::string spell_attribute(const Attribute& value);

/// `kind` is as an op's signature writes it, such as "list(int)".
Attribute parse_attribute(std::string_view text, std::string_view kind);

}  // namespace weir::openvino
