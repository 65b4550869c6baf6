#pragma once

#include <bitset>
#include <cstdint>

#include "ops/builder.h"

/// Data movement that several formats have, composed of other ops.
namespace weir::ops {

/// `reshape`, in which a zero stands for the size that `x` has on that axis.
Expr reshape_copying_zeros(Expr x, Expr shape);

/// What goes between Python's square brackets. Each vector and mask has an element for each entry.
struct Subscript {
  static constexpr size_t kMaxEntries = 32;
  using Mask = std::bitset<kMaxEntries>;

  Expr begin;
  Expr end;
  Expr strides;
  Mask open_begin;
  Mask open_end;
  Mask ellipsis;
  Mask new_axis;
  /// The entry is the single index `begin`.
  Mask shrink;
};

Expr subscript(Expr x, const Subscript& index);

/// NumPy's.
Expr roll(Expr x, const Dims& shifts, const Dims& axes);

/// Pads `x`, then moves the places within each block to the batch. `blocks` is for the axes that follow the
/// batch; `before` and `after` have an entry for every axis.
Expr space_to_batch(Expr x, const Dims& blocks, Expr before, Expr after);
/// The inverse, which crops.
Expr batch_to_space(Expr x, const Dims& blocks, Expr before, Expr after);

}  // namespace weir::ops
