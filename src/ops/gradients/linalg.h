#pragma once

#include "ops/gradients/backward.h"
#include "ops/primitive.h"

/// The gradient rules of the decompositions. An input of which one triangle is read has none in the other.
namespace weir::gradients {

constexpr Primitive with_rule(Primitive primitive, Exprs (*rule)(const Backward&)) {
  primitive.gradient = rule;
  return primitive;
}

Exprs solve_triangular(const Backward& op);
Exprs cholesky(const Backward& op);
Exprs lu(const Backward& op);
Exprs qr(const Backward& op);
Exprs svd(const Backward& op);
Exprs eigh(const Backward& op);

}  // namespace weir::gradients
