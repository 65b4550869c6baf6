#pragma once

#include <optional>
#include <string>

#include "weir/tensor.h"

namespace weir::cli {

struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

/// How `actual` differs from `expected`, as the end of a sentence. Floats may differ within the tolerance,
/// and NaN equals NaN. Strings may differ by trailing NULs, which NumPy does not keep.
std::optional<std::string> difference(const Tensor& actual, const Tensor& expected, Tolerance tolerance);

}  // namespace weir::cli
