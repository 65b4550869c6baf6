#pragma once

#include <array>
#include <cstdint>

#include "kernels/activation.h"
#include "kernels/elementwise/op.h"
#include "weir/dtype.h"

namespace weir {

struct RowParameters {
  /// For each operand 1, or 0 if its first element stands for all.
  std::array<uint8_t, 3> steps{1, 1, 1};
  Activation activation;
};

/// Applies one op to `count` > 0 neighbouring elements. `out` may be an operand with elements of its size.
/// Returns false if an integer was divided by zero.
using RowFunction = bool (*)(const RowParameters& parameters, void* out, const void* a, const void* b,
                             const void* c, int64_t count);

/// The quickest function for operands of type `operands`, or null if the op is not defined for them.
/// `result` matters only to a cast.
RowFunction find_row(ElementOp op, DType operands, DType result, Activation::Kind activation);

// The families that `find_row` chooses from. Each gives null for what it does not hold.

RowFunction simd_row(ElementOp op, DType operands, DType result, Activation::Kind activation);
RowFunction float_row(ElementOp op, DType operands);
RowFunction integer_row(ElementOp op, DType operands);
RowFunction complex_row(ElementOp op, DType operands);
RowFunction special_row(ElementOp op, DType operands);

/// A float becomes an integer as on x86: it is cut toward zero to an int32 (an int64 for the types that need
/// more), or to that type's lowest value if it is NaN or does not fit, and then wraps around.
/// A complex number gives its real part, and anything but zero is true.
RowFunction cast_row(DType from, DType to);

}  // namespace weir
