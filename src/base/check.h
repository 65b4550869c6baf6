#pragma once

#include <cstdint>
#include <string_view>

#include "base/text.h"
#include "weir/error.h"

namespace weir {

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, std::string_view pattern,
                                                 const Args&... arguments) {
  throw Error(code, format(pattern, arguments...));
}

/// Refuses bad input. Callers further up add the node and the file.
template <class... Args>
[[noreturn]] void fail(std::string_view pattern, const Args&... arguments) {
  fail(ErrorCode::InvalidArgument, pattern, arguments...);
}

/// Refuses valid input that Weir has no implementation for.
template <class... Args>
[[noreturn]] void unsupported(std::string_view pattern, const Args&... arguments) {
  fail(ErrorCode::Unimplemented, "{} is not supported", format(pattern, arguments...));
}

template <class... Args>
void check(bool condition, std::string_view pattern, const Args&... arguments) {
  if (!condition) [[unlikely]] {
    fail(pattern, arguments...);
  }
}

inline int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail(ErrorCode::ResourceExhausted, "{} * {} overflows", a, b);
  return product;
}

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail(ErrorCode::ResourceExhausted, "{} + {} overflows", a, b);
  return sum;
}

/// Counts a negative axis from the end.
inline int normalize_axis(int64_t axis, int rank) {
  check(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace weir
