#pragma once

#include "ops/expr.h"

namespace weir::rewrites {

/// A `While` that counts up to a bound becomes a `Scan`: its counters become sequences and the lists that it
/// fills become stacked items.
Exprs count_loop(Expr root);

/// Leaves in a loop only what carries state from trip to trip, a loop for each independent cycle. The rest
/// is done once, for all trips together.
Exprs lift_from_loop(Expr root);

/// The sum of a batch of matrix products, as lifting leaves a weight's gradient, is one longer product.
Exprs sum_of_products(Expr root);

/// A `Scan` of nothing but one step of a recurrent layer becomes that layer.
Exprs loop_as_recurrence(Expr root);

}  // namespace weir::rewrites
