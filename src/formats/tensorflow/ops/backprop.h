#pragma once

#include "transform/gradient.h"
#include "transform/lowering.h"

/// Lowers the ops that give another op's gradient, by differentiating that op's own lowering.
namespace weir::tensorflow {

/// The gradient of `x`, given that of `function(x)`. Integers and half-precision floats are widened
/// meanwhile.
Expr backprop(Expr x, FunctionRef<Expr(Expr)> function, Expr gradient);
/// For a linear function, whose gradient needs only the shape of its argument.
Expr backprop_linear(Expr shape, FunctionRef<Expr(Expr)> function, Expr gradient);

/// The value that the forward op saved, with the gradient of `computed`.
Expr as_saved(Expr computed, Expr saved);

/// The results of an IdentityN, which carry the gradient function that the file saves for it.
Exprs with_saved_gradient(const OpContext& op);

}  // namespace weir::tensorflow
