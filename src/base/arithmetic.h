#pragma once

#include <cstdint>

namespace weir {

/// For a positive `divisor` and a `value` that is not negative.
constexpr int64_t divide_up(int64_t value, int64_t divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

constexpr int64_t round_up(int64_t value, int64_t multiple) { return divide_up(value, multiple) * multiple; }

}  // namespace weir
