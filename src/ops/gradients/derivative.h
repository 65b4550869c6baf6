#pragma once

#include "ops/elementwise_primitives.h"

namespace weir::gradients {

/// The derivative of `y = f(x)`, or null if there is no rule. The roots, the reciprocal, the sigmoid and tanh
/// look only at `y`.
Expr derivative(ElementOp op, Expr x, Expr y);

}  // namespace weir::gradients
