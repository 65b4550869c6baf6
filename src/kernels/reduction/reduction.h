#pragma once

#include <cstdint>

namespace weir {

/// On booleans, `Max` is "any" and `Min` is "all". Over no elements each gives its identity, infinite for
/// floats, and `Mean` gives NaN. `Max` and `Min` give NaN if an element is.
enum class Reduction : uint8_t { Sum, Product, Max, Min, Mean };

/// A row-major tensor seen as `[outer, length, inner]`, for work along the middle axis.
struct Lines {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

}  // namespace weir
