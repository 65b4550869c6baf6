#pragma once

#include <optional>

#include "ops/epilogue.h"

namespace weir::rewrites {

/// An f32 product or convolution, taken apart so that a rewrite can change a part and build it again. In both
/// the last axis of the weights is that of the result.
struct Linear {
  const Primitive* primitive = nullptr;
  Attributes attributes;
  Expr x;
  Expr weights;
  /// These two may be null.
  Expr bias;
  Expr addend;
  Activation activation;

  static std::optional<Linear> of(Expr y);

  bool is_convolution() const;
  bool has_activation() const { return activation.kind != Activation::Kind::None; }
  bool has_epilogue() const { return bias || addend || has_activation(); }
  int64_t columns() const { return weights.dim(-1); }
  Expr build() const;
};

/// Whether `x` is an f32 constant with no infinity or NaN, so that a factor of zero is sure to remove it.
bool is_finite_constant(Expr x);

/// As a vector of `columns`, a constant that varies along its last axis alone. Otherwise null.
Expr column_constant(Expr x, int64_t columns);

}  // namespace weir::rewrites
