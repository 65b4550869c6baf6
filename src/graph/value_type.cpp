#include "graph/value_type.h"

#include "base/check.h"

namespace weir {
namespace {

ListType widen(const ListType& a, const ListType& b) {
  ListType list = a.has_elements ? a : b;
  if (a.has_elements == b.has_elements) {
    list.element_shape = a.element_shape.widened_by(b.element_shape);
    if (a.dtype != b.dtype) list.dtype = DType::Unknown;
  }
  list.length = a.length == b.length ? a.length : kUnknownDim;
  return list;
}

}  // namespace

ValueType widen(const ValueType& a, const ValueType& b) {
  if (a.dtype == DType::Unknown || b.dtype == DType::Unknown) return {};
  check(a.dtype == b.dtype, "a value is {} on one path and {} on another", a, b);
  ValueType type{a.dtype, a.shape.widened_by(b.shape)};
  if (a.list && b.list) type.list = std::make_shared<ListType>(widen(*a.list, *b.list));
  return type;
}

bool same_type(const ValueType& a, const ValueType& b) {
  const bool same_list = a.list && b.list ? *a.list == *b.list : a.list == b.list;
  return a.dtype == b.dtype && a.shape == b.shape && same_list;
}

std::string to_string(const ValueType& type) { return to_string(type.dtype) + to_string(type.shape); }

}  // namespace weir
