#pragma once

#include <string_view>

#include "ops/builder.h"

namespace weir::ops {

/// NumPy's: leading axes broadcast, and a vector counts as one row or column. Of any number type.
/// Transposed operands cost nothing, so there is no flag for them.
Expr matmul(Expr a, Expr b);

/// NumPy's, with ellipses, repeated labels, implicit outputs and any number of operands.
Expr einsum(std::string_view equation, const Exprs& operands);

}  // namespace weir::ops

namespace weir::prim {

/// Inputs: a and b, of rank two or more, then those of the `Epilogue`.
extern const Primitive kMatMul;

}  // namespace weir::prim
