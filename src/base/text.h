#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

#include "weir/dtype.h"
#include "weir/shape.h"

namespace weir {

namespace detail {
std::string substitute(std::string_view pattern, std::initializer_list<std::string> arguments);
std::string shortest_decimal(double value);
}  // namespace detail

inline std::string to_string(DType dtype) { return std::string(dtype_name(dtype)); }

/// Text for a message: a number, a string, anything with a `to_string`, or a range of those as "a, b".
template <class T>
std::string to_text(const T& value) {
  if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    return std::string(std::string_view(value));
  } else if constexpr (std::is_floating_point_v<T>) {
    return detail::shortest_decimal(value);
  } else if constexpr (std::is_integral_v<T>) {
    return std::to_string(value);
  } else if constexpr (requires { to_string(value); }) {
    return to_string(value);
  } else {
    std::string joined;
    for (const auto& element : value) joined += (joined.empty() ? "" : ", ") + to_text(element);
    return joined;
  }
}

/// Replaces each "{}" by an argument. The work is out of line, to keep fmt out of every header.
template <class... Args>
std::string format(std::string_view pattern, const Args&... arguments) {
  return detail::substitute(pattern, {to_text(arguments)...});
}

}  // namespace weir
