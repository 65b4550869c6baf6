#pragma once

#include "base/function_ref.h"
#include "ops/builder.h"

/// Loops that keep values from each trip, built on `while_loop`. `trip` is an int64 scalar that counts from
/// 0.
namespace weir::ops {

/// Gives the next carried values, then the trip's items.
using LoopBody = FunctionRef<Exprs(Expr trip, const Exprs& carried)>;

/// The last carried values, then a list for each of the body's `item_count` items. A list knows its items'
/// type and shape even if the loop never runs.
Exprs collect_while(Builder& builder, const Exprs& initial, int item_count,
                    FunctionRef<Expr(Expr trip, const Exprs& carried)> condition, LoopBody body);
/// The same, for `trips` trips: an int64 scalar.
Exprs collect_for(Expr trips, const Exprs& initial, int item_count, LoopBody body);

/// Goes through the rows of `sequences`, which are equally long. `body` gives the next carried values, then
/// `item_count` items. The result is the last carried values, then each item stacked along a new first axis.
Exprs scan(const Exprs& initial, const Exprs& sequences, int item_count,
           FunctionRef<Exprs(const Exprs& carried, const Exprs& rows)> body);

}  // namespace weir::ops
