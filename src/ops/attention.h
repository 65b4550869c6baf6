#pragma once

#include "ops/primitive.h"

namespace weir::prim {

/// `matmul(softmax(scoring(matmul(queries, keys))), values)` in f32. Only a rewrite makes it.
/// Inputs: queries, keys, values, and any mask. Attribute: "scoring", a `Scoring` object.
extern const Primitive kAttention;

}  // namespace weir::prim
