#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "weir/tensor.h"

namespace weir {

/// An entry of a partly known integer vector that is not known.
inline constexpr int64_t kUnknownInt = std::numeric_limits<int64_t>::min() + 0x5eed;

/// What is known of a list.
struct ListType {
  DType dtype = DType::Unknown;
  /// Holds for every element that has been written.
  Shape element_shape;
  /// While false, `element_shape` is only what the list's maker declared.
  bool has_elements = false;
  int64_t length = kUnknownDim;

  friend bool operator==(const ListType&, const ListType&) = default;
};

/// What is known of a value before it is computed.
struct ValueType {
  DType dtype = DType::Unknown;
  Shape shape;
  /// The value itself, dense, or null.
  Tensor constant;
  /// The entries of a short integer vector of which only some are known. Otherwise empty.
  std::vector<int64_t> partial;
  std::shared_ptr<const ListType> list;
  /// The inputs whose values this depends on, a bit each. See `Builder::wish_known`.
  uint64_t sources = 0;

  static ValueType of(const Tensor& tensor) { return {tensor.dtype(), tensor.shape()}; }
  /// Whether a plan can give the value a fixed place in its arena.
  bool is_plannable() const { return is_numeric(dtype) && shape.is_static(); }
  /// The type, shape and list type alone.
  ValueType without_value() const { return {dtype, shape, {}, {}, list}; }
};

/// What is known of a value that is one or the other. Throws if their element types differ.
ValueType widen(const ValueType& a, const ValueType& b);
/// Compares types, shapes and list types.
bool same_type(const ValueType& a, const ValueType& b);
/// "float32[1,?]"
std::string to_string(const ValueType& type);

}  // namespace weir
