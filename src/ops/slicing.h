#pragma once

#include <cstdint>

#include "ops/expr.h"

namespace weir {

/// The part of each axis that a slice takes: `counts` elements, every `steps`, from `starts`.
struct Box {
  Dims starts;
  Dims counts;
  Dims steps;

  static Box whole(const Dims& shape);
  /// Of a `prim::kSlice` node. Throws `NotYetKnown` unless its bounds and its input's shape are known.
  static Box of_slice(Expr slice);
  static Box of_slice(const Dims& shape, Expr begin, Expr end, const Attributes& attributes);

  friend bool operator==(const Box&, const Box&) = default;
};

namespace ops {

Expr slice(Expr x, const Box& box);

}  // namespace ops
}  // namespace weir
