#pragma once

#include "base/function_ref.h"
#include "ops/builder.h"

namespace weir::ops {

/// A loop of `trips` trips, an int64 scalar, in which every shape but that count is fixed. Each trip gets the
/// carried values and a row of each sequence, and gives the next carried values and then its items. The
/// result is the last carried values, then each item stacked.
///
/// `body` is called once and must not write cells. Lowerings use `while_loop`; a rewrite turns it into this.
/// Throws `NotYetKnown` if a shape is not fixed.
Exprs counted_loop(Expr trips, const Exprs& initial, const Exprs& sequences,
                   FunctionRef<Exprs(const Exprs& carried, const Exprs& rows)> body, bool is_lifted = false);

}  // namespace weir::ops

namespace weir {

/// The parts of a `prim::kScan` node, whose inputs are the trip count and then one for each input of its
/// body.
struct ScanParts {
  explicit ScanParts(const Node& node);

  Subgraph body;
  /// The body's inputs are the carried values, the rows, then the values that stay the same.
  int carried;
  int sequences;
  /// Whether all that need not be in the loop has been taken out.
  bool is_lifted;
};

namespace prim {
extern const Primitive kScan;
}  // namespace prim

}  // namespace weir
