#include "cli/literal.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/dispatch.h"

namespace weir::cli {
namespace {

using Json = nlohmann::json;

Json parse_value(const std::string& text, DType dtype) {
  Json value = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (dtype == DType::String) return value.is_array() ? std::move(value) : Json(text);
  if (!value.is_discarded()) return value;
  double number = 0;  // JSON lacks "nan", "inf" and ".5".
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail(ErrorCode::NotFound, "'{}' is neither a file nor a literal such as 16000 or [1,2]", text);
  }
  return number;
}

Dims shape_of(const Json& value) {
  Dims shape;
  for (const Json* level = &value; level->is_array(); level = &level->front()) {
    shape.push_back(static_cast<int64_t>(level->size()));
    if (level->empty()) break;
  }
  return shape;
}

void flatten(const Json& value, const Dims& shape, int axis, std::vector<const Json*>& elements) {
  const bool is_element = axis == shape.size();
  check(is_element ? value.is_primitive() : value.is_array() && std::cmp_equal(value.size(), shape[axis]),
        "the rows of the list differ in length");
  if (is_element) {
    elements.push_back(&value);
    return;
  }
  for (const Json& row : value) flatten(row, shape, axis + 1, elements);
}

template <class T>
T element_from(const Json& value) {
  if constexpr (std::is_same_v<T, bool>) {
    if (value.is_boolean()) return value.get<bool>();
    if (value == 0 || value == 1) return value == 1;
  } else if constexpr (std::is_integral_v<T>) {
    if (value.is_number_unsigned()) {
      if (std::in_range<T>(value.get<uint64_t>())) return static_cast<T>(value.get<uint64_t>());
    } else if (value.is_number_integer() && std::in_range<T>(value.get<int64_t>())) {
      return static_cast<T>(value.get<int64_t>());
    }
  } else if (value.is_number()) {
    using Real = std::conditional_t<sizeof(T) <= 4 || kDTypeOf<T> == DType::Complex64, float, double>;
    return T(value.get<Real>());
  }
  fail("{} is not a value of type {}", value.dump(), kDTypeOf<T>);
}

Tensor tensor_from(const std::vector<const Json*>& elements, DType dtype, const Dims& shape) {
  if (dtype == DType::String) {
    std::vector<std::string> strings;
    for (const Json* element : elements) {
      if (!element->is_string()) fail("{} is not a string", element->dump());
      strings.push_back(element->get<std::string>());
    }
    return Tensor::from_strings(shape, strings);
  }
  Tensor tensor = Tensor::empty(dtype, shape);
  dispatch(kNumberTypes | kHalfTypes | kBoolType, dtype, [&]<class T>() {
    T* next = tensor.data<T>();
    for (const Json* element : elements) *next++ = element_from<T>(*element);
  });
  return tensor;
}

}  // namespace

Dims smallest_shape(const Port& port) {
  Dims shape = port.shape.dims();
  std::ranges::replace(shape, kUnknownDim, 1);
  return shape;
}

Tensor parse_literal(const std::string& text, const Port& port) {
  const Json value = parse_value(text, port.dtype);
  const Dims shape = shape_of(value);
  std::vector<const Json*> elements;
  flatten(value, shape, 0, elements);
  Tensor tensor = tensor_from(elements, port.dtype, shape);
  if (value.is_array()) return tensor;
  return tensor.view(smallest_shape(port), Dims::filled(port.shape.rank(), 0)).dense();
}

}  // namespace weir::cli
