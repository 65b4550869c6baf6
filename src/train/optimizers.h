#pragma once

#include <string_view>

#include "ops/expr.h"

namespace weir {

/// What the update of one weight goes by.
struct Update {
  Expr gradient;
  /// Float64 scalars. The count includes this update.
  Expr rate;
  Expr count;
  double beta1;
  double beta2;
  double epsilon;
};

struct OptimizerKind {
  std::string_view name;
  /// Advances what the optimiser remembers of the weight, and gives what to take from it.
  Expr (*step)(const Update& update, Exprs& slots);
  int slot_count = 0;
  double slot_start = 0;
  double default_beta2 = 0.999;
  double default_weight_decay = 0;
};

/// Throws if there is none, listing those that there are.
const OptimizerKind& find_optimizer(std::string_view name);

}  // namespace weir
