#pragma once

#include <string_view>

#include "ops/expr.h"

namespace weir {

struct LossKind {
  std::string_view name;
  /// A loss for each element or, where the last axis holds classes or features, for each row.
  Expr (*of)(Expr output, Expr target, double parameter);
  bool needs_target = true;
  /// The target has an integer for each row of the output.
  bool takes_labels = false;
};

/// Throws if there is none, listing those that there are.
const LossKind& find_loss(std::string_view name);

}  // namespace weir
