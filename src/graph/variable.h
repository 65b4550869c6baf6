#pragma once

#include <string>

#include "weir/tensor.h"

namespace weir {

/// Declares something that a graph remembers between steps. Its values live in a store, not here.
struct Variable {
  std::string id;
  DType dtype = DType::Unknown;
  /// Every value must be compatible with it.
  Shape shape;
  /// Null if the variable has no value until something assigns one.
  Tensor initial;
  /// Whether a user who looks before the first assignment sees zeros rather than no value.
  bool shows_zeros = false;
  /// Bookkeeping, such as a random op's counter, which is state but is not listed as such.
  bool is_hidden = false;
};

}  // namespace weir
