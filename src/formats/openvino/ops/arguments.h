#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "base/check.h"
#include "transform/lowering.h"

namespace weir::openvino {

/// A string attribute in lower case, since files vary.
std::string word(const OpContext& op, std::string_view name);

/// What a string attribute stands for. Any other word is refused.
template <class T>
T choose(const OpContext& op, std::string_view name,
         std::initializer_list<std::pair<std::string_view, T>> choices) {
  const std::string chosen = word(op, name);
  for (const auto& [spelling, value] : choices) {
    if (spelling == chosen) return value;
  }
  unsupported("{} '{}'", name, chosen);
}

/// The entries of a constant scalar or vector.
Dims constant_dims(Expr x);
/// The same as axes of `x`, none negative.
Dims constant_axes(Expr axes, Expr x);
/// A tensor of one element as a scalar.
Expr as_scalar(Expr x);
/// A scalar or vector of integers as an int64 vector.
Expr as_ints(Expr x);
/// Refuses any `auto_broadcast` but NumPy's rule and equal shapes, which that rule covers.
void expect_numpy_broadcast(const OpContext& op);

}  // namespace weir::openvino
