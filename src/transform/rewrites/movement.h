#pragma once

#include "ops/expr.h"

/// Rewrites that get data movement out of the way of arithmetic. They push every transpose and reshape
/// towards the outputs, where most meet their inverses and the rest become strides.
namespace weir::rewrites {

/// Folds and simplifies a node again, now that other rewrites have changed its inputs.
Exprs simplify_again(Expr root);

/// By now every gradient has been taken, so what steers gradients can go.
Exprs drop_custom_gradient(Expr root);

/// `reshape(transpose(x))` becomes `transpose(reshape(x))` where no element need move.
Exprs reshape_before_transpose(Expr root);
/// Through element-wise ops, slices, concatenations, pads and reductions.
Exprs sink_transpose(Expr root);
/// Through element-wise ops.
Exprs sink_reshape(Expr root);

/// A slice takes what it needs from the parts of a concatenation.
Exprs slice_of_concat(Expr root);
/// A slice passes a reshape that leaves the sliced axes alone.
Exprs slice_before_reshape(Expr root);
/// Joins nested concatenations, and neighbouring slices of one value.
Exprs merge_concat_parts(Expr root);
/// A constant index matrix that describes sliding windows becomes a view.
Exprs gather_as_windows(Expr root);
/// A scatter whose constant indices fill a box becomes a concatenation.
Exprs scatter_as_concat(Expr root);

}  // namespace weir::rewrites
