#pragma once

#include <cstdint>

#include "ops/vocabulary.h"
#include "transform/lowering.h"

/// Ways of reading an op's inputs that several families share.
namespace weir::tensorflow {

/// The entries of a constant integer tensor, such as a list of axes.
Dims constant_dims(Expr values);
/// Column 0 or 1 of an `[n, 2]` matrix of paddings or crops.
Expr padding_column(Expr paddings, int column);

/// Half-precision values as f32, so that a formula is rounded once. Others stay as they are.
Expr widened(Expr x);
/// Zeros, or empty strings.
Expr zeros(DType dtype, Expr shape);
/// A column of indices: each addresses the first axis in `gather_nd` or `scatter_nd`.
inline Expr row_addresses(Expr indices) { return ops::expand_dims(indices, {-1}); }
inline Expr flattened(Expr x) { return ops::reshape(x, Dims{-1}); }
/// The shape of `x` from axis `first` on.
inline Expr trailing_shape(Expr x, int first) {
  return ops::slice(ops::shape_of(x), 0, first, ops::kPastEnd);
}

/// One more than the largest of `numbers`, or zero if there are none.
Expr count_covering(Expr numbers);
/// For each entry of an ascending vector, how many equal ones come before it.
inline Expr places_among_equals(Expr sorted) {
  return ops::arange(ops::dim_of(sorted, 0)) - ops::search_sorted(sorted, sorted, false);
}

/// Says that the outputs have the element type and rank of `x`, for when the op is lowered during the step.
void expect_outputs_like(OpContext& op, Expr x);

/// The lowering of an op that only orders others.
inline Exprs nothing(OpContext& /*op*/) { return {}; }
/// Assigns to the variable that input 0 names. Gives the reference back if the op has an output.
Exprs assign_first_input(OpContext& op, Expr value);

}  // namespace weir::tensorflow
