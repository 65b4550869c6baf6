#pragma once

#include "ops/gradients/backward.h"

/// The gradient rules of primitives that read weighted sums of chosen elements.
namespace weir::gradients {

Exprs resample(const Backward& op);
Exprs crop_and_resize(const Backward& op);
Exprs sum_rows(const Backward& op);

}  // namespace weir::gradients
