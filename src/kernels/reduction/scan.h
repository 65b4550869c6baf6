#pragma once

#include <cstdint>

#include "kernels/reduction/reduction.h"
#include "weir/dtype.h"

namespace weir {

struct Scan {
  Lines lines;
  /// Starts from the far end of each line.
  bool reverse = false;
  /// An element does not count towards its own running result.
  bool exclusive = false;
};

using ScanFunction = void (*)(const Scan& scan, const void* in, void* out);

/// Writes the running result at each element. Not for `Mean`.
ScanFunction accumulate_function(Reduction reduction, DType dtype);

/// Writes, as an int64 for each line, where the scan first meets the `Max` or `Min`. NaN loses to any number.
/// Lines must not be empty.
ScanFunction find_extreme_function(Reduction reduction, DType dtype, const Scan& scan);

/// The same for f32, from the near end of lines shorter than 2^31.
ScanFunction simd_find_extreme_function(Reduction reduction);

}  // namespace weir
